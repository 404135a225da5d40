package aggregate

import (
	"math/rand/v2"
	"testing"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// There are more calls than one set takes, and enough values for a table to outgrow the spare ones and shrink again.
func TestCallsThatShareASetEachCountTheirOwnValues(t *testing.T) {
	const sharers, rows, groups = mostSharers + 3, 12_000, 2
	number := lang.BigInt.Type()
	for _, departure := range []plan.Departure{plan.NeverLeave, plan.LeaveInOrder} {
		random := rand.New(rand.NewPCG(8, 9))
		calls, args := make([]plan.Aggregation, sharers), make([]Input, sharers)
		var adds []Instruction
		for call := range calls {
			calls[call] = plan.Aggregation{Function: "COUNT", Arg: plan.ColumnAt(call, number), Distinct: true, Set: 1, Type: number}
			args[call] = Input{Arg: &column.Vector{Type: number}, Groups: groups}
		}
		for row := range int32(rows) {
			adds = append(adds, Instruction{Group: random.Int32N(groups), Row: row})
			value := random.Int64N(4000)
			for call, in := range args {
				in.Arg.Append(lang.Value{Int: value, Null: random.IntN(call+1) > 0})
			}
		}
		var bank *Bank
		run := func(program []Instruction, in []Input, of lang.Type) (out []*column.Vector) {
			for range calls {
				out = append(out, &column.Vector{Type: of})
			}
			bank.Run(program, in, out)
			return out
		}
		both := func(action Action) []Instruction { return []Instruction{{0, 0, action}, {1, 1, action}} }
		reload := func() {
			states := make([]Input, sharers)
			for call, saved := range run(both(Export), args, lang.Varchar.Type()) {
				states[call] = Input{Arg: saved, Groups: groups}
			}
			bank, _ = NewBank(calls, departure)
			run(both(Merge), states, number)
		}
		check := func(held []Instruction) {
			t.Helper()
			for call, got := range run(both(Emit), args, number) {
				want := [groups]map[int64]bool{{}, {}}
				for _, step := range held {
					if v := args[call].Arg.Value(int(step.Row)); !v.Null {
						want[step.Group][v.Int] = true
					}
				}
				if int(got.Ints[0]) != len(want[0]) || int(got.Ints[1]) != len(want[1]) {
					t.Fatalf("over %d rows, call %d counts %v, want %d and %d", len(held), call, got.Ints, len(want[0]), len(want[1]))
				}
			}
		}
		bank, _ = NewBank(calls, departure)
		if len(bank.teams) != 2 {
			t.Fatalf("the calls have %d sets", len(bank.teams))
		}
		run(adds[:rows/2], args, number)
		reload()
		run(adds[rows/2:], args, number)
		check(adds)
		if departure != plan.NeverLeave {
			for _, step := range adds[:rows-50] {
				run([]Instruction{{step.Group, step.Row, Remove}}, args, number)
			}
			check(adds[rows-50:])
		}
		run(append(both(Clear), adds[:100]...), args, number)
		check(adds[:100])
	}
}
