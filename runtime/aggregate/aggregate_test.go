package aggregate

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

var money = lang.Type{Kind: lang.Decimal, Precision: 12, Scale: 2}

// subject drives one accumulator an instruction at a time.
type subject struct {
	plan.Aggregation
	bank *Bank
}

func newSubject(t testing.TB, a plan.Aggregation, departure plan.Departure) subject {
	bank, err := NewBank([]plan.Aggregation{a}, departure)
	if err != nil {
		t.Fatal(err)
	}
	return subject{a, bank}
}

func (s subject) run(program []Instruction, in Input, out *column.Vector) []Failure {
	return s.bank.Run(program, []Input{in}, []*column.Vector{out})
}

func (s subject) do(action Action, group int, value lang.Value) (result lang.Value, failed bool) {
	arg, out := column.Vector{Type: s.Arg.Type}, column.Vector{Type: s.Type}
	if action >= Export {
		arg.Type, out.Type = lang.Varchar.Type(), lang.Varchar.Type()
	}
	arg.Append(value)
	failures := s.run([]Instruction{{Group: int32(group), Action: action}}, Input{Arg: &arg, Order: &arg, Groups: group + 1}, &out)
	if out.Len() > 0 {
		result = out.Value(0)
	}
	return result, len(failures) > 0
}

// aggregations types every aggregate for every type that it takes as it is.
func aggregations() (all []plan.Aggregation) {
	fraction := plan.Constant(lang.Double.Type(), lang.Value{Float: 0.25})
	for _, entry := range function.All() {
		for _, t := range []lang.Type{lang.BigInt.Type(), lang.Double.Type(), money, lang.Varchar.Type(), lang.Boolean.Type()} {
			x := plan.ColumnAt(0, t)
			for _, call := range []function.AggregateCall{{Args: []*plan.Expr{x}}, {Args: []*plan.Expr{x}, Distinct: true},
				{Args: []*plan.Expr{x, fraction}}, {Args: []*plan.Expr{x, function.Text(",")}, Order: x, Descending: true}} {
				call.Name = entry.Name
				if a, err := function.Aggregate(call); err == nil && a.Arg == x && a.Distinct == call.Distinct {
					all = append(all, a)
				}
			}
		}
	}
	return all
}

func name(a plan.Aggregation) string {
	return fmt.Sprint(a.Function, "/", a.Arg.Type.Kind, "/distinct=", a.Distinct)
}

func randomValue(random *rand.Rand, kind lang.Kind, wild bool) lang.Value {
	small := random.Int64N(41) - 20
	switch odd := wild && random.IntN(6) == 0; {
	case random.IntN(10) == 0:
		return null
	case kind == lang.Boolean:
		return lang.Value{Int: small & 1}
	case kind == lang.BigInt && odd:
		return lang.Value{Int: int64(random.Uint64())}
	case kind == lang.BigInt:
		return lang.Value{Int: small}
	case kind == lang.Decimal:
		return lang.Value{Text: big.NewRat(small*37, 100).FloatString(2)}
	case kind == lang.Varchar:
		return lang.Value{Text: fmt.Sprint(small)}
	case odd:
		options := []float64{math.NaN(), math.Inf(1), math.Inf(-1), 5e-324, 1e150, -1e150, math.Copysign(0, -1), 1e20, 0x1p53}
		if i := random.IntN(3 * len(options)); i < len(options) {
			return lang.Value{Float: options[i]}
		}
		return lang.Value{Float: math.Ldexp(random.NormFloat64(), random.IntN(140)-70)}
	case wild:
		return lang.Value{Float: float64(small) / 10}
	}
	return lang.Value{Float: 1e9 + float64(small)/1000}
}

func rational(kind lang.Kind, v lang.Value) *big.Rat {
	switch kind {
	case lang.Double:
		return new(big.Rat).SetFloat64(v.Float)
	case lang.Decimal:
		r, _ := new(big.Rat).SetString(v.Text)
		return r
	}
	return big.NewRat(v.Int, 1)
}

// expected works an aggregate out from its definition.
func expected(a plan.Aggregation, held []lang.Value) (result lang.Value, fails bool) {
	held = slices.DeleteFunc(slices.Clone(held), func(v lang.Value) bool { return v.Null })
	order := func(x, y lang.Value) int { return column.Compare(a.Arg.Type, x, y) }
	sorted := slices.SortedFunc(slices.Values(held), order)
	if a.Distinct {
		sorted = slices.CompactFunc(sorted, func(x, y lang.Value) bool { return order(x, y) == 0 })
	}
	n := len(sorted)
	if a.Function == "COUNT" {
		return lang.Value{Int: int64(n)}, false
	}
	if n == 0 || n == 1 && (a.Function == "VARIANCE" || a.Function == "STDDEV") {
		return null, false
	}
	switch a.Function {
	case "MIN", "BOOL_AND":
		return sorted[0], false
	case "MAX", "BOOL_OR":
		return sorted[n-1], false
	case "FIRST":
		return held[0], false
	case "LAST":
		return held[n-1], false
	case "PERCENTILE_DISC":
		return sorted[(n+3)/4-1], false
	case "MEDIAN", "PERCENTILE_CONT":
		rank, part := math.Modf(cmp.Or(a.Parameter.Float, 0.5) * float64(n-1))
		if part == 0 {
			return sorted[int(rank)], false
		}
		return lang.Value{Float: sorted[int(rank)].Float*(1-part) + sorted[int(rank)+1].Float*part}, false
	case "LISTAGG":
		if a.Order != nil {
			held = sorted
		}
		var texts []string
		for _, v := range held {
			texts = append(texts, v.Text)
		}
		if a.Descending {
			slices.Reverse(texts)
		}
		return lang.Value{Text: strings.Join(texts, a.Parameter.Text)}, false
	}
	return expectedArithmetic(a, sorted)
}

func expectedArithmetic(a plan.Aggregation, values []lang.Value) (result lang.Value, fails bool) {
	sum, special, n := new(big.Rat), 0.0, big.NewRat(int64(len(values)), 1)
	for _, v := range values {
		if r := rational(a.Arg.Type.Kind, v); r != nil {
			sum.Add(sum, r)
		} else {
			special += v.Float
		}
	}
	mean, exact := new(big.Rat).Quo(sum, n), sum
	switch {
	case special != 0 && (a.Function == "SUM" || a.Function == "AVG"):
		return lang.Value{Float: special}, false
	case special != 0:
		return lang.Value{Float: math.NaN()}, false
	case a.Function == "AVG":
		exact = mean
	case a.Function != "SUM":
		exact = new(big.Rat)
		for _, v := range values {
			gap := new(big.Rat).Sub(rational(a.Arg.Type.Kind, v), mean)
			if gap.Abs(gap); a.Function != "AVEDEV" {
				gap.Mul(gap, gap)
			}
			exact.Add(exact, gap)
		}
		if a.Function == "VARIANCE" || a.Function == "STDDEV" {
			n.Sub(n, big.NewRat(1, 1))
		}
		exact.Quo(exact, n)
	}
	switch {
	case a.Type.Kind == lang.BigInt:
		return lang.Value{Int: exact.Num().Int64()}, !exact.Num().IsInt64()
	case a.Type.Kind == lang.Decimal && a.Function == "SUM":
		return lang.Value{Text: exact.FloatString(2)}, false
	case a.Type.Kind == lang.Decimal:
		return lang.Value{Text: exact.FloatString(40)}, false
	case strings.HasPrefix(a.Function, "STDDEV"):
		result.Float, _ = new(big.Float).Sqrt(new(big.Float).SetRat(exact)).Float64()
	default:
		result.Float, _ = exact.Float64()
	}
	return result, false
}

func (s subject) check(t *testing.T, group int, held []lang.Value) lang.Value {
	t.Helper()
	got, failed := s.do(Emit, group, null)
	want, fails := expected(s.Aggregation, held)
	same := failed == fails && (failed || column.Compare(s.Type, got, want) == 0)
	if !same && !got.Null && !want.Null && s.Function != "SUM" {
		x, y := got.Float, want.Float
		if s.Type.Kind == lang.Decimal {
			x, _ = rational(lang.Decimal, got).Float64()
			y, _ = rational(lang.Decimal, want).Float64()
		}
		same = y != 0 && math.Abs(x-y) <= 1e-12*math.Abs(y) || s.Type.Kind == lang.Double && math.Abs(x-y) < 1e-300 ||
			s.Function == "PERCENTILE_CONT" && math.Abs(x-y) < 1e-15
	}
	if !same {
		t.Fatalf("got %v (failed: %v), want %v (fails: %v) over %v", got, failed, want, fails, held)
	}
	return got
}

func TestResultsDependOnlyOnWhatIsHeld(t *testing.T) {
	for _, a := range aggregations() {
		for departure := range plan.LeaveAnyhow + 1 {
			t.Run(fmt.Sprint(name(a), "/", departure), func(t *testing.T) {
				random, s := rand.New(rand.NewPCG(1, uint64(departure))), newSubject(t, a, departure)
				var held [3][]lang.Value
				for range 400 {
					group := random.IntN(len(held))
					switch roll := random.IntN(40); {
					case roll == 0:
						s.do(Clear, group, null)
						held[group] = nil
					case roll == 1:
						restored := newSubject(t, a, departure)
						for group := range held {
							state, _ := s.do(Export, group, null)
							restored.do(Merge, group, state)
							if column.Compare(a.Type, s.check(t, group, held[group]), restored.check(t, group, held[group])) != 0 {
								t.Fatal("a restored group gives another result")
							}
						}
						s = restored
					case roll < 20 && departure != plan.NeverLeave && len(held[group]) > 0:
						value := held[group][random.IntN(len(held[group]))*int(departure-plan.LeaveInOrder)]
						oldest := slices.IndexFunc(held[group], func(v lang.Value) bool { return column.Compare(a.Arg.Type, v, value) == 0 })
						s.do(Remove, group, value)
						held[group] = slices.Delete(held[group], oldest, oldest+1)
					default:
						value := randomValue(random, a.Arg.Type.Kind, group > 0)
						s.do(Add, group, value)
						held[group] = append(held[group], value)
					}
					s.check(t, group, held[group])
				}
			})
		}
	}
}

func TestPanesSlide(t *testing.T) {
	for _, a := range slices.DeleteFunc(aggregations(), func(a plan.Aggregation) bool { return !function.Mergeable(a) }) {
		t.Run(name(a), func(t *testing.T) {
			random, pane, window := rand.New(rand.NewPCG(2, 3)), newSubject(t, a, plan.NeverLeave), newSubject(t, a, plan.LeaveInOrder)
			var (
				states []lang.Value
				held   [][]lang.Value
			)
			for range 150 {
				var values []lang.Value
				for range random.IntN(4) {
					values = append(values, randomValue(random, a.Arg.Type.Kind, true))
					pane.do(Add, 0, values[len(values)-1])
				}
				state, _ := pane.do(Export, 0, null)
				pane.do(Clear, 0, null)
				window.do(Merge, 0, state)
				if states, held = append(states, state), append(held, values); len(states) > 3 {
					window.do(Unmerge, 0, states[0])
					states, held = states[1:], held[1:]
				}
				window.check(t, 0, slices.Concat(held...))
			}
		})
	}
}

func doubles(t testing.TB, name string, distinct bool) plan.Aggregation {
	a, err := function.Aggregate(function.AggregateCall{Name: name, Distinct: distinct, Args: []*plan.Expr{plan.ColumnAt(0, lang.Double.Type())}})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestSumOfDoublesIsRoundedOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 5))
	for _, spread := range []int{3, 40, 75, 130, 1000} {
		s := newSubject(t, doubles(t, "SUM", false), plan.LeaveInOrder)
		var held []lang.Value
		for range 2000 {
			mantissa := float64(int64(random.Uint64()) >> (10 + random.IntN(2)*52))
			held = append(held, lang.Value{Float: math.Ldexp(mantissa, -random.IntN(spread)-spread/10)})
			s.do(Add, 0, held[len(held)-1])
			if len(held) > 5 {
				s.do(Remove, 0, held[0])
				held = held[1:]
			}
			s.check(t, 0, held)
		}
	}
}

func TestHugeSumFailsButItsMeanDoesNot(t *testing.T) {
	for name, want := range map[string]lang.Value{"SUM": null, "AVG": {Float: math.MaxFloat64}} {
		s := newSubject(t, doubles(t, name, false), plan.NeverLeave)
		s.do(Add, 0, lang.Value{Float: math.MaxFloat64})
		s.do(Add, 0, lang.Value{Float: math.MaxFloat64})
		if got, failed := s.do(Emit, 0, null); got != want || failed != want.Null {
			t.Errorf("%s gives %v, failed: %v", name, got, failed)
		}
	}
}

func TestSavedFormIsStable(t *testing.T) {
	for name, want := range map[string]string{"COUNT": "04", "SUM": "0400af018080803c00", "MAX": "80808080808080828001"} {
		s := newSubject(t, doubles(t, name, false), plan.NeverLeave)
		s.do(Add, 0, lang.Value{Float: 1.5})
		s.do(Add, 0, lang.Value{Float: 2.25})
		state, _ := s.do(Export, 0, null)
		if got := fmt.Sprintf("%x", state.Text); got != want {
			t.Errorf("%s is saved as %s", name, got)
		}
	}
}

func TestDamagedStateIsReported(t *testing.T) {
	for _, a := range aggregations() {
		s := newSubject(t, a, plan.LeaveAnyhow)
		s.do(Merge, 0, lang.Value{Text: "\xff"})
		if _, failed := s.do(Emit, 0, null); !failed {
			t.Errorf("%s gives a result", name(a))
		}
	}
}

// BenchmarkEvents has each event enter one of 100,000 groups. In a sliding window it also
// pushes an older one out, and emits.
func BenchmarkEvents(b *testing.B) {
	const groups, events = 100_000, 1 << 20
	random, arg := rand.New(rand.NewPCG(6, 7)), column.Vector{Type: lang.Double.Type()}
	var filling, sliding []Instruction
	for row := range int32(events) {
		arg.Floats = append(arg.Floats, float64(random.IntN(100_000))/100)
		filling = append(filling, Instruction{Group: random.Int32N(groups), Row: row, Action: Add})
	}
	for i, step := range filling {
		old := filling[(i+events/2)%events]
		sliding = append(sliding, Instruction{old.Group, old.Row, Remove}, step, Instruction{Group: step.Group, Action: Emit})
	}
	for _, name := range []string{"COUNT", "SUM", "MAX", "STDDEV", "MEDIAN", "COUNT DISTINCT"} {
		for departure, program := range [][]Instruction{plan.NeverLeave: filling, plan.LeaveInOrder: sliding} {
			b.Run(fmt.Sprint(name, "/", []string{"filling", "sliding"}[departure]), func(b *testing.B) {
				name, distinct := strings.CutSuffix(name, " DISTINCT")
				s := newSubject(b, doubles(b, name, distinct), plan.Departure(departure))
				in, out := Input{Arg: &arg, Groups: groups}, column.Vector{Type: s.Type}
				s.run(filling[events/2:], in, &out)
				for b.Loop() {
					for part := range slices.Chunk(program, 3072) {
						out.Truncate(0)
						s.run(part, in, &out)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*events), "ns/event")
			})
		}
	}
}
