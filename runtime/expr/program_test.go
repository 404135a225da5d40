package expr_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
	"github.com/weir-cql/weir/runtime/scalar"
)

func pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

func randomBatch(random *rand.Rand, rows int, withNulls bool) *column.Batch {
	b := newBatch()
	for range rows {
		values := []lang.Value{{Int: random.Int64N(9) - 4}, {Int: random.Int64N(3)}, {Float: float64(random.IntN(20000)) / 100},
			{Text: pick(random, "0.00", "-1.50", "12.25")}, {Text: pick(random, "visa", "1", "", "amex")},
			{Text: pick(random, `{"n":1}`, `{"n":2.5}`, `[]`)}, {Int: random.Int64N(2e18)}}
		for i := range values {
			values[i].Null = withNulls && random.IntN(5) == 0
		}
		b.AppendRow(column.Step{}, column.Enter, values...)
	}
	return b
}

func randomNumber(random *rand.Rand, depth int) string {
	if depth == 0 {
		return pick(random, "x", "y", "x", "y", "f", "d", "2", "1.5", "NULL", "CAST(s AS BIGINT)", "TRY_CAST(s AS BIGINT)", "(j.n + 0)")
	}
	form := pick(random, "(%[1]s + %[2]s)", "(%[1]s / %[2]s)", "(%[1]s * %[2]s)", "COALESCE(%[1]s, %[2]s)", "GREATEST(%[1]s, %[2]s)",
		"NULLIF(%[1]s, %[2]s)", "CASE WHEN %[3]s THEN %[1]s ELSE %[2]s END")
	return fmt.Sprintf(form, randomNumber(random, random.IntN(depth)), randomNumber(random, depth-1), randomCondition(random, depth-1))
}

func randomCondition(random *rand.Rand, depth int) string {
	if depth == 0 || random.IntN(3) == 0 {
		form := pick(random, "%[1]s < %[2]s", "%[1]s = %[2]s", "%[1]s >= %[2]s", "%[1]s IS NOT NULL", "%[1]s IS NULL", "%[1]s IN (1, 2)", "%[1]s IN (0, NULL)")
		return "(" + fmt.Sprintf(form, randomNumber(random, depth), randomNumber(random, 0)) + ")"
	}
	form := pick(random, "(%[1]s AND %[2]s)", "(%[1]s AND %[2]s)", "(%[1]s OR %[2]s)", "(NOT %[1]s)", "(%[1]s IS TRUE)")
	return fmt.Sprintf(form, randomCondition(random, depth-1), randomCondition(random, depth-1))
}

func describe(result *column.Vector, failures []expr.Failure, rows int) []string {
	lines := make([]string, rows)
	for row := range rows {
		lines[row] = string(scalar.AppendJSON(nil, result, row))
	}
	for _, failure := range failures {
		lines[failure.Row] += " " + failure.Reason
	}
	return lines
}

func TestBatchSizeMakesNoDifference(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 600 {
		text, b := randomCondition(random, 3), randomBatch(random, 1+random.IntN(40), random.IntN(4) > 0)
		p := program(t, text)
		result, failures := p.Eval(b)
		whole := describe(result, failures, b.Len())
		selected, failures := p.Select(b, nil)
		failures = slices.Clone(failures)
		for row := range b.Len() {
			single := new(column.Batch).View(b, row, row+1)
			result, failed := p.Eval(single)
			if alone := describe(result, failed, 1)[0]; alone != whole[row] {
				t.Fatalf("%s, row %d: %s alone, %s in a batch", text, row, alone, whole[row])
			}
			if slices.Contains(selected, int32(row)) != (whole[row] == "true") {
				t.Fatalf("%s, row %d: Select disagrees with %s", text, row, whole[row])
			}
			_, failed = p.Select(single, nil)
			if len(failed) > 0 != slices.ContainsFunc(failures, func(f expr.Failure) bool { return f.Row == row }) {
				t.Fatalf("%s, row %d: Select fails only at some batch sizes", text, row)
			}
		}
		if result, _ := p.Eval(newBatch()); result.Len() != 0 {
			t.Fatalf("%s gives rows for an empty batch", text)
		}
	}
}

func operate(t *testing.T, operator string, a, b *plan.Expr) (lang.Value, error) {
	e, err := function.Call(operator, a, b)
	if err != nil {
		t.Fatal(err)
	}
	return expr.Constant(e)
}

func TestIntegersOverflowExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	number := func() int64 {
		return pick(random, math.MinInt64, math.MaxInt64, -1, 0, int64(random.Uint64())>>random.IntN(64), int64(random.Uint64())>>31)
	}
	for range 3000 {
		a, b := number(), number()
		for operator, exact := range map[string]func(z, a, b *big.Int) *big.Int{"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul} {
			got, err := operate(t, operator, plan.Integer(a), plan.Integer(b))
			if want := exact(new(big.Int), big.NewInt(a), big.NewInt(b)); want.IsInt64() != (err == nil) || err == nil && got.Int != want.Int64() {
				t.Fatalf("%d %s %d gives %d, %v", a, operator, b, got.Int, err)
			}
		}
	}
}

func TestDecimalsAreExact(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	number := func() (*plan.Expr, *big.Rat) {
		digits := fmt.Sprintf("%020d%020d", random.Uint64(), random.Uint64())
		text := pick(random, "", "-") + digits[20-random.IntN(21):20] + "." + digits[39-random.IntN(20):]
		e, err := function.Number(text)
		if err != nil {
			t.Fatal(err)
		}
		exact, _ := new(big.Rat).SetString(text)
		return e, exact
	}
	for range 2000 {
		a, exactA := number()
		b, exactB := number()
		for operator, exact := range map[string]func(z, a, b *big.Rat) *big.Rat{"+": (*big.Rat).Add, "-": (*big.Rat).Sub, "*": (*big.Rat).Mul, "/": (*big.Rat).Quo} {
			if exactB.Sign() == 0 {
				continue
			}
			value, err := operate(t, operator, a, b)
			got, ok := new(big.Rat).SetString(value.Text)
			if err != nil || !ok {
				t.Fatalf("%s %s %s gives %q, %v", a.Value.Text, operator, b.Value.Text, value.Text, err)
			}
			want := exact(new(big.Rat), exactA, exactB)
			size, _ := want.Float64()
			if off, _ := got.Sub(got, want).Float64(); off != 0 && (operator != "/" || math.Abs(off/size) > 5.1e-20) {
				t.Fatalf("%s %s %s gives %s", a.Value.Text, operator, b.Value.Text, value.Text)
			}
		}
	}
}

var workloads = []string{
	"f > 100 AND s = 'visa'", "f * 0.029", "f * x", "x + y", "x > 2.5", "s LIKE '%is%'", "s IN ('visa', 'amex')", "d * 1.1", "d / 7",
	"CASE WHEN y = 0 THEN 0 ELSE x / y END", "j.n", "UPPER(s) || x", "ROUND(f / 7, 2)", "DATE_TRUNC('day', t, 'Europe/Berlin')",
}

func TestRowsAreNotAllocated(t *testing.T) {
	b := randomBatch(rand.New(rand.NewPCG(7, 8)), 1024, true)
	for _, text := range workloads {
		p := program(t, text)
		// Text results come in blocks of many rows.
		if allocations := testing.AllocsPerRun(10, func() { p.Eval(b) }); allocations > 2 {
			t.Errorf("%s allocates %v times for a batch", text, allocations)
		}
	}
}

func BenchmarkEval(b *testing.B) {
	for _, rows := range []int{1024, 1} {
		batch := randomBatch(rand.New(rand.NewPCG(7, 8)), rows, false)
		for _, text := range workloads {
			b.Run(fmt.Sprint(rows, ":", text), func(b *testing.B) {
				p := program(b, text)
				for b.Loop() {
					p.Eval(batch)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
			})
		}
	}
}

func BenchmarkSelect(b *testing.B) {
	for _, size := range []int{1024, 1} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			batch, p := randomBatch(rand.New(rand.NewPCG(7, 8)), size, false), program(b, workloads[0])
			var rows []int32
			for b.Loop() {
				rows, _ = p.Select(batch, rows)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/row")
		})
	}
}
