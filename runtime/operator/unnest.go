package operator

import (
	"github.com/go-faster/jx"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// unnest gives a row for each item of a JSON array.
type unnest struct {
	eager
	*plan.Unnest
	decoder jx.Decoder
	arena   column.Arena
	picks   picks
}

func (u *unnest) Run(in []*column.Batch, _ Progress, out *Output) {
	b := in[0]
	for row := range b.Len() {
		var position int64
		give := func(item, position lang.Value) {
			u.picks.add(out, int32(row), b.Steps[row], b.Sign(row))
			out.Columns[len(b.Columns)].Append(item)
			out.Columns[len(b.Columns)+1].Append(position)
		}
		if array := b.Columns[u.Array].Value(row); !array.Null && array.Text != "null" {
			u.decoder.ResetBytes(column.Bytes(array.Text))
			err := u.decoder.Arr(func(d *jx.Decoder) error {
				item, err := d.Raw()
				position++
				give(lang.Value{Null: item.Type() == jx.Null, Text: u.arena.String(item)}, lang.Value{Int: position})
				return err
			})
			if err != nil {
				out.reject(FirstInput, b, row, "UNNEST needs a JSON array")
				continue
			}
		}
		if position == 0 && u.Outer {
			give(lang.Value{Null: true}, lang.Value{Null: true})
		}
		if out.Full() {
			u.picks.flush(out, b)
		}
	}
	u.picks.flush(out, b)
}
