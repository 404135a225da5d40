package pattern

import (
	"cmp"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/state"
)

// chunk is how many rows are taken in at a time, so that they stay in the processor's cache.
const chunk = 2048

// recognizer is MATCH_RECOGNIZE. A key's state is its rows from the oldest open attempt on; the
// trellis over them can always be made again.
type recognizer struct {
	*plan.Recognize
	walker
	store      *state.Store
	keys       *state.Keys
	partitions state.Index[partition]
	deadlines  timers
	conditions conditions
	measures   measures
	shortcuts  *shortcuts
	limits     limits
	spare      []*trellis

	// behind is how many rows PREV needs before a key's oldest attempt.
	behind int32
	// remembers says that a key matters even when it holds no row.
	remembers bool
	// independent says that no match depends on those that start before it.
	independent bool
	// seedsAll says that no attempt may wait for the earlier ones to end.
	seedsAll bool
	// renumbers says that conditions read MATCH_NUMBER, so a match spoils the later attempts.
	renumbers bool
	// births has the fate of a new node at each position.
	births []fate
	// crowd is the width of a layer past which later attempts wait.
	crowd int

	out *operator.Output
	// closed is the last instant whose rows have all come. Results carry now and rank.
	closed, now, rank int64
	ended             bool

	view    column.Batch
	ids     []int32
	moves   []move
	targets targets
	tail    tail
}

// partition is one key's state. Its rows are counted from the oldest that it holds.
type partition struct {
	rows    state.Queue[heldRow]
	trellis *trellis
	// head is the row of the oldest open attempt. The rows from arrived on have not had their turn.
	head, arrived int32
	// Without a trellis, the oldest attempt has walked some rows along the shortcuts to an outcome.
	walked, outcome int32
	matches         int64
	// trimmed says that the key's first row is no longer held.
	trimmed bool
}

type heldRow struct {
	slot int32
	// start is the first node of the row's attempt.
	start int32
	flags rowFlags
}

type rowFlags uint8

const (
	rowDone     rowFlags = 1 << iota // its attempt is over or skipped
	rowMatched                       // it is in some match
	rowReported                      // it has had its row error
	rowEnded                         // ALL MATCHES has given the matches that end with it
)

func newRecognizer(n *plan.Node, op *plan.Recognize) (*recognizer, error) {
	r := &recognizer{Recognize: op, store: state.NewStore(n.Reads[0]), keys: state.NewKeys(op.Keys), limits: statedLimits,
		behind: int32(op.Behind()), closed: column.Dawn, crowd: statedLimits.crowd + min(len(op.Positions), 256)}
	var c compiler
	r.conditions.prepare(&c, op, r.store)
	r.measures.prepare(&c, n, op, r.store)
	r.renumbers = plan.Numbered(op.Defined())
	r.remembers = op.Anchored() || r.renumbers || r.measures.numbered
	r.independent = op.Skip == lang.SkipToNextRow && !op.Deadline.Lasts() && !r.renumbers && !plan.Numbered(op.Terms) &&
		r.measures.ahead == 0 && r.conditions.ahead == 0
	r.seedsAll = r.independent || op.AllMatches || op.Deadline == plan.DurationMultiples
	r.positions, r.targets.at = op.Positions, make([]target, len(op.Positions))
	for _, position := range op.Positions {
		end, birth := dead, open
		if position.Accepts && !op.AllMatches && !op.Deadline.Lasts() {
			end = settled
		}
		if len(position.Next) == 0 && (!position.Accepts || !op.Deadline.Lasts()) {
			birth = end
		}
		r.ends, r.births = append(r.ends, end), append(r.births, birth)
	}
	r.shortcuts = newShortcuts(r)
	return r, c.err
}

func (r *recognizer) Run(in []*column.Batch, p operator.Progress, out *operator.Output) {
	r.out = out
	for from := 0; from < in[0].Len(); from += chunk {
		b := r.view.View(in[0], from, min(from+chunk, in[0].Len()))
		r.admit(b)
		for row, id := range r.ids {
			at := b.Steps[row].Time
			if r.deadlines.Len() > 0 {
				r.expire(at - 1)
			}
			if r.closed, r.now = at-1, at; len(b.Ranks) > 0 {
				r.rank = b.Ranks[row]
			}
			r.partitions.Values[id].arrived++
			r.visit(id)
		}
		r.measures.flush(out)
	}
	last := r.closed
	r.expire(closedBy(p))
	r.closed = max(last, closedBy(p))
	if p.Until == column.Forever {
		r.finish(max(p.Horizon, last+1))
	}
	r.measures.flush(out)
}

// admit stores rows, lines each up in its partition, and screens them.
func (r *recognizer) admit(b *column.Batch) {
	r.keys.Read(b)
	slots := r.store.Put(b)
	r.ids = column.Sized(r.ids, b.Len())
	screens := &r.conditions.screens
	screens.begin(b.Len())
	for row, slot := range slots {
		id := r.partitions.Add(r.keys, row)
		rows := &r.partitions.Values[id].rows
		rows.Push(heldRow{slot: slot})
		r.ids[row] = id
		screens.lookBack(row, rows.Items())
	}
	screens.judge(b, slots)
}

// expire acts on the deadlines up to an instant. They come after that instant's rows.
func (r *recognizer) expire(by int64) {
	for t, found := r.deadlines.next(by); found; t, found = r.deadlines.next(by) {
		r.closed, r.now, r.rank = t.due, t.due, operator.RankPhase+t.order
		if p := &r.partitions.Values[t.id]; r.Deadline == plan.DurationMultiples {
			r.advance(p)
			if !r.ring(p) {
				continue // Only a row can make it complete, and that sets the timer again.
			}
		}
		r.visit(t.id)
	}
}

// finish ends the open attempts, as no row will come.
func (r *recognizer) finish(at int64) {
	var waiting []timer
	for id := range r.partitions.All() {
		if p := &r.partitions.Values[id]; p.head < p.arrived {
			waiting = append(waiting, timer{id: id, order: r.headRank(p)})
		}
	}
	slices.SortFunc(waiting, func(a, b timer) int { return cmp.Compare(a.order, b.order) })
	r.ended, r.now = true, at
	for _, t := range waiting {
		r.rank = 2*operator.RankPhase + t.order
		r.visit(t.id)
	}
}

func (r *recognizer) headRank(p *partition) int64 { return r.store.Ranks[p.rows.Items()[p.head].slot] }

func (r *recognizer) timeOf(p *partition, row int32) int64 {
	return r.store.Steps[p.rows.Items()[row].slot].Time
}

// slack is how many spent rows a key may hold beyond as many as are still open.
const slack = 8

// visit takes a key as far as it can go, and then gives up what it no longer needs.
func (r *recognizer) visit(id int32) {
	p := &r.partitions.Values[id]
	r.advance(p)
	if r.Deadline != plan.NoDeadline {
		r.schedule(id, p)
	}
	if p.head < p.arrived && p.head-r.behind < p.arrived-p.head+slack {
		return
	}
	r.release(p)
	spent := max(p.head-r.behind, 0)
	for range spent {
		r.store.Drop(p.rows.Pop().slot)
	}
	p.head, p.arrived, p.trimmed = p.head-spent, p.arrived-spent, p.trimmed || spent > 0
	if left := p.rows.Items(); spent > spareRoom && len(left) < spareRoom {
		p.rows = state.Queue[heldRow]{} // The list of a long run is not kept for the few rows after it.
		for _, row := range left {
			p.rows.Push(row)
		}
	}
	if p.rows.Len() == 0 && !r.remembers {
		r.forget(id, p)
	}
}

// schedule sets a key's timer to its next deadline.
func (r *recognizer) schedule(id int32, p *partition) {
	due := column.Forever
	switch set, found := r.deadlines.find(id); {
	case p.head == p.arrived:
	case r.Deadline != plan.DurationMultiples:
		due = column.Later(r.timeOf(p, p.head), r.Length)
	case found:
		due = min(set.due, r.nextMultiple(p, p.arrived-1, r.closed))
	default:
		for row := p.head; row < p.arrived; row++ {
			if p.rows.Items()[row].flags&rowDone == 0 {
				due = min(due, r.nextMultiple(p, row, r.closed))
			}
		}
	}
	if due == column.Forever || due <= r.closed {
		r.deadlines.cancel(id)
	} else {
		r.deadlines.set(timer{due: due, order: r.headRank(p), id: id})
	}
}

// nextMultiple returns the first of a row's deadlines that lies after an instant.
func (r *recognizer) nextMultiple(p *partition, row int32, after int64) int64 {
	start := r.timeOf(p, row)
	after = max(after, start)
	return column.Later(after, r.Length-int64(uint64(after-start)%uint64(r.Length)))
}

// The most spare trellises that are kept, and the most nodes or rows that spare memory has room for.
const (
	mostSpares = 1024
	spareRoom  = 1 << 12
)

func (r *recognizer) release(p *partition) {
	if t := p.trellis; t != nil && len(r.spare) < mostSpares && (cap(t.nodes) <= spareRoom || len(r.spare) == 0) {
		r.spare = append(r.spare, t)
	}
	p.trellis = nil
}

// forget removes a key, and leaves its list's memory to the next key that gets its number.
func (r *recognizer) forget(id int32, p *partition) {
	rows := p.rows
	r.partitions.Remove(id)
	p.rows = rows
}

// fail reports a row error, once for a row.
func (r *recognizer) fail(p *partition, row int32, reason string) {
	if held := &p.rows.Items()[row]; held.flags&rowReported == 0 {
		held.flags |= rowReported
		reject(r.out, r.store, held.slot, column.Step{Time: r.now}, reason)
	}
}

// reject reports a stored row as bad at the step that found it so, as earlier ones may be closed.
func reject(out *operator.Output, store *state.Store, slot int32, at column.Step, reason string) {
	row := store.Copy([]int32{slot})
	row.Steps[0] = at
	out.Fail(operator.FirstInput, row, 0, reason)
}

// keyedRecognizer is MATCH_RECOGNIZE with PARTITION BY.
type keyedRecognizer struct{ *recognizer }

func (k keyedRecognizer) InputKeys(int) []int { return k.Keys }

func (k keyedRecognizer) SavedKeys(table int) []int {
	if table == savedRows {
		return k.Keys
	}
	return plan.FirstColumns(len(k.Keys))
}
