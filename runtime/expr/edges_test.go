package expr_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/scalar"
)

func edgeValue(random *rand.Rand, kind lang.Kind) lang.Value {
	switch {
	case random.IntN(12) == 0:
		return lang.Value{Null: true}
	case kind == lang.Boolean:
		return lang.Value{Int: random.Int64N(2)}
	case kind == lang.Double:
		return lang.Value{Float: pick(random, 0, 1, -2.5, 5e-324, math.MaxFloat64, math.Inf(-1), math.NaN())}
	case kind == lang.Decimal:
		return lang.Value{Text: pick(random, "0", "-0.5", "12", "123456789012345678901234567890.0000000001")}
	case kind == lang.Varchar:
		return lang.Value{Text: pick(random, "", "a", "é%_", `\1\`, "(a)|b*", "UTC", "2026-01-01", "1", "day", "week", "i", "$.a[0]", "FM990.0", `Dy FF9 Q"`)}
	case kind == lang.JSON:
		return lang.Value{Text: pick(random, "null", "1e999", `""`, `"\n"`, "[]", "{}", `{"a":[1,null],"a":2}`, "true")}
	}
	return lang.Value{Int: pick[int64](random, 0, 1, -1, 2, -3, 1<<40, math.MaxInt64-1, math.MinInt64+1)}
}

// Whatever typing lets through must have a kernel, and give well-formed values or row errors.
func TestEveryTypedCallRuns(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	names := append(function.Names(), "+", "-", "*", "/", "%", "=", "<", "IN", "CASE", "AND", "NOT", "IS TRUE", "IS NULL", "LIKE", "ILIKE", "REGEXP", "[]", plan.FuncNotDistinct)
	var types []lang.Type
	for kind := range lang.JSON + 1 {
		types = append(types, kind.Type())
	}
	b := column.NewBatch(types)
	for range 30 {
		var row []lang.Value
		for _, t := range types {
			row = append(row, edgeValue(random, t.Kind))
		}
		b.AppendRow(column.Step{}, column.Enter, row...)
	}
	run := func(e *plan.Expr) {
		result, _ := compile(t, e, nil).Eval(b)
		for row := range b.Len() {
			if text := scalar.AppendJSON(nil, result, row); !jx.Valid(text) || !utf8.ValidString(result.Value(row).Text) {
				t.Fatalf("%s gives %q", e.Function, text)
			}
		}
	}
	for i, from := range types {
		for _, to := range types {
			if e, err := function.Cast(plan.ColumnAt(i, from), to); err == nil {
				run(e)
			}
		}
	}
	for _, name := range names {
		for try := 0; try < 500 && function.IsScalar(name); try++ {
			args := make([]*plan.Expr, random.IntN(5))
			for i := range args {
				kind := pick(random, lang.Varchar, lang.BigInt, lang.Kind(random.IntN(len(types))), lang.Kind(random.IntN(len(types))))
				args[i] = pick(random, plan.ColumnAt(int(kind), kind.Type()), plan.Constant(kind.Type(), edgeValue(random, kind)))
			}
			if e, err := function.Call(name, args...); err == nil {
				run(e)
			}
		}
	}
}
