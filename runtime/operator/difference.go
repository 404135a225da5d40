package operator

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// difference gives the changes of each step. Unless it looks for new keys, it keeps nothing.
type difference struct {
	*plan.Difference
	compared []plan.SortColumn
	whole    *state.Keys
	// wholeRead says that whole has the keys of the batch in hand; most steps need none.
	wholeRead bool
	balance   state.Index[int32]
	cancelled []bool
	ids, rows []int32

	using      *state.Keys
	usingTypes []lang.Type
	present    state.Index[int64]
}

func newDifference(n *plan.Node, op *plan.Difference) Operator {
	compared := n.Reads[0][:op.Width]
	d := &difference{Difference: op, compared: totalOrder(nil, compared), whole: state.NewKeys(state.Live(compared)),
		using: state.NewKeys(op.Using), usingTypes: typesAt(n.Reads[0], op.Using)}
	if n.Inputs[0].Flow == plan.Pulse {
		return &pulseDifference{difference: d, last: column.NewBatch(n.Reads[0]), both: column.NewBatch(n.Reads[0])}
	}
	return d
}

func (d *difference) Run(in []*column.Batch, _ Progress, out *Output) {
	b := in[0]
	d.wholeRead, d.rows = false, d.rows[:0]
	d.cancelled = column.Sized(d.cancelled, b.Len())
	clear(d.cancelled)
	if len(d.Using) > 0 {
		d.using.Read(b)
	}
	for from, to := 0, 0; from < b.Len(); from = to {
		to = b.StepEnd(from)
		if !d.Gross {
			d.cancel(b, from, to)
		}
		if len(d.Using) > 0 {
			d.cancelKnown(b, from, to)
		}
		if d.Side != plan.Entering {
			d.pick(b, from, to, column.Leave)
		}
		if d.Side != plan.Leaving {
			d.pick(b, from, to, column.Enter)
		}
	}
	d.give(b, out)
}

func (d *difference) pick(b *column.Batch, from, to int, sign int8) {
	for row := from; row < to; row++ {
		if b.Sign(row) == sign && !d.cancelled[row] {
			d.rows = append(d.rows, int32(row))
		}
	}
}

func (d *difference) give(b *column.Batch, out *Output) {
	front := *out.Batch
	front.Columns = out.Columns[:len(b.Columns)]
	front.Gather(b, d.rows)
	out.Steps, out.Signs = front.Steps, front.Signs
	for row := 0; d.Side == plan.Labelled && row < out.Len(); row++ {
		out.Columns[len(b.Columns)].Append(lang.Value{Text: [...]string{"-", "", "+"}[out.Sign(row)+1]})
	}
	if d.Side != plan.BothSides {
		out.Signs = out.Signs[:0]
	}
	out.Flush()
}

// cancel marks the rows of a step that an equal row with the other sign undoes.
func (d *difference) cancel(b *column.Batch, from, to int) {
	mixed := false
	for row := from + 1; row < to && !mixed; row++ {
		mixed = b.Sign(row) != b.Sign(from)
	}
	if !mixed {
		return
	}
	if to-from <= fewRows {
		d.cancelPairs(b, from, to)
		return
	}
	if !d.wholeRead {
		d.whole.Read(b)
		d.wholeRead = true
	}
	d.ids = column.Sized(d.ids, to-from)
	for i := range d.ids {
		d.ids[i] = d.balance.Add(d.whole, from+i)
		d.balance.Values[d.ids[i]] += int32(b.Signs[from+i])
	}
	for row := from; row < to; row++ {
		balance, sign := &d.balance.Values[d.ids[row-from]], int32(b.Signs[row])
		if *balance*sign > 0 {
			*balance -= sign
		} else {
			d.cancelled[row] = true
		}
	}
	d.balance.Clear()
}

// fewRows is the size of step up to which comparing all pairs is quicker than hashing.
const fewRows = 24

func (d *difference) cancelPairs(b *column.Batch, from, to int) {
	for row := to - 1; row >= from; row-- {
		for other := to - 1; b.Signs[row] == column.Leave && other >= from && !d.cancelled[row]; other-- {
			if b.Signs[other] == column.Enter && !d.cancelled[other] && compareRows(b, d.compared, row, other) == 0 {
				d.cancelled[row], d.cancelled[other] = true, true
			}
		}
	}
}

// cancelKnown counts a step's keys. It marks the rows whose key was there before the step, or for
// DSTREAM is still there after it.
func (d *difference) cancelKnown(b *column.Batch, from, to int) {
	if d.Side != plan.Leaving {
		d.cancelPresent(from, to)
	}
	for row := from; row < to; row++ {
		id := d.present.Add(d.using, row)
		if d.present.Values[id] += int64(b.Sign(row)); d.present.Values[id] == 0 {
			d.present.Remove(id)
		}
	}
	if d.Side == plan.Leaving {
		d.cancelPresent(from, to)
	}
}

func (d *difference) cancelPresent(from, to int) {
	for row := from; row < to; row++ {
		d.cancelled[row] = d.cancelled[row] || d.present.Find(d.using, row) != state.None
	}
}

var presentFields = countFields[int64]{func(rows *int64) *int64 { return rows }}

func (d *difference) Save() []*column.Batch {
	return []*column.Batch{presentFields.save(&d.present, d.usingTypes)}
}

func (d *difference) Load(tables []*column.Batch) { presentFields.load(&d.present, tables[0]) }

// pulseDifference is ISTREAM of rows that last 1 ns: they are all new, unless the instant just
// before had rows too. It keeps the last instant's rows only while the next may follow at once.
type pulseDifference struct {
	*difference
	last, both *column.Batch
	view       column.Batch
}

func (d *pulseDifference) Run(in []*column.Batch, p Progress, out *Output) {
	b, sent := in[0], 0
	previous, previousFrom, previousTo := d.last, 0, d.last.Len()
	for from, to := 0, 0; from < b.Len(); from = to {
		to = b.StepEnd(from)
		if previousTo > previousFrom && previous.Steps[previousFrom].Time+1 == b.Steps[from].Time {
			out.Send(d.view.View(b, sent, from))
			d.both.Reset()
			d.both.AppendRange(previous, previousFrom, previousTo)
			for row := range d.both.Steps {
				d.both.Steps[row], d.both.Signs = b.Steps[from], append(d.both.Signs, column.Leave)
			}
			d.both.AppendRange(b, from, to)
			d.difference.Run([]*column.Batch{d.both}, p, out)
			sent = to
		}
		previous, previousFrom, previousTo = b, from, to
	}
	out.Send(d.view.View(b, sent, b.Len()))
	if b.Len() > 0 {
		d.last.Reset()
		if b.Steps[previousFrom].Time+1 == p.Until {
			d.last.AppendRange(b, previousFrom, previousTo)
		}
	}
}

func (d *pulseDifference) Save() []*column.Batch       { return []*column.Batch{d.last} }
func (d *pulseDifference) Load(tables []*column.Batch) { d.last = tables[0] }
