package pattern

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/state"
)

// matcher is EQL's MATCHING. Each start of a part of the pattern is an instance; they form a tree,
// whose leaves wait for events and pass matches and failures up.
type matcher struct {
	*plan.Matching
	forest
	streams   []stream
	listeners []listeners
	limit     int
	started   bool
	// events counts the events so far, and now is the step in hand.
	events int64
	now    column.Step
	// quietUntil is an instant up to which no event comes.
	quietUntil int64
	// negations has the NOTs that have started and not yet told their parents that they hold.
	negations state.Queue[reference]
	// overflowed says that something was not started, for lack of room.
	overflowed bool

	out     *operator.Output
	picked  [][]int32
	hearers []reference
	cursors []int
}

// stream keeps the events of an input for as long as partial matches refer to them.
type stream struct {
	*state.Store
	holders []int32
	// slots are those of the batch in hand.
	slots []int32
	// sources read the stream. Those under more NOTs come first, so a failure wins over a match.
	sources []int
}

func (s *stream) put(b *column.Batch) {
	s.slots = s.Put(b)
	s.holders = state.Reach(s.holders, int32(s.Len()))
	for _, slot := range s.slots {
		s.holders[slot] = 1
	}
}

func (s *stream) release(slot int32) {
	if s.holders[slot]--; s.holders[slot] == 0 {
		s.Drop(slot)
	}
}

func newMatcher(n *plan.Node, op *plan.Matching) (*matcher, error) {
	m := &matcher{Matching: op, limit: statedLimits.instances, picked: make([][]int32, len(op.Sources)), forest: newForest(len(op.Sources))}
	for _, types := range n.Reads {
		m.streams = append(m.streams, stream{Store: state.NewStore(types)})
	}
	var c compiler
	for i, s := range op.Sources {
		m.listeners = append(m.listeners, newListeners(&c, m, i))
		m.streams[s.Input].sources = append(m.streams[s.Input].sources, i)
	}
	for _, s := range m.streams {
		slices.SortStableFunc(s.sources, func(a, b int) int { return cmp.Compare(op.Sources[b].Negations, op.Sources[a].Negations) })
	}
	return m, c.err
}

func (m *matcher) Run(in []*column.Batch, p operator.Progress, out *operator.Output) {
	m.out, m.cursors = out, append(m.cursors[:0], make([]int, len(in))...)
	for i, b := range in {
		m.streams[i].put(b)
		for _, source := range m.streams[i].sources {
			m.listeners[source].screen(b)
		}
	}
	for input := m.nextInput(in); input >= 0; input = m.nextInput(in) {
		m.event(in[input], input, m.cursors[input])
		m.cursors[input]++
	}
	if m.StartsWhenIdle && !m.started && p.Until > plan.Beginning && p.Until != column.Forever {
		m.begin(p.Until)
	}
	m.expire(closedBy(p))
	m.flush()
	for i := range m.streams {
		for _, slot := range m.streams[i].slots {
			m.streams[i].release(slot)
		}
	}
}

// nextInput returns the input with the earliest event, or -1.
func (m *matcher) nextInput(in []*column.Batch) int {
	next := -1
	for i, b := range in {
		if m.cursors[i] < b.Len() && (next < 0 || b.Steps[m.cursors[i]].Compare(in[next].Steps[m.cursors[next]]) < 0) {
			next = i
		}
	}
	return next
}

func (m *matcher) begin(at int64) {
	m.started, m.now = true, column.Step{Time: at}
	m.start(0, state.None, 0, m.nothing())
	m.settle()
}

// event hands an event to those who were listening before it came.
func (m *matcher) event(b *column.Batch, input, row int) {
	if !m.started {
		m.begin(b.Steps[row].Time)
	}
	m.expire(b.Steps[row].Time)
	m.now = b.Steps[row]
	m.events++
	for t, found := m.counts.next(m.events); found; t, found = m.counts.next(m.events) {
		m.timeOut(t.id)
	}
	s := &m.streams[input]
	m.hearers = m.hearers[:0]
	reason := ""
	for _, source := range s.sources {
		var failure string
		m.hearers, failure = m.listeners[source].hear(m.hearers, row, s.slots[row])
		reason = cmp.Or(reason, failure)
	}
	born := m.events
	if m.RetainTime > 0 {
		born = m.now.Time
	}
	for _, hearer := range m.hearers {
		if m.alive(hearer) {
			found := m.lend(m.bindingOf(hearer.id))
			found.slots[m.Parts[m.instances[hearer.id].part].Source], found.oldest = s.slots[row], min(found.oldest, born)
			m.matched(hearer.id, found, true)
			m.settle()
		}
	}
	if m.overflowed {
		m.overflowed, reason = false, fmt.Sprintf("the pattern's partial matches wait for more than %d things, and no more are started; "+
			"bound them with WITHIN or RETAIN", m.limit)
	}
	if reason != "" {
		m.out.Fail(operator.Shape(input), b, row, reason)
	}
}

// expire acts on the deadlines up to an instant, before that instant's events.
func (m *matcher) expire(by int64) {
	m.quietUntil = by
	for t, found := m.deadlines.next(by); found; t, found = m.deadlines.next(by) {
		m.now = column.Step{Time: t.due}
		m.timeOut(t.id)
	}
}

// emit gives a match of the whole pattern.
func (m *matcher) emit(found binding) {
	for source, slot := range found.slots {
		m.picked[source] = append(m.picked[source], slot)
	}
	if m.out.Stamp(m.now, column.Enter); m.out.Full() {
		m.flush()
	}
}

func (m *matcher) flush() {
	for i, s := range m.Sources {
		for c := s.From; c < s.To; c++ {
			gatherSlots(&m.out.Columns[c], &m.streams[s.Input].Columns[c-s.From], m.picked[i])
		}
		m.picked[i] = m.picked[i][:0]
	}
	m.out.Flush()
}
