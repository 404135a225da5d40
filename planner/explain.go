package planner

import (
	"slices"
	"strings"

	"github.com/weir-cql/weir/planner/plan"
)

// Explain draws the operators under a node of a finished graph, each above its inputs, with what
// bounds its state. Note, if given, adds to an operator's line.
func Explain(root *plan.Node, note func(*plan.Node) string) string {
	var text strings.Builder
	drawn := map[*plan.Node]bool{}
	var draw func(n *plan.Node, depth int)
	draw = func(n *plan.Node, depth int) {
		e := n.Op.Explain(n)
		if e.Does != "" {
			text.WriteString(strings.Repeat("  ", depth) + e.Does)
			if drawn[n] && len(n.Inputs) > 0 {
				text.WriteString("  (as above)\n")
				return
			}
			text.WriteString(stateNote(n, e))
			if note != nil {
				text.WriteString(note(n))
			}
			text.WriteString("\n")
			drawn[n], depth = true, depth+1
			for _, line := range notesOn(n) {
				text.WriteString(strings.Repeat("  ", depth) + printable(line) + "\n")
			}
		}
		for _, input := range DataInputs(n) {
			draw(input, depth)
		}
	}
	draw(root, 0)
	return text.String()
}

// explainAs is Explain in the format that a statement names.
func explainAs(format string, root *plan.Node) string {
	if notation, drawn := notations[format]; drawn {
		return notation.draw(diagramOf(root))
	}
	return Explain(root, nil)
}

// notesOn has the lines that follow an operator's own.
func notesOn(n *plan.Node) []string {
	if scan, ok := n.Op.(*plan.Scan); ok {
		return selectorNotes(scan.Source)
	}
	return nil
}

// DataInputs leaves out the inputs that only tell a node when its steps are.
func DataInputs(n *plan.Node) []*plan.Node {
	switch op := n.Op.(type) {
	case *plan.Aggregate, *plan.Snapshot, *plan.Stop:
		return n.Inputs[:1]
	case *plan.Sequence:
		return n.Inputs[op.Own:][:1]
	}
	return n.Inputs
}

func stateNote(n *plan.Node, e plan.Explanation) string {
	if e.Keeps == "" {
		return ""
	}
	kept := DataInputs(n)
	if _, ok := n.Op.(*plan.Lookup); ok {
		kept = kept[1:]
	}
	if growing := map[*plan.Node]bool{}; e.Accumulates && slices.ContainsFunc(kept, func(n *plan.Node) bool { return grows(n, growing) }) {
		return "  [keeps " + e.Keeps + "; GROWS FOR EVER unless their number is limited]"
	}
	return "  [keeps " + e.Keeps + "]"
}

// grows reports whether nothing limits the rows that a node's relation holds.
func grows(n *plan.Node, known map[*plan.Node]bool) bool {
	if answer, ok := known[n]; ok {
		return answer
	}
	fromInputs := func() bool {
		return slices.ContainsFunc(DataInputs(n), func(input *plan.Node) bool { return grows(input, known) })
	}
	var answer bool
	switch op := n.Op.(type) {
	case *plan.Scan:
		answer = !op.Source.Untimed() && !op.Source.Table
	case *plan.Range:
		answer = op.Length == plan.Endless
	case *plan.Aggregate:
		answer = len(op.Keys) > 0 && fromInputs()
	case *plan.Latest:
		answer = len(op.Keys) > 0 && fromInputs()
	case *plan.Ranked:
		answer = len(op.Keys) > 0 && fromInputs()
	case *plan.TopN:
		answer = len(op.Keys) > 0 && fromInputs()
	case *plan.Table, *plan.Limit:
	default:
		answer = n.Flow != plan.Pulse && (fromInputs() || n.Flow == plan.Stream && len(n.Inputs) > 0 && n.Inputs[0].Flow != plan.Stream)
	}
	known[n] = answer
	return answer
}
