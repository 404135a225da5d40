package aggregate

import (
	"unsafe"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// tally is one aggregate's data for all groups. A sign is 1 to take in and -1 to take out.
type tally interface {
	grow(groups int)
	change(group int32, in *Input, row int32, sign int64)
	result(group int32) (lang.Value, error)
	clear(group int32)
	export(dst []byte, group int32) []byte
	merge(group int32, saved *reader, sign int64)
}

// sprinter is a tally with a tight loop for the commonest instructions. It carries out as many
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

// runner carries out programs on one tally.
type runner struct {
	tally      tally
	sprinter   sprinter
	prefetcher prefetcher
	// prefetched only keeps the compiler from dropping the loads.
	prefetched byte
	// These live here so that a call allocates nothing.
	in       Input
	kept     []Instruction
	saved    reader
	buffer   []byte
	arena    column.Arena
	failures []Failure
	// damaged is set for good by a state that cannot be read.
	damaged bool
}

func (r *runner) run(program []Instruction, in []Input, out []*column.Vector, failures []Failure) []Failure {
	if nulls := in[0].nulls(); len(nulls) > 0 {
		r.kept = column.Grow(r.kept[:0], len(program))[:len(program)]
		kept, n := r.kept, 0
		for _, step := range program {
			kept[n] = step
			n += present(nulls, step)
		}
		program = kept[:n]
	}
	return append(failures, r.runPresent(program, in[0], out[0])...)
}

func (in Input) nulls() []bool {
	if in.Arg == nil {
		return nil
	}
	return in.Arg.Nulls
}

// present is 0 if an instruction adds or removes a NULL, and otherwise 1. It is a number so that its callers need not branch.
func present(nulls []bool, step Instruction) int {
	if step.Action <= Remove && int(step.Row) < len(nulls) {
		return bit(!nulls[step.Row])
	}
	return 1
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

// runPresent carries out a program that neither adds nor removes a NULL.
func (r *runner) runPresent(program []Instruction, in Input, out *column.Vector) []Failure {
	r.tally.grow(in.Groups)
	if r.prefetcher != nil && in.Groups > cachedGroups {
		r.prefetched = r.prefetcher.prefetch(program)
	}
	r.in, r.failures = in, r.failures[:0]
	for i := 0; i < len(program); i++ {
		if r.sprinter != nil && !r.damaged {
			if i += r.sprinter.sprint(program[i:], in.Arg, out); i == len(program) {
				break
			}
		}
		switch step := program[i]; step.Action {
		case Add:
			r.tally.change(step.Group, &r.in, step.Row, 1)
		case Remove:
			r.tally.change(step.Group, &r.in, step.Row, -1)
		case Emit:
			r.emit(step.Group, out)
		case Clear:
			r.tally.clear(step.Group)
		case Export:
			r.give(r.tally.export(r.buffer[:0], step.Group), out)
		case Merge, Unmerge:
			r.merge(step, in.Arg, r.tally.merge)
		}
	}
	return r.failures
}

// give appends an exported state, which was written to the buffer.
func (r *runner) give(exported []byte, out *column.Vector) {
	r.buffer = exported
	out.Append(lang.Value{Text: r.arena.String(exported)})
}

func (r *runner) emit(group int32, out *column.Vector) {
	value, err := null, errDamaged
	if !r.damaged {
		value, err = r.tally.result(group)
	}
	if err != nil {
		value, r.failures = null, append(r.failures, Failure{Row: out.Len(), Reason: err.Error()})
	}
	out.Append(value)
}

func (r *runner) merge(step Instruction, states *column.Vector, into func(group int32, saved *reader, sign int64)) {
	sign := int64(1)
	if step.Action == Unmerge {
		sign = -1
	}
	if !states.IsNull(int(step.Row)) {
		r.saved = reader{rest: states.Texts[step.Row]}
		into(step.Group, &r.saved, sign)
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
