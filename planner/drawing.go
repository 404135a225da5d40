package planner

import (
	"fmt"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// diagram is the operators under a node as boxes, with an arrow from each to those that read it.
type diagram struct {
	// boxes have lines of text, and arrows the indexes of two boxes.
	boxes  [][]string
	arrows [][2]int
}

func diagramOf(root *plan.Node) diagram {
	var d diagram
	// A node that has nothing to say stands for the boxes of its inputs.
	known := map[*plan.Node][]int{}
	var add func(n *plan.Node) []int
	add = func(n *plan.Node) []int {
		if boxes, seen := known[n]; seen {
			return boxes
		}
		var boxes []int
		for _, input := range DataInputs(n) {
			boxes = append(boxes, add(input)...)
		}
		if e := n.Op.Explain(n); e.Does != "" {
			lines := append([]string{e.Does}, notesOn(n)...)
			if state := strings.TrimSpace(stateNote(n, e)); state != "" {
				lines = append(lines, state)
			}
			for _, from := range boxes {
				d.arrows = append(d.arrows, [2]int{from, len(d.boxes)})
			}
			boxes, d.boxes = []int{len(d.boxes)}, append(d.boxes, lines)
		}
		known[n] = boxes
		return boxes
	}
	add(root)
	return d
}

// notation is how a drawing language writes a diagram.
type notation struct {
	start, box, lineBreak, arrow, end string
	// escapes has, in pairs, each character that could make a user's text markup, and how to write it.
	escapes []string
}

var notations = map[string]notation{
	"DOT": {"digraph plan {\n  node [shape=box];\n", "  n%d [label=\"%s\"];\n", `\n`, "  n%d -> n%d;\n", "}\n",
		[]string{`\`, `\\`, `"`, `\"`, "&", "&amp;"}},
	"MERMAID": {"flowchart TD\n", "  n%d[\"%s\"]\n", "<br>", "  n%d --> n%d\n", "",
		[]string{`"`, "#34;", "#", "#35;", "$", "#36;", "%", "#37;", "&", "#38;", "*", "#42;", ":", "#58;", "<", "#60;", ">", "#62;", `\`, "#92;", "`", "#96;"}},
}

// printable puts a space for each character that would break a line or steer a terminal.
func printable(line string) string {
	return strings.Map(func(r rune) rune {
		if lang.SteersTerminal(r) {
			return ' '
		}
		return r
	}, line)
}

func (n notation) draw(d diagram) string {
	var text strings.Builder
	escaper := strings.NewReplacer(n.escapes...)
	text.WriteString(n.start)
	for i, lines := range d.boxes {
		escaped := make([]string, len(lines))
		for at, line := range lines {
			escaped[at] = escaper.Replace(printable(line))
		}
		fmt.Fprintf(&text, n.box, i, strings.Join(escaped, n.lineBreak))
	}
	for _, arrow := range d.arrows {
		fmt.Fprintf(&text, n.arrow, arrow[0], arrow[1])
	}
	return text.String() + n.end
}
