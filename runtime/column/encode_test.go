package column

import (
	"math"
	"testing"

	"github.com/weir-cql/weir/lang"
)

func TestCoderRoundTripsAndRefusesWhatIsCutShort(t *testing.T) {
	b := NewBatch([]lang.Type{lang.BigInt.Type(), {}, lang.Double.Type(), {Kind: lang.Decimal, Precision: 4, Scale: 1}})
	null := lang.Value{Null: true}
	b.AppendRow(Step{Dawn + 1, 0}, Enter, lang.Value{Int: math.MinInt64}, null, null, lang.Value{Text: "-1.5"})
	b.AppendRow(Step{7, 1 << 40}, Leave, lang.Value{Int: math.MaxInt64}, null, lang.Value{Float: math.Inf(-1)}, null)
	var coder Coder
	encoded, got := coder.Append(nil, b), new(Batch)
	if rest, err := coder.Decode(encoded, got); err != nil || len(rest) > 0 || got.Len() != b.Len() {
		t.Fatalf("%d rows, %d bytes left, error %v", got.Len(), len(rest), err)
	}
	for row := range b.Len() {
		for i, v := range b.Columns {
			if got.Steps[row] != b.Steps[row] || got.Sign(row) != b.Sign(row) || got.Columns[i].Type != v.Type || got.Columns[i].Value(row) != v.Value(row) {
				t.Errorf("row %d, column %d has changed", row, i)
			}
		}
	}
	for size := range encoded {
		if _, err := coder.Decode(encoded[:size], new(Batch)); err == nil {
			t.Errorf("the first %d bytes were taken for a batch", size)
		}
	}
}
