package operator

import (
	"math"
	"testing"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

func TestSortPrefixesNeverContradictTheOrder(t *testing.T) {
	for kind, values := range map[lang.Kind][]lang.Value{
		lang.BigInt:  {{Int: math.MinInt64}, {Int: -1}, {}, {Int: 256}, {Int: math.MaxInt64}},
		lang.Double:  {{Float: math.Inf(-1)}, {Float: -2}, {Float: math.Copysign(0, -1)}, {}, {Float: 0.5}, {Float: math.Inf(1)}, {Float: math.NaN()}},
		lang.Varchar: {{}, {Text: "\x00"}, {Text: "a"}, {Text: "abcdefgh"}, {Text: "abcdefghi"}, {Text: "b"}, {Text: "é"}},
		lang.Decimal: {{Text: "-10"}, {Text: "-9"}, {Text: "9"}, {Text: "10"}},
	} {
		b := column.NewBatch([]lang.Type{{Kind: kind}})
		for _, value := range append(values, lang.Value{Null: true}) {
			b.AppendRow(column.Step{}, column.Enter, value)
		}
		for _, key := range []plan.SortColumn{{}, {Descending: true}, {NullsFirst: true}, {Descending: true, NullsFirst: true}} {
			for x := range b.Len() {
				for y := range b.Len() {
					if v := &b.Columns[0]; sortPrefix(v, key, x) < sortPrefix(v, key, y) && compareRows(b, []plan.SortColumn{key}, x, y) >= 0 {
						t.Errorf("%+v puts %v before %v", key, v.Value(x), v.Value(y))
					}
				}
			}
		}
	}
}
