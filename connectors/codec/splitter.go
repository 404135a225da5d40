package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	// MaxRowSize is the most bytes that a record or a message may have.
	MaxRowSize = 16 << 20
	// refusedText is how much of a longer one its bad row keeps.
	refusedText = 1 << 10
	// headSize is how much of an input shows its layout.
	headSize = 64 << 10
)

var tooLong = fmt.Sprintf("the row is longer than the limit of %d MiB", MaxRowSize>>20)

// Input is a stream of UTF-8 text to be split.
type Input struct {
	io.Reader
	// Name is what positions and errors call it.
	Name string
	// Live input is passed on as it comes, and not when a chunk is full.
	Live bool
	// Declared names the columns, unless they are inferred.
	Declared []string
	// Earlier is the Header of an input that this one continues, perhaps without repeating it.
	Earlier []string
}

// Splitter cuts an input into chunks of whole records.
type Splitter struct {
	input    Input
	settings Settings
	layout   *layout
	// pending starts on line, at the start of a record.
	pending *buffer
	line    int
	offset  int64
	// stop, if set, ends the input early.
	stop *Position
	// cut and unclosed are as in a Position.
	cut, unclosed bool
	// err is what ended the input.
	err    error
	notice string
	// oldMac says that lines end with a CR alone.
	oldMac bool
	// last is the last byte that was not white space.
	last byte
}

// NewSplitter prepares to split an input, and reads nothing yet.
func NewSplitter(input Input, settings Settings) *Splitter {
	return &Splitter{input: input, settings: settings, pending: newBuffer(chunkSize), line: 1}
}

// Header returns the names of the cells of CSV input, once they are known.
func (s *Splitter) Header() []string {
	if s.layout == nil || s.layout.dialect == nil {
		return s.input.Earlier
	}
	return s.layout.dialect.names
}

// Next returns the next chunk, or io.EOF. A chunk with a CSV header may have no record.
func (s *Splitter) Next() (Chunk, error) {
	for {
		fresh := s.layout == nil
		if fresh {
			if err := s.findLayout(); err != nil {
				return Chunk{}, fmt.Errorf("%s: %w", s.input.Name, err)
			}
		}
		data := s.pending.bytes
		stopped := s.stop != nil && s.layout != nil && s.offset >= s.stop.Offset
		if s.layout != nil {
			if fresh && s.stop != nil {
				s.layout = s.stop.layout(s.settings)
			}
			size := s.layout.whole(data)
			if s.err == io.EOF && size < len(data) {
				size, s.cut = len(data), true
			}
			if s.stop != nil {
				size = int(min(int64(size), max(s.stop.Offset-s.offset, 0)))
			}
			if size > 0 || fresh && s.layout.dialect != nil {
				return s.take(size), nil
			}
		}
		switch {
		case stopped && (!s.stop.Unclosed || s.unclosed):
			return Chunk{}, io.EOF
		case s.err == io.EOF && s.layout != nil && s.layout.array && s.last != ']' && !s.unclosed:
			s.unclosed = true
			return s.refuse(nil, "the JSON array is not closed, so the input may be cut short"), nil
		case s.err == io.EOF:
			s.pending.release()
			s.pending = newBuffer(0)
			return Chunk{}, io.EOF
		case s.err != nil:
			return Chunk{}, fmt.Errorf("%s: %w", s.input.Name, s.err)
		case len(data) >= MaxRowSize:
			return s.skipLongRow()
		}
		s.fill()
	}
}

// fill reads more input.
func (s *Splitter) fill() {
	if len(s.pending.bytes) == s.pending.room() {
		grown := newBuffer(min(2*s.pending.room(), MaxRowSize))
		grown.bytes = append(grown.bytes, s.pending.bytes...)
		s.pending.release()
		s.pending = grown
	}
	b := s.pending
	for from := len(b.bytes); s.err == nil && len(b.bytes) < b.room() && (!s.input.Live || len(b.bytes) == from); {
		var n int
		free := b.bytes[len(b.bytes):b.room()]
		if n, s.err = s.input.Read(free); s.oldMac {
			replaceReturns(free[:n])
		}
		b.bytes = b.bytes[:len(b.bytes)+n]
	}
}

func replaceReturns(data []byte) {
	for i, c := range data {
		if c == '\r' {
			data[i] = '\n'
		}
	}
}

// drop forgets the first bytes that are pending.
func (s *Splitter) drop(size int) {
	b := s.pending
	s.offset += int64(size)
	s.line += bytes.Count(b.bytes[:size], []byte("\n"))
	b.bytes = b.bytes[:copy(b.bytes, b.bytes[size:])]
}

// take makes a chunk of the first bytes that are pending.
func (s *Splitter) take(size int) Chunk {
	c := Chunk{name: s.input.Name, line: s.line, layout: s.layout, notice: s.notice}
	data := s.pending.bytes
	if text := bytes.TrimSpace(data[:size]); len(text) > 0 {
		s.last = text[len(text)-1]
	}
	if size < chunkSize/8 && len(data) < chunkSize/2 {
		// A few live rows should not hold a whole buffer.
		c.buffer = newBuffer(size)
		c.data = append(c.buffer.bytes, data[:size]...)
		s.drop(size)
	} else {
		c.buffer, c.data = s.pending, data[:size]
		s.pending = newBuffer(max(chunkSize, len(data)-size))
		s.pending.bytes = append(s.pending.bytes, data[size:]...)
		s.offset += int64(size)
		s.line += bytes.Count(c.data, []byte("\n"))
	}
	c.data, s.notice = padded(c.data), ""
	return c
}

func (s *Splitter) refuse(text []byte, reason string) Chunk {
	return Chunk{name: s.input.Name, line: s.line, layout: s.layout, refusal: reason,
		data: bytes.Clone(text[:min(len(text), refusedText)])}
}

// skipLongRow passes over the line that the pending bytes start with.
func (s *Splitter) skipLongRow() (Chunk, error) {
	if s.layout == nil || s.layout.document {
		// There is no telling where the next record starts.
		return Chunk{}, fmt.Errorf("%s:%d: %s", s.input.Name, s.line, tooLong)
	}
	c := s.refuse(firstLine(s.pending.bytes), tooLong)
	if bytes.IndexByte(s.pending.bytes, '\n') >= 0 {
		c.refusal = "not valid CSV: a quote is not closed"
	}
	for {
		end, next := lineEnd(s.pending.bytes, 0, s.err != nil)
		if next >= 0 {
			s.cut = end == next
			s.drop(next)
			return c, nil
		}
		s.drop(end)
		s.fill()
	}
}

// findLayout sets the layout once enough of the input has come.
func (s *Splitter) findLayout() error {
	head, ended := s.pending.bytes, s.err != nil
	if bytes.IndexByte(head, '\n') < 0 && bytes.Count(head, []byte("\r")) > 1 {
		s.oldMac = true
		replaceReturns(head)
	}
	text := bytes.TrimSpace(head)
	if len(text) == 0 {
		return nil
	}
	if s.settings.Name == JSON || s.settings.Name == "" && (text[0] == '{' || text[0] == '[') {
		if ended || !s.input.Live || text[0] == '[' && len(text) > 1 || bytes.IndexByte(head[len(firstLine(head)):], '\n') >= 0 {
			s.layout = findJSONLayout(head[:min(len(head), headSize)])
		}
		return nil
	}
	if !ended {
		head = head[:bytes.LastIndexByte(head, '\n')+1]
		// One line cannot show whether it is a title, a header or data.
		if s.settings.header == nil && s.input.Earlier == nil && bytes.Count(head, []byte("\n")) < 2 {
			return nil
		}
	}
	if bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("PAR1\x15")) {
		return errors.New("this is a workbook, an archive or a Parquet file; export it as CSV or JSON")
	}
	h, err := findCSVHeading(head, s.settings, s.input.Declared, s.input.Earlier)
	if err != nil || h.layout == nil {
		return err
	}
	s.layout = h.layout
	s.drop(h.size)
	if len(h.notices) > 0 {
		s.notice = s.input.Name + ": " + strings.Join(h.notices, "; ")
	}
	return nil
}
