package operator

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// session keeps each key's rows until it has been quiet for the gap, and then gives them all.
type session struct {
	gap      int64
	store    *state.Store
	keys     *state.Keys
	sessions state.Index[state.List]
	rows     state.Links
	// byEnd lists the sessions' numbers, the next to end first.
	byEnd   state.List
	ends    state.Links
	horizon int64
	picks   picks
}

func newSession(n *plan.Node, op *plan.Session) *session {
	return &session{gap: op.Gap, store: state.NewStore(n.Reads[0]), keys: state.NewKeys(op.Keys), horizon: column.Dawn}
}

func (s *session) Run(in []*column.Batch, p Progress, out *Output) {
	s.keys.Read(in[0])
	for row, slot := range s.store.Put(in[0]) {
		at := in[0].Steps[row].Time
		s.horizon = column.Later(at, s.gap)
		s.finish(at+1, out)
		s.add(row, slot)
	}
	s.finish(p.Until, out)
	s.picks.flush(out, &s.store.Batch)
}

func (s *session) add(row int, slot int32) {
	id := s.sessions.Add(s.keys, row)
	if s.sessions.Values[id].Len > 0 {
		s.ends.Remove(&s.byEnd, id)
	}
	s.ends.Push(&s.byEnd, id)
	s.rows.Push(&s.sessions.Values[id], slot)
}

func (s *session) finish(before int64, out *Output) {
	bounds := out.Columns[len(s.store.Columns):]
	for s.byEnd.Len > 0 {
		rows := s.sessions.Values[s.byEnd.Head]
		start, end := s.store.Steps[rows.Head].Time, column.Later(s.store.Steps[rows.Tail].Time, s.gap)
		if end >= before {
			return
		}
		for slot := rows.Head; slot != state.None; slot = s.rows.Next(slot) {
			s.picks.add(out, slot, column.Step{Time: end}, column.Enter)
			bounds[0].Append(lang.Value{Int: start})
			bounds[1].Append(lang.Value{Int: end})
			s.store.Drop(slot)
			if out.Full() {
				s.picks.flush(out, &s.store.Batch)
			}
		}
		s.sessions.Remove(s.ends.Pop(&s.byEnd))
	}
}

func (s *session) Move(p Progress) Progress {
	p.Horizon = max(p.Horizon, s.horizon)
	return p
}

func (s *session) Save() []*column.Batch {
	var slots []int32
	for _, id := range s.ends.AppendTo(nil, s.byEnd) {
		slots = s.rows.AppendTo(slots, s.sessions.Values[id])
	}
	return []*column.Batch{s.store.Copy(slots)}
}

func (s *session) Load(tables []*column.Batch) {
	s.keys.Read(tables[0])
	for row, slot := range s.store.Put(tables[0]) {
		s.add(row, slot)
	}
}
