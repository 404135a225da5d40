package codec

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/expr"
	"github.com/weir-cql/weir/runtime/sieve"
)

// screen is one goroutine's means of selecting. It reads only the properties of each record, before
// anything is decoded, so a record that is turned away cannot be a bad row or teach the decoder anything.
type screen struct {
	// rowWriter has no vectors. Its starts are the offsets of a chunk's records.
	rowWriter
	decoder *Decoder
	layout  *layout
	syntax  syntax
	// broken, if set, says why the selection does not compile, which makes every record a bad row.
	sieve  *sieve.Sieve
	broken error
	// slots has one for each of the sieve's names. Numbers is for other fields that are likely to be numbers.
	slots   []slot
	numbers slot
	message []byte

	verdicts []sieve.Verdict
	// faults says why records could not be judged.
	faults map[int]error
	taken  []int32
}

// ReadsProperties reports whether messages need their Properties.
func (d *Decoder) ReadsProperties() bool { return sieve.Needed(d.selection) }

// onlySelecting makes a decoder without columns, for its screens.
func onlySelecting(selector string) *Decoder {
	return &Decoder{selection: contract.Selection{Selector: selector}, FieldsAreProperties: true}
}

// SelectSample returns the values that the settings' selector takes, by properties or else fields, or all if it takes none.
func SelectSample(settings Settings, messages []Message) (values [][]byte) {
	s := onlySelecting(settings.selector).screen(messageLayout(settings, nil))
	s.judgeMessages(messages)
	takesSome := slices.Contains(s.verdicts, 0)
	for i := range messages {
		if s.verdicts[i] == 0 || !takesSome {
			values = append(values, messages[i].Value)
		}
	}
	return values
}

func (d *Decoder) screen(l *layout) *screen {
	s, _ := d.screens.Get().(*screen)
	if s == nil {
		s = &screen{decoder: d, faults: map[int]error{}, numbers: slot{action: checkFloat}}
		s.ignored.action = skipValue
		if s.sieve, s.broken = sieve.New(d.selection); s.broken != nil {
			s.sieve, _ = sieve.New(contract.Selection{})
		}
		for i := range s.sieve.Values {
			s.slots = append(s.slots, slot{property: &s.sieve.Values[i]})
		}
	}
	if s.layout != l {
		s.layout, s.syntax = l, l.newSyntax(&s.rowWriter, s)
	}
	clear(s.faults)
	return s
}

func (s *screen) known(key string) *slot {
	if at := slices.Index(s.sieve.Names, strings.TrimSpace(key)); at >= 0 {
		return &s.slots[at]
	}
	if at, ok := s.decoder.columnOf(key); ok && s.decoder.fields[at].Type.Kind != lang.Varchar && s.layout.dialect == nil {
		return &s.numbers
	}
	return &s.ignored
}

// putProperty gives a JSON value its own type, and leaves that of a CSV cell open.
func (w *rowWriter) putProperty(values *expr.Mixed, row int, t token) {
	switch t.kind {
	case literalToken:
		values.SetSpelt(row, t.text)
	case stringToken:
		values.Set(row, lang.Varchar, lang.Value{Text: w.arena.String(column.Bytes(t.text))})
	case nestedToken:
		w.scratch = appendCompact(w.scratch[:0], t.text)
		values.Set(row, lang.JSON, lang.Value{Text: w.arena.String(w.scratch)})
	case cellToken:
		spelling := strings.TrimSpace(t.text)
		if t.numbers == decimalComma || strings.IndexByte(t.text, ',') >= 0 {
			spelling, _ = t.numbers.plain(t.text)
		}
		values.SetLoose(row, w.arena.String(column.Bytes(t.text)), spelling)
	default:
		values.Set(row, lang.Null, lang.Value{})
	}
}

// forget takes back what the fast path stored of a record that it gave up.
func (s *screen) forget(row int) {
	for i := range s.slots {
		s.putProperty(s.slots[i].property, row, token{})
	}
}

// readSlowly stores a record's fields as the properties of a row.
func (s *screen) readSlowly(record []byte, row int) error {
	members, err := s.syntax.parse(record)
	s.putMembers(members, row)
	return err
}

func (s *screen) putMembers(members []member, row int) {
	for _, m := range members {
		if values := s.known(m.key).property; values != nil {
			s.putProperty(values, row, m.token)
		}
	}
}

// judge sets the verdicts. A record with a fault belongs to no group.
func (s *screen) judge(rows int) {
	s.verdicts = s.sieve.Judge(rows)
	for row := 0; s.broken != nil && row < rows; row++ {
		s.faults[row] = s.broken
	}
	for row := range s.faults {
		if s.verdicts[row] = sieve.Passed; s.sieve.Reports() {
			s.verdicts[row] = sieve.Unmatched
		}
	}
}

// fault says why a record that gives no row is a bad one, or is nil.
func (s *screen) fault(row int) error {
	if s.verdicts[row] == sieve.Passed {
		return nil
	}
	return cmp.Or(s.faults[row], sieve.ErrUnmatched)
}

func (s *screen) judgeChunk(data []byte) {
	s.row = 0
	s.sieve.Reset(s.room)
	for at := 0; at < len(data); {
		s.makeRoom()
		for i := range s.slots {
			s.slots[i].property.Extend(s.room)
		}
		if at = s.syntax.scan(data, at); s.row == s.room {
			continue
		}
		s.forget(s.row)
		start, end, next := s.layout.record(data, at, true)
		if at = next; start == end {
			continue
		}
		err := s.readSlowly(data[start:end], s.row)
		if errors.Is(err, errEmptyRow) {
			continue
		}
		if err != nil && s.sieve.Decisive > 0 {
			s.faults[s.row] = err
		}
		s.commit(start)
	}
	s.judge(s.row)
}

// addSelected is Decode for a request with a selection.
func (w *worker) addSelected(data []byte, position func(offset int) string, into *contract.Rows) {
	s := w.decoder.screen(w.layout)
	defer w.decoder.screens.Put(s)
	s.judgeChunk(data)
	w.resize(s.row)
	s.taken = s.taken[:0]
	for row, verdict := range s.verdicts {
		if verdict == sieve.Passed {
			continue
		}
		at := int(s.starts[row])
		// With room for one more row, the fast path stops after this record.
		if w.room = w.row + 1; verdict >= 0 && w.syntax.scan(data, at) > at {
			s.taken = append(s.taken, int32(row))
			continue
		}
		start, end, _ := w.layout.record(data, at, true)
		var err error
		if verdict >= 0 {
			err = w.addRecord(data[start:end], start)
		} else {
			err = s.fault(row)
		}
		if err != nil {
			into.Bad = append(into.Bad, contract.BadRow{Position: position(start), Reason: err.Error(), Raw: rawText(data[start:end]), Before: w.row})
		} else if w.row > len(s.taken) {
			s.taken = append(s.taken, int32(row))
		}
	}
	s.sieve.AddColumns(into.Batch, len(w.decoder.request.Columns), s.taken)
}

// selectedRecords is the chunk's records that the selector takes, whatever their group.
func (d *Decoder) selectedRecords(chunk Chunk) iter.Seq[[]member] {
	if d.selection.Selector == "" {
		return chunk.records()
	}
	return func(yield func([]member) bool) {
		s := onlySelecting(d.selection.Selector).screen(chunk.layout)
		for members := range chunk.records() {
			s.sieve.Reset(1)
			s.putMembers(members, 0)
			if s.sieve.Judge(1)[0] != sieve.Passed && !yield(members) {
				return
			}
		}
	}
}

func (s *screen) judgeMessages(messages []Message) {
	s.sieve.Reset(len(messages))
	s.resize(len(messages))
	var tombstones []int
	for i := range messages {
		m := &messages[i]
		setProperties(s.sieve, i, m.Properties)
		undecided := s.lacks(i, s.sieve.Decisive) && s.decoder.FieldsAreProperties
		switch {
		case m.Fault != nil:
			if undecided || len(m.Properties) == 0 {
				s.faults[i] = m.Fault
			}
		case m.Value == nil:
			if undecided {
				tombstones = append(tombstones, i)
			}
		case s.decoder.FieldsAreProperties && s.lacks(i, len(s.slots)):
			if err := s.readValue(m.Value, i); err != nil && undecided && !errors.Is(err, errEmptyRow) {
				s.faults[i] = err
			}
			setProperties(s.sieve, i, m.Properties)
		}
	}
	s.judge(len(messages))
	// A tombstone has no fields, and may be for a row that was taken.
	for _, i := range tombstones {
		s.verdicts[i] = 0
	}
}

// lacks reports whether a row has no value for one of the first few properties.
func (s *screen) lacks(row, first int) bool {
	for i := range first {
		if s.slots[i].property.IsNull(row) {
			return true
		}
	}
	return false
}

func (s *screen) readValue(value []byte, row int) error {
	if len(value) > MaxRowSize {
		return errors.New(tooLong)
	}
	if value = bytes.TrimSuffix(value, []byte("\n")); bytes.IndexByte(value, '\n') < 0 {
		s.message = padded(append(append(s.message[:0], value...), '\n'))
		if s.row, s.room = row, row+1; s.syntax.scan(s.message, 0) > 0 {
			return nil
		}
		s.forget(row)
	}
	return s.readSlowly(value, row)
}

func setProperties(s *sieve.Sieve, row int, properties []Property) {
	for i := range properties {
		p := &properties[i]
		if at := slices.Index(s.Names, p.Name); at >= 0 && p.Kind == lang.Null && !p.Value.Null {
			s.Values[at].SetLoose(row, p.Value.Text, p.Value.Text)
		} else if at >= 0 {
			s.Values[at].Set(row, p.Kind, p.Value)
		}
	}
}
