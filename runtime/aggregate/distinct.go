package aggregate

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// mostSharers is how many calls a bit each fits for.
const mostSharers = 32

// distinct runs DISTINCT calls whose arguments are equal wherever they are not NULL, as with one
// value under several FILTERs. It looks a row up once for them all, and shows each call only the
// first copy of a value to come and the last to go.
//
// Where rows never leave, an entry's note has a bit for each call that has seen the value.
// Otherwise the note numbers a run of counts, one for each call.
type distinct[T comparable] struct {
	domain[T]
	tables[T]
	sets    groups[set[T]]
	sharers []*runner
	leaves  bool
	counts  []int64
	free    []uint32
	// seed differs between sets, since values that come in the order of their hashes, as saved ones do, would pile up.
	seed uint64

	// masks has, for each instruction, a bit for each call that it concerns.
	masks      []uint32
	shown      []Instruction
	pending    [probeAhead]entry[T]
	prefetched uint32
	// loaded holds one value of a saved state, and counted the rest of one whose values are being counted.
	loaded  Input
	counted reader
}

// probeAhead is how many rows' places are loaded into the processor's cache together.
const probeAhead = 128

func newDistinct[T comparable](d domain[T], t lang.Type, sharers []*runner, leaves bool) *distinct[T] {
	return &distinct[T]{domain: d, sharers: sharers, leaves: leaves, seed: rand.Uint64(), loaded: Input{Arg: &column.Vector{Type: t}}}
}

func (d *distinct[T]) run(program []Instruction, in []Input, out []*column.Vector, failures []Failure) []Failure {
	d.sets.grow(in[0].Groups)
	for len(program) > 0 {
		plain := slices.IndexFunc(program, func(step Instruction) bool { return step.Action >= Export })
		if plain == 0 {
			d.transfer(program[0], in, out)
			program = program[1:]
			continue
		} else if plain < 0 {
			plain = len(program)
		}
		d.sift(program[:plain], in)
		for call, sharer := range d.sharers {
			failures = append(failures, sharer.runPresent(d.shownTo(call, program[:plain]), in[call], out[call])...)
		}
		program = program[plain:]
	}
	return failures
}

// sift carries a program out on the sets, and leaves in masks which calls must carry out each instruction.
func (d *distinct[T]) sift(program []Instruction, in []Input) {
	d.masks = column.Extend(d.masks[:0], len(program))
	for call := range d.sharers {
		nulls, masks := in[call].nulls(), d.masks
		for i, step := range program {
			masks[i] |= uint32(present(nulls, step)) << (call & 31)
		}
	}
	for from := 0; from < len(program); from += probeAhead {
		steps := program[from:min(from+probeAhead, len(program))]
		masks := d.masks[from:][:len(steps)]
		d.prepare(steps, masks, in)
		for i, step := range steps {
			switch {
			case step.Action == Clear:
				d.clear(step.Group)
			case step.Action == Emit || masks[i] == 0:
			case step.Action == Add:
				masks[i] = d.adjust(step.Group, d.pending[i], masks[i], 1)
			default:
				masks[i] = d.adjust(step.Group, d.pending[i], masks[i], -1)
			}
		}
	}
}

// prepare reads and hashes some instructions' values, and then touches their places, so that those loads overlap.
func (d *distinct[T]) prepare(steps []Instruction, masks []uint32, in []Input) {
	for i, step := range steps {
		if step.Action <= Remove && masks[i] != 0 {
			d.pending[i] = d.entryOf(d.read(&in[bits.TrailingZeros32(masks[i])], step.Row))
		}
	}
	var seen uint32
	for i, step := range steps {
		if s := &d.sets[step.Group]; len(s.table) > 0 && step.Action <= Remove {
			seen += s.table[s.home(d.pending[i].hash)].note
		}
	}
	d.prefetched = seen
}

func (d *distinct[T]) entryOf(value T) entry[T] {
	high, low := bits.Mul64(d.hash(value)^d.seed, 0xD6E8FEB86659FD93)
	return entry[T]{value: value, hash: uint32((high ^ low) * 0x9E3779B97F4A7C15 >> 32)}
}

func (d *distinct[T]) shownTo(call int, program []Instruction) []Instruction {
	d.shown = column.Grow(d.shown[:0], len(program))[:len(program)]
	shown, kept := d.shown, 0
	for i, mask := range d.masks {
		shown[kept] = program[i]
		kept += int(mask >> (call & 31) & 1)
	}
	return shown[:kept]
}

// adjust adds or removes copies of a value for some calls, and returns those for which it has come or gone.
func (d *distinct[T]) adjust(group int32, wanted entry[T], calls uint32, copies int64) (changed uint32) {
	s := &d.sets[group]
	d.fit(s, copies < 0)
	at := s.probe(wanted.value, wanted.hash)
	e := &s.table[at]
	if e.note == 0 {
		if copies <= 0 {
			return 0
		}
		e.value, e.hash, s.size = d.own(wanted.value), wanted.hash, s.size+1
	}
	if !d.leaves {
		changed, e.note = calls&^e.note, e.note|calls
		return changed
	}
	if e.note == 0 {
		e.note = d.newCounts()
	}
	counts, held := d.countsOf(e), false
	for call, before := range counts {
		if calls>>call&1 == 1 {
			if counts[call] = max(before+copies, 0); (before == 0) != (counts[call] == 0) {
				changed |= 1 << call
			}
		}
		held = held || counts[call] > 0
	}
	if !held {
		d.free = append(d.free, e.note)
		s.remove(at)
	}
	return changed
}

func (d *distinct[T]) newCounts() (note uint32) {
	if last := len(d.free) - 1; last >= 0 {
		note, d.free = d.free[last], d.free[:last]
		return note
	}
	d.counts = column.Extend(d.counts, len(d.sharers))
	return uint32(len(d.counts) / len(d.sharers))
}

func (d *distinct[T]) countsOf(e *entry[T]) []int64 {
	return d.counts[int(e.note-1)*len(d.sharers):][:len(d.sharers)]
}

func (d *distinct[T]) clear(group int32) {
	table := d.sets[group].table
	for i := 0; d.leaves && i < len(table); i++ {
		if e := &table[i]; e.note != 0 {
			clear(d.countsOf(e))
			d.free = append(d.free, e.note)
		}
	}
	d.release(table)
	d.sets.clear(group)
}

// transfer exports or merges a group. Each call has a state of its own: its values, with their numbers of copies.
func (d *distinct[T]) transfer(step Instruction, in []Input, out []*column.Vector) {
	for call, sharer := range d.sharers {
		if step.Action == Export {
			sharer.give(d.export(sharer.buffer[:0], step.Group, call), out[call])
			continue
		}
		sharer.tally.grow(in[call].Groups)
		sharer.merge(step, in[call].Arg, func(group int32, saved *reader, sign int64) {
			d.reserve(&d.sets[group], d.valuesIn(*saved))
			for saved.more() {
				if value, copies := d.load(saved), saved.int(); !saved.failed && d.adjust(group, d.entryOf(value), 1<<call, sign*copies) != 0 {
					d.loaded.Arg.Resize(0)
					d.loaded.Arg.Append(d.value(value))
					sharer.tally.change(group, &d.loaded, 0, sign)
				}
			}
		})
	}
}

func (d *distinct[T]) valuesIn(saved reader) (values int) {
	for d.counted = saved; d.counted.more(); values++ {
		d.load(&d.counted)
		d.counted.int()
	}
	return values
}

func (d *distinct[T]) export(dst []byte, group int32, call int) []byte {
	table := d.sets[group].table
	for i := range table {
		e := &table[i]
		copies := int64(e.note >> call & 1)
		if d.leaves && e.note != 0 {
			copies = d.countsOf(e)[call]
		}
		if copies > 0 {
			dst = appendInt(d.save(dst, e.value), copies)
		}
	}
	return dst
}
