package planner

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// splitter shares queries out among stages. Work on single rows stays with the source's partitions.
// The rest goes to the keyed tasks as far as a key keeps it apart, and else to the single task.
type splitter struct {
	// shared reports whether a source's rows are shared out. Every task that needs another reads all of it.
	shared        func(*plan.Source) bool
	keyed, single *plan.Stage
	stages        []*plan.Stage
	// senders has the node that each edge's rows come from.
	senders map[*plan.Edge]*plan.Node
	// accepts, if set, limits the columns by which a source's rows may be routed.
	accepts func(local *plan.Node, columns []int) bool

	// The rest is of the query in hand.
	root   *plan.Node
	pruned map[*plan.Node]*plan.Node
	placed map[placement]*plan.Node
}

func newSplitter(shared func(*plan.Source) bool) *splitter {
	return &splitter{shared: shared, senders: map[*plan.Edge]*plan.Node{},
		keyed: &plan.Stage{Name: plan.KeyedStage}, single: &plan.Stage{Name: plan.SingleStage}}
}

// Split returns the stages that together give what some outputs would in one job. The outputs have
// their fingerprints, and the shared sources are live.
func Split(outputs []*plan.Output, shared func(*plan.Source) bool) []*plan.Stage {
	s, seen := newSplitter(shared), map[string]int{}
	lowered := &lowering{copies: map[*plan.Node]*plan.Node{}}
	endless := &lowering{copies: map[*plan.Node]*plan.Node{}, endless: true}
	var everywhere []*plan.Output
	for _, output := range outputs {
		part := *output
		part.Order, part.Fixed = orderFor(output, Running{}, true), true
		switch sources := output.Sources(); {
		case slices.ContainsFunc(sources, shared):
			part.Node = endless.lower(output.Node)
			seen[output.Fingerprint]++
			s.place(&part, fmt.Sprintf("%.12s-%d", output.Fingerprint, seen[output.Fingerprint]))
		case len(sources) == 1 && sources[0].Kind == plan.ErrorSource:
			part.Order = plan.AsTheyCome
			everywhere = append(everywhere, &part)
		default:
			part.Node = lowered.lower(output.Node)
			s.single.Outputs = append(s.single.Outputs, &part)
		}
	}
	stages := slices.DeleteFunc(append(s.stages, s.keyed, s.single), func(stage *plan.Stage) bool { return stage.Outputs == nil })
	for _, stage := range stages {
		stage.Outputs = append(stage.Outputs, everywhere...)
	}
	return stages
}

// WithinGroups reports whether each row of an output comes from the rows of one selector group.
func WithinGroups(output *plan.Output) bool {
	if Stateless(output) && !output.Limited() {
		return true
	}
	s := newSplitter(func(source *plan.Source) bool { return len(source.Groups) > 0 })
	s.accepts = func(local *plan.Node, columns []int) bool {
		for _, isScan := local.Op.(*plan.Scan); !isScan && columns != nil; _, isScan = local.Op.(*plan.Scan) {
			local, columns = local.Inputs[0], passedOn(local, columns)
		}
		scan, isScan := local.Op.(*plan.Scan)
		return isScan && slices.Equal(columns, []int{scan.Source.GroupColumn()})
	}
	s.begin((&lowering{copies: map[*plan.Node]*plan.Node{}, endless: true}).lower(output.Node))
	return s.byKey(s.root, nil, false) != nil
}

func (s *splitter) begin(root *plan.Node) {
	pruning := &lowering{copies: map[*plan.Node]*plan.Node{}}
	graph := &plan.Graph{Outputs: []*plan.Output{{Node: pruning.lower(root)}}}
	plan.Walk([]*plan.Node{graph.Outputs[0].Node}, func(n *plan.Node) { graph.Nodes = append(graph.Nodes, n) })
	prune(graph)
	s.root, s.pruned, s.placed = root, pruning.copies, map[placement]*plan.Node{}
}

func (s *splitter) used(n *plan.Node, column int) bool {
	return s.pruned[n].Columns[column].Type.Kind != lang.Null
}

// place adds a query to its stages. Its edges are numbered after a name.
func (s *splitter) place(output *plan.Output, name string) {
	sources := output.Sources()
	if output.Order == plan.AsTheyCome && !output.Limited() && !slices.ContainsFunc(sources, func(source *plan.Source) bool { return !s.shared(source) }) {
		for _, source := range sources {
			part := *output
			part.Node = only(output.Node, source, map[*plan.Node]*plan.Node{})
			s.stageOf(source).Outputs = append(s.stageOf(source).Outputs, &part)
		}
		return
	}
	s.begin(output.Node)
	stage, root := s.keyed, s.keyedRoot(output)
	if root == nil {
		stage, root = s.single, s.whole(output.Node, s.single, true)
	}
	output.Node, stage.Outputs = root, append(stage.Outputs, output)
	for count, parts := 0, []*plan.Output{output}; len(parts) > 0; parts = parts[1:] {
		for _, source := range parts[0].Sources() {
			if edge := source.Edge; edge != nil && edge.Name == "" {
				count++
				edge.Name = fmt.Sprintf("%s-%d", name, count)
				sender := &plan.Output{Name: edge.Name, Fingerprint: edge.Name, Node: s.senders[edge], Edge: edge, Order: output.Order, Fixed: true}
				if edge.From.Source != nil && output.Order == plan.ByTime {
					sender.Order = plan.Judged
				}
				edge.From.Outputs, parts = append(edge.From.Outputs, sender), append(parts, sender)
			}
		}
	}
}

// keyedRoot returns the whole query as the keyed tasks run it, or nil. The rows of one key of its destination must all come from one task, which keeps their order.
func (s *splitter) keyedRoot(output *plan.Output) *plan.Node {
	var keys []int
	if output.Destination != nil && output.Destination.Options["key"] != "" {
		for name := range strings.SplitSeq(output.Destination.Options["key"], ",") {
			keys = append(keys, slices.IndexFunc(output.Node.Columns, func(c lang.Column) bool { return strings.EqualFold(c.Name, strings.TrimSpace(name)) }))
		}
		return bestKey(keys, true, func(columns []int, mayCut bool) *plan.Node { return s.byKey(output.Node, columns, mayCut) })
	}
	return s.byKey(output.Node, nil, true)
}

func (s *splitter) stageOf(source *plan.Source) *plan.Stage {
	at := slices.IndexFunc(s.stages, func(stage *plan.Stage) bool { return stage.Source == source })
	if at < 0 {
		at, s.stages = len(s.stages), append(s.stages, &plan.Stage{Name: SourceStage(source), Source: source})
	}
	return s.stages[at]
}

// SourceStage names the stage that reads a source. A stream that is renamed keeps it.
func SourceStage(source *plan.Source) string {
	return sourceStage(source, source.Groups)
}

func sourceStage(source *plan.Source, groups []plan.SelectorGroup) string {
	place := sha256.Sum256(fmt.Append(nil, plan.Place(source.Endpoint.Address), source.Member))
	if len(groups) == 0 {
		return fmt.Sprintf("source-%x", place[:4])
	}
	sum := sha256.Sum256(fmt.Append(nil, groups))
	return fmt.Sprintf("source-%x-%x", place[:4], sum[:4])
}

// Regrouped reports whether a stage has read a source by other selector groups, whose places say nothing of where its own
// are to go on. A group that is added at the end takes only what no other took, and so needs no place.
func Regrouped(source *plan.Source, stage string) bool {
	for count := min(1, len(source.Groups)); count <= len(source.Groups); count++ {
		if stage == sourceStage(source, source.Groups[:count]) {
			return false
		}
	}
	return strings.HasPrefix(stage, sourceStage(source, nil))
}

// only copies the nodes of a query without state, with no rows from any source but one.
func only(n *plan.Node, source *plan.Source, copies map[*plan.Node]*plan.Node) *plan.Node {
	sources := (&plan.Output{Node: n}).Sources()
	switch {
	case copies[n] != nil:
	case !slices.Contains(sources, source):
		copies[n] = &plan.Node{Op: &plan.Union{}, Columns: n.Columns}
	case len(sources) == 1:
		copies[n] = n
	default:
		copies[n] = withInputs(n)
		for _, input := range n.Inputs {
			copies[n].Inputs = append(copies[n].Inputs, only(input, source, copies))
		}
	}
	return copies[n]
}

// localSource returns the shared source whose partitions can each make their part of a node, or nil.
func (s *splitter) localSource(n *plan.Node) *plan.Source {
	switch op := n.Op.(type) {
	case *plan.Scan:
		if s.shared(op.Source) {
			return op.Source
		}
	case *plan.Filter, *plan.Project, *plan.Unnest, *plan.Gate, *plan.Union:
		if len(n.Inputs) == 1 {
			return s.localSource(n.Inputs[0])
		}
	}
	return nil
}

func (s *splitter) sharedUnder(n *plan.Node) []*plan.Source {
	return slices.DeleteFunc((&plan.Output{Node: n}).Sources(), func(source *plan.Source) bool { return !s.shared(source) })
}

// whole returns all of a node's rows, as each task of a stage makes them. With mayCut, their order within a step does not matter.
func (s *splitter) whole(n *plan.Node, stage *plan.Stage, mayCut bool) *plan.Node {
	return s.once(placement{n, stage, "all", mayCut}, func() *plan.Node {
		if len(s.sharedUnder(n)) == 0 {
			return n
		} else if s.localSource(n) != nil {
			return s.sent(n, n, nil, stage)
		}
		if mayCut && stage == s.single {
			if received := s.cut(n, nil, stage); received != nil {
				return received
			}
		}
		if combined := s.combined(n, nil, stage); combined != nil {
			return combined
		}
		copied := withInputs(n)
		for _, input := range n.Inputs {
			copied.Inputs = append(copied.Inputs, s.whole(input, stage, mayCut && ignoresOrder(n)))
		}
		return copied
	})
}

// placement is a question whose answer is remembered, since a node may have many readers.
type placement struct {
	node    *plan.Node
	stage   *plan.Stage
	columns string
	mayCut  bool
}

func (s *splitter) once(question placement, answer func() *plan.Node) *plan.Node {
	if _, known := s.placed[question]; !known {
		s.placed[question] = answer()
	}
	return s.placed[question]
}
