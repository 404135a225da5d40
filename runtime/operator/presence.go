package operator

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/state"
)

// presence marks each row with whether the second input has its key. It keeps the first input's
// rows, to send them again when their mark changes, and a count for each key of the second.
type presence struct {
	equality
	rows     *state.Bag
	keys     *state.Keys
	keyTypes []lang.Type
	counts   state.Index[keyCount]
	picks    picks
	cursors
}

type keyCount struct {
	rows int64
	// present is whether there were rows after the last step.
	present bool
}

func newPresence(n *plan.Node, op *plan.Presence) *presence {
	p := &presence{equality: equality(op.On), keys: state.NewKeys(op.On.Right), keyTypes: typesAt(n.Reads[1], op.On.Right)}
	p.rows = p.newBag(n, 0)
	return p
}

func (p *presence) Run(in []*column.Batch, _ Progress, out *Output) {
	p.rows.Read(in[0])
	p.keys.Read(in[1])
	for p.start(in); p.next(); {
		p.changeRows(column.Leave, out)
		for row := p.from[1]; row < p.to[1]; row++ {
			if !p.matchesNothing(1, in[1], row) {
				id := p.counts.Add(p.keys, row)
				p.counts.Values[id].rows += int64(in[1].Sign(row))
			}
		}
		for row := p.from[1]; row < p.to[1]; row++ {
			p.settle(row, out)
		}
		p.changeRows(column.Enter, out)
	}
	p.picks.flush(out, &p.rows.Batch)
}

func (p *presence) changeRows(sign int8, out *Output) {
	for row := p.from[0]; row < p.to[0]; row++ {
		if p.in[0].Sign(row) == sign {
			p.emit(p.rows.Apply(row, sign), sign, p.counts.Find(p.rows.Keys, row) != state.None, out)
		}
	}
}

// settle sends the rows of a key again if the key has come or gone.
func (p *presence) settle(row int, out *Output) {
	id := p.counts.Find(p.keys, row)
	if id == state.None {
		return
	}
	count := &p.counts.Values[id]
	if present := count.rows > 0; present != count.present {
		count.present = present
		for slot := p.rows.First(p.keys, row); slot != state.None; slot = p.rows.Next(slot) {
			p.emit(slot, column.Leave, !present, out)
			p.emit(slot, column.Enter, present, out)
		}
	}
	if !count.present {
		p.counts.Remove(id)
	}
}

func (p *presence) emit(slot int32, sign int8, mark bool, out *Output) {
	p.picks.add(out, slot, p.step, sign)
	out.Columns[len(p.rows.Columns)].Append(lang.Value{Int: flag(mark)})
	if out.Full() {
		p.picks.flush(out, &p.rows.Batch)
	}
}

var keyCountFields = countFields[keyCount]{func(count *keyCount) *int64 { return &count.rows }}

func (p *presence) Save() []*column.Batch {
	return []*column.Batch{p.rows.Save(), keyCountFields.save(&p.counts, p.keyTypes)}
}

func (p *presence) Load(tables []*column.Batch) {
	p.rows.Load(tables[0])
	for _, id := range keyCountFields.load(&p.counts, tables[1]) {
		p.counts.Values[id].present = true
	}
}
