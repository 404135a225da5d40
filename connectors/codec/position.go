package codec

import (
	"io"

	"github.com/weir-cql/weir/connectors/saved"
)

// Position is where a Splitter stands between two chunks. It is stored in marks, and its zero is the start.
type Position struct {
	// Offset counts the bytes of UTF-8 text before the next record, which is on Line.
	Offset int64 `json:"offset"`
	Line   int   `json:"line"`
	// Ahead bytes had been read into a buffer of size Room, which decides where the next chunk ends.
	Ahead int `json:"ahead,omitempty"`
	Room  int `json:"room,omitempty"`
	// Last is the last byte that was not white space.
	Last byte `json:"last,omitempty"`
	// Cut says that the end of the input ended a record, and Unclosed that an open JSON array was reported.
	Cut      bool `json:"cut,omitempty"`
	Unclosed bool `json:"unclosed,omitempty"`

	// The rest is what the start of the input showed. JSON has no Delimiter.
	OldMac    bool        `json:"cr,omitempty"`
	Document  bool        `json:"document,omitempty"`
	Array     bool        `json:"array,omitempty"`
	Delimiter byte        `json:"delimiter,omitempty"`
	Spaced    bool        `json:"spaced,omitempty"`
	Numbers   numberStyle `json:"numbers,omitempty"`
	Header    []string    `json:"header,omitempty"`
}

func (p Position) layout(settings Settings) *layout {
	l := &layout{document: p.Document, array: p.Array}
	if p.Delimiter != 0 {
		l.dialect = &dialect{delimiter: p.Delimiter, spaced: p.Spaced, numbers: p.Numbers, null: settings.null, names: p.Header}
	}
	return l
}

// Position returns the place after the chunk that Next has just returned.
func (s *Splitter) Position() Position {
	p := Position{Offset: s.offset, Line: s.line, Ahead: len(s.pending.bytes), Room: s.pending.room(), Last: s.last,
		Cut: s.cut, Unclosed: s.unclosed, OldMac: s.oldMac, Document: s.layout.document, Array: s.layout.array}
	if d := s.layout.dialect; d != nil {
		p.Delimiter, p.Spaced, p.Numbers, p.Header = d.delimiter, d.spaced, d.numbers, d.names
	}
	return p
}

// Resume makes a new splitter, whose input starts at the position's Offset, go on as the one that stood there would.
func (s *Splitter) Resume(p Position) error {
	if p.Line == 0 {
		return nil
	}
	if p.Ahead < 0 || p.Ahead > p.Room || p.Room < chunkSize || p.Room > MaxRowSize {
		return saved.ErrDamaged
	}
	s.layout, s.offset, s.line, s.last = p.layout(s.settings), p.Offset, p.Line, p.Last
	s.cut, s.unclosed, s.oldMac = p.Cut, p.Unclosed, p.OldMac
	s.pending.release()
	s.pending = newBuffer(p.Room)
	s.pending.bytes = s.pending.bytes[:p.Ahead]
	_, err := io.ReadFull(s.input, s.pending.bytes)
	if s.oldMac {
		replaceReturns(s.pending.bytes)
	}
	return err
}

// StopAt makes a new splitter give just the records that another gave before a position.
func (s *Splitter) StopAt(p Position) { s.stop = &p }

// Convention is how a column's times are written, as far as its values have shown. It is stored in marks.
type Convention struct {
	// Unit is the nanoseconds in an epoch number. Order is 1 if the day comes first, and 2 if the month does.
	Unit  int64 `json:"unit,omitempty"`
	Order int64 `json:"order,omitempty"`
}

// Conventions returns what has been decided so far, by column.
func (d *Decoder) Conventions() map[string]Convention {
	all := map[string]Convention{}
	for _, f := range d.fields {
		if c := (Convention{f.epochUnit.value.Load(), f.dateOrder.value.Load()}); c != (Convention{}) {
			all[f.Name] = c
		}
	}
	return all
}

// Adopt takes over an earlier decoder's Conventions, before anything is decoded.
func (d *Decoder) Adopt(all map[string]Convention) {
	for name, c := range all {
		if index, ok := d.columnOf(name); ok {
			d.fields[index].epochUnit.value.Store(c.Unit)
			d.fields[index].dateOrder.value.Store(c.Order)
		}
	}
}
