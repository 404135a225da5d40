package aggregate

import (
	"fmt"
	"unsafe"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// New makes the accumulator for an aggregate whose rows leave in a given way.
func New(a plan.Aggregation, departure plan.Departure) (Accumulator, error) {
	var s state
	switch {
	case a.Arg == nil && a.Function == "COUNT":
		s = new(count)
	case a.Arg == nil:
		return nil, fmt.Errorf("the aggregate %s needs an argument", a.Function)
	case a.Function == "LISTAGG" && a.Order != nil:
		s = newSortedJoin(a)
	case column.LayoutOf(a.Arg.Type) == column.TextLayout:
		s = newState(a, departure, textDomain(a.Arg.Type))
	default:
		s = newState(a, departure, numberDomain(a.Arg.Type))
	}
	if s == nil {
		return nil, fmt.Errorf("no aggregate %s of %s", a.Function, a.Arg.Type)
	}
	r := &runner{state: s}
	r.sprinter, _ = s.(sprinter)
	r.prefetcher, _ = s.(prefetcher)
	return r, nil
}

func newState[T int64 | string](a plan.Aggregation, departure plan.Departure, d domain[T]) state {
	switch a.Function {
	case "MIN", "BOOL_AND":
		return newExtreme(d, -1, departure)
	case "MAX", "BOOL_OR":
		return newExtreme(d, 1, departure)
	}
	if a.Distinct {
		a.Distinct = false
		if departure != plan.NeverLeave {
			departure = plan.LeaveAnyhow // A value leaves with its last copy.
		}
		if inner := newState(a, departure, d); inner != nil {
			return newDistinct(d, a.Arg.Type, inner, departure != plan.NeverLeave)
		}
		return nil
	}
	switch a.Function {
	case "COUNT":
		return new(count)
	case "SUM", "AVG":
		return newSum(a)
	case "VARIANCE", "VAR_POP", "STDDEV", "STDDEV_POP":
		return newSpread(a)
	case "AVEDEV":
		return newMeanDeviation()
	case "MEDIAN", "PERCENTILE_CONT", "PERCENTILE_DISC":
		return newPercentile(a, d)
	case "FIRST", "LAST":
		return newEnd(d, a.Function == "LAST", departure)
	case "LISTAGG":
		return newJoin(a, departure)
	}
	return nil
}

// state is one aggregate's data for all groups. A sign is 1 to take in and -1 to take out.
type state interface {
	grow(groups int)
	change(group int32, in *Input, row int32, sign int64)
	result(group int32) (lang.Value, error)
	clear(group int32)
	export(dst []byte, group int32) []byte
	merge(group int32, saved *reader, sign int64)
}

// sprinter is a state with a tight loop for the commonest instructions. It carries out as many
// as it can from the start of a program whose arguments are not NULL, and says how many.
type sprinter interface {
	sprint(program []Instruction, arg, out *column.Vector) int
}

// prefetcher loads a program's groups into the processor's cache. Those loads overlap, where the
// program's own would wait in turn, since it branches on what they give.
type prefetcher interface {
	prefetch(program []Instruction) byte
}

// cachedGroups is about how many groups stay in that cache anyway.
const cachedGroups = 1 << 14

var null = lang.Value{Null: true}

type runner struct {
	state      state
	sprinter   sprinter
	prefetcher prefetcher
	// prefetched only keeps the compiler from dropping the loads.
	prefetched byte
	// These live here so that a call allocates nothing.
	in       Input
	saved    reader
	buffer   []byte
	arena    column.Arena
	failures []Failure
	// damaged is set for good by a state that cannot be read.
	damaged bool
}

func (r *runner) Run(program []Instruction, in Input, out *column.Vector) []Failure {
	r.state.grow(in.Groups)
	if r.prefetcher != nil && in.Groups > cachedGroups {
		r.prefetched = r.prefetcher.prefetch(program)
	}
	r.in, r.failures = in, r.failures[:0]
	nullable := in.Arg != nil && (len(in.Arg.Nulls) > 0 || in.Arg.Type.Kind == lang.Null)
	sprints := r.sprinter != nil && !nullable && !r.damaged
	for i := 0; i < len(program); i++ {
		if sprints {
			if i += r.sprinter.sprint(program[i:], in.Arg, out); i == len(program) {
				break
			}
		}
		switch step := program[i]; step.Action {
		case Add:
			if !nullable || !in.Arg.IsNull(int(step.Row)) {
				r.state.change(step.Group, &r.in, step.Row, 1)
			}
		case Remove:
			if !nullable || !in.Arg.IsNull(int(step.Row)) {
				r.state.change(step.Group, &r.in, step.Row, -1)
			}
		case Emit:
			r.emit(step.Group, out)
		case Clear:
			r.state.clear(step.Group)
		case Export:
			r.buffer = r.state.export(r.buffer[:0], step.Group)
			out.Append(lang.Value{Text: r.arena.String(r.buffer)})
		case Merge, Unmerge:
			r.merge(step)
			sprints = sprints && !r.damaged
		}
	}
	return r.failures
}

func (r *runner) emit(group int32, out *column.Vector) {
	value, err := null, errDamaged
	if !r.damaged {
		value, err = r.state.result(group)
	}
	if err != nil {
		value, r.failures = null, append(r.failures, Failure{Row: out.Len(), Reason: err.Error()})
	}
	out.Append(value)
}

func (r *runner) merge(step Instruction) {
	sign := int64(1)
	if step.Action == Unmerge {
		sign = -1
	}
	if !r.in.Arg.IsNull(int(step.Row)) {
		r.saved = reader{rest: r.in.Arg.Texts[step.Row]}
		r.state.merge(step.Group, &r.saved, sign)
		r.damaged = r.damaged || r.saved.failed || r.saved.rest != ""
	}
}

// groups is a slice with an element for each group, whose zero value is the empty group.
type groups[T any] []T

func (g *groups[T]) grow(count int) {
	if missing := count - len(*g); missing > 0 {
		*g = column.Extend(*g, missing)
	}
}

func (g *groups[T]) prefetch(program []Instruction) (seen byte) {
	for _, step := range program {
		seen += *(*byte)(unsafe.Pointer(&(*g)[step.Group]))
	}
	return seen
}

func (g *groups[T]) clear(group int32) {
	var empty T
	(*g)[group] = empty
}
