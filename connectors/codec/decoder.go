package codec

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
	"github.com/weir-cql/weir/runtime/sieve"
)

// maxNewFields bounds the notices about fields that inference did not see.
const maxNewFields = 20

// Decoder turns chunks or messages into the batches that a request asks for. Any number of
// goroutines may use it at once.
type Decoder struct {
	// FromStart, if set before decoding, gives the input from its start. The decoder reads it as far
	// as it must to learn a column's time unit or the order of its day and month. Without it, the
	// first value to be decoded decides.
	FromStart iter.Seq[Chunk]
	// FieldsAreProperties, if set before decoding, lets a message's top-level field stand in for a missing property.
	FieldsAreProperties bool

	request  contract.Request
	settings Settings
	// fields leaves out the columns that come from a message and not from its value.
	fields []*field
	nameIndex
	workers       sync.Pool
	messageLayout *layout
	// selection is the part of the request's that changes anything, and screens apply it.
	selection contract.Selection
	screens   sync.Pool

	mutex     sync.Mutex
	newFields map[string]bool

	metKnownKey, metUnknownKey atomic.Bool
}

// NewDecoder prepares to decode the chunks of a Splitter.
func NewDecoder(settings Settings, request contract.Request) *Decoder {
	return newDecoder(settings, request, request.Columns)
}

func newDecoder(settings Settings, request contract.Request, columns []lang.Column) *Decoder {
	d := &Decoder{request: request, settings: settings, nameIndex: newNameIndex(request.Inferred), newFields: map[string]bool{}}
	if d.selection = request.Selection; len(request.Properties) > 0 && !request.Used[len(request.Used)-1] {
		d.selection.Properties = nil
	}
	for i, c := range columns {
		d.fields = append(d.fields, &field{Column: c, decoder: d, rules: &d.settings.times, timed: i == request.TimeColumn})
		d.add(c.Name, i)
	}
	return d
}

func (d *Decoder) notify(message string) {
	if d.request.Notify != nil {
		d.request.Notify(message)
	}
}

// meet finds the column for a key of the input.
func (d *Decoder) meet(key string) (index int, ok bool) {
	met := &d.metUnknownKey
	if index, ok = d.columnOf(key); ok {
		met = &d.metKnownKey
	}
	if !met.Load() {
		met.Store(true)
	}
	return index, ok
}

// OnlyUnknownKeys reports whether the input so far has had keys, and none was a column's.
func (d *Decoder) OnlyUnknownKeys() bool { return d.metUnknownKey.Load() && !d.metKnownKey.Load() }

// isNews reports whether a key without a column has yet to be reported, and marks it if asked.
func (d *Decoder) isNews(key string, mark bool) bool {
	if !d.request.Inferred {
		return false
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	news := len(d.newFields) < maxNewFields && !d.newFields[fold(key)]
	if news && mark {
		d.newFields[strings.Clone(fold(key))] = true
	}
	return news
}

// worker is one goroutine's means of decoding.
type worker struct {
	rowWriter
	decoder *Decoder
	slots   []slot
	// winners has, for each slot, the member of the current record that gives its value.
	winners []*member
	// spareTime holds the values of a time column that no query reads.
	spareTime column.Vector
	layout    *layout
	syntax    syntax
	// lastRows is the size of the last batch, and so a guess at the next.
	lastRows int
	message  []byte
}

// start returns a worker that writes to an empty batch.
func (d *Decoder) start(l *layout, batch *column.Batch, starts []int32) *worker {
	w, _ := d.workers.Get().(*worker)
	if w == nil {
		w = d.newWorker()
	}
	if w.layout != l {
		w.layout, w.syntax = l, l.newSyntax(&w.rowWriter, w)
	}
	for i := range w.slots {
		if d.request.Used[i] {
			w.slots[i].vector = &batch.Columns[i]
		}
	}
	w.row, w.time, w.steps, w.starts = 0, 0, batch.Steps, starts
	w.resize(w.lastRows + w.lastRows/16)
	return w
}

func (d *Decoder) newWorker() *worker {
	w := &worker{decoder: d, slots: make([]slot, len(d.fields)), winners: make([]*member, len(d.fields))}
	w.ignored.action = skipValue
	for i, f := range d.fields {
		s := &w.slots[i]
		s.field, s.action = f, checkAction(f.Type.Kind)
		switch {
		case f.timed:
			w.spareTime.Type = f.Type
			s.action, s.vector, w.kept = convertValue, &w.spareTime, append(w.kept, s)
		case d.request.Used[i]:
			s.action, w.kept = keepAction(f.Type.Kind), append(w.kept, s)
		}
	}
	return w
}

// finish hands the rows over to the batch, and returns their offsets.
func (w *worker) finish(batch *column.Batch) []int32 {
	w.undo()
	w.resize(w.row)
	starts := w.starts
	batch.Steps, w.lastRows, w.steps, w.starts = w.steps, w.row, nil, nil
	w.decoder.workers.Put(w)
	return starts
}

func (w *worker) known(key string) *slot {
	if index, ok := w.decoder.meet(key); ok {
		return &w.slots[index]
	}
	if w.decoder.isNews(key, false) {
		return nil
	}
	return &w.ignored
}

// Decode adds a chunk's rows to an empty Rows, whose Origin works until the chunk is released.
func (d *Decoder) Decode(chunk Chunk, into *contract.Rows) { d.decode(chunk, into, true) }

func (d *Decoder) decode(chunk Chunk, into *contract.Rows, fast bool) {
	if chunk.notice != "" {
		d.notify(chunk.notice)
	}
	position, data := chunk.positions(), chunk.data
	if chunk.refusal != "" {
		into.Bad = append(into.Bad, contract.BadRow{Position: position(0), Reason: chunk.refusal, Raw: string(data)})
		return
	}
	w := d.start(chunk.layout, into.Batch, chunk.buffer.starts)
	at := 0
	if sieve.Needed(d.selection) {
		w.addSelected(data, position, into)
		at = len(data)
	}
	for at < len(data) {
		if w.makeRoom(); fast {
			if at = w.syntax.scan(data, at); w.row == w.room {
				continue
			}
		}
		start, end, next := chunk.layout.record(data, at, true)
		if start < end {
			if err := w.addRecord(data[start:end], start); err != nil {
				into.Bad = append(into.Bad, contract.BadRow{Position: position(start), Reason: err.Error(),
					Raw: rawText(data[start:end]), Before: w.row})
			}
		}
		at = next
	}
	starts := w.finish(into.Batch)
	chunk.buffer.starts = starts
	into.Origin = func(row int) (string, string) {
		start, end, _ := chunk.layout.record(data, int(starts[row]), true)
		return position(start), rawText(data[start:end])
	}
}

func rawText(record []byte) string { return strings.TrimSuffix(string(record), "\r") }

// addRecord is the slow path.
func (w *worker) addRecord(record []byte, start int) error {
	members, err := w.syntax.parse(record)
	if errors.Is(err, errEmptyRow) {
		return nil
	}
	if err == nil {
		err = w.putMembers(members)
	}
	if err == nil && !w.complete() {
		err = fmt.Errorf("column %q: %w", w.decoder.fields[w.decoder.request.TimeColumn].Name, errNoTime)
	}
	if err == nil {
		w.commit(start)
	}
	w.undo()
	return err
}

// putMembers stores a record's values. Of several for one column the last counts, but a key in the
// column's own case beats any other.
func (w *worker) putMembers(members []member) error {
	d := w.decoder
	w.undo()
	w.begin()
	clear(w.winners)
	for i, m := range members {
		index, ok := d.meet(m.key)
		if !ok {
			if d.isNews(m.key, true) {
				d.notify(fmt.Sprintf("field %s was not in the sample and is left out; declare the columns to read it",
					scalar.Quote(m.key)))
			}
		} else if name, rival := d.fields[index].Name, w.winners[index]; rival == nil || rival.key != name || m.key == name {
			w.winners[index] = &members[i]
		}
	}
	for index, m := range w.winners {
		if m == nil {
			continue
		}
		w.claim(&w.slots[index])
		if err := w.put(&w.slots[index], m.token); err != nil {
			return fmt.Errorf("column %q: %w%s", d.fields[index].Name, err, d.advice(d.fields[index], m.token, err))
		}
	}
	return nil
}

// advice names the remedy for a value that did not convert, if there is one.
func (d *Decoder) advice(f *field, t token, err error) string {
	isTime := f.timed || f.Type.Kind == lang.Timestamp
	switch {
	case errors.Is(err, errNoTime) || strings.Contains(err.Error(), "; set "):
		return ""
	case isTime && errors.Is(err, scalar.ErrRange) && f.rules.isEpoch(t.timeText()):
		return "; set time_unit if it is in another unit"
	case isTime && !errors.Is(err, scalar.ErrRange) && slices.ContainsFunc([]byte(t.text), isDigit):
		return "; set time_format if it is written in another way"
	case d.request.Inferred && !isTime:
		return "; the type was inferred from a sample, so declare the columns to change it"
	}
	return ""
}
