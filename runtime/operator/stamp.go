package operator

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// stamp adds the time at which each row entered. It keeps its input's rows.
type stamp struct {
	eager
	relation *state.Bag
	times    []int64
	result   column.Batch
}

func newStamp(n *plan.Node) *stamp { return &stamp{relation: newBag(n, state.NewStore(n.Reads[0]))} }

func (s *stamp) Run(in []*column.Batch, _ Progress, out *Output) {
	b := in[0]
	s.relation.Read(b)
	s.times = column.Sized(s.times, b.Len())
	for row := range s.times {
		s.times[row] = s.relation.Steps[s.relation.Apply(row, b.Sign(row))].Time
	}
	s.result.Steps, s.result.Signs = b.Steps, b.Signs
	s.result.Columns = append(append(s.result.Columns[:0], b.Columns...), column.Vector{Type: lang.Timestamp.Type(), Ints: s.times})
	out.Send(&s.result)
}

func (s *stamp) Save() []*column.Batch       { return []*column.Batch{s.relation.Save()} }
func (s *stamp) Load(tables []*column.Batch) { s.relation.Load(tables[0]) }
