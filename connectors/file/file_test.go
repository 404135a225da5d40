package file

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func appendTo(t *testing.T, folder, name, text string) {
	file, err := os.OpenFile(filepath.Join(folder, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	_, err = file.WriteString(text)
	must(t, errors.Join(err, file.Close()))
}

func endpoint(folder, address string, pairs ...string) contract.Endpoint {
	e := contract.Endpoint{Folder: folder, Address: address, Options: map[string]string{}}
	for pair := range slices.Chunk(pairs, 2) {
		e.Options[pair[0]] = pair[1]
	}
	return e
}

// session reads a source, with inferred columns unless it is given some.
type session struct {
	t       *testing.T
	traits  contract.Traits
	request contract.Request
	reader  contract.Reader
	notices chan string
}

func open(t *testing.T, e contract.Endpoint, stdin *os.File, columns ...lang.Column) *session {
	t.Helper()
	source, err := NewSource(e, stdin)
	must(t, err)
	s := &session{t: t, traits: source.Traits(), notices: make(chan string, 100)}
	if s.request.Inferred = columns == nil; s.request.Inferred {
		columns, err = source.Infer(t.Context())
		must(t, err)
		if surveyor, ok := source.(contract.Surveyor); ok {
			for _, notice := range surveyor.Notices() {
				s.notices <- notice
			}
			if done, total := surveyor.Measure(); done != total || total == 0 {
				t.Errorf("the survey has read %d bytes of %d", done, total)
			}
		}
	}
	s.request.Columns, s.request.Used, s.request.TimeColumn = columns, slices.Repeat([]bool{true}, len(columns)), contract.NoColumn
	s.request.Notify = func(message string) { s.notices <- message }
	s.reader, err = source.Open(t.Context(), s.request)
	must(t, err)
	t.Cleanup(func() { must(t, s.reader.Close()) })
	return s
}

// read returns rows as JSON and bad rows by position, up to the end or until it has enough.
func (s *session) read(enough func(lines []string, last contract.Piece) bool) (lines []string, err error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), 20*time.Second)
	defer cancel()
	encoder := codec.NewRowEncoder(codec.Format{}, contract.Shape{Columns: s.request.Columns})
	for {
		piece, err := s.reader.Next(ctx)
		if err != nil {
			return lines, err
		}
		rows := contract.Rows{Batch: column.NewBatch(s.request.Types())}
		if piece.Decode != nil {
			piece.Decode(&rows)
		}
		for row := range rows.Batch.Len() {
			lines = append(lines, string(encoder.AppendRow(nil, rows.Batch, row)))
		}
		for _, bad := range rows.Bad {
			lines = append(lines, bad.Position)
		}
		if piece.Release != nil {
			piece.Release()
		}
		if enough != nil && enough(lines, piece) {
			return lines, nil
		}
	}
}

func (s *session) expectAll(want ...string) {
	s.t.Helper()
	if got, err := s.read(nil); err != io.EOF || !slices.Equal(got, want) {
		s.t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

// expect reads until the source has given as many rows and has caught up.
func (s *session) expect(want ...string) {
	s.t.Helper()
	got, err := s.read(func(lines []string, last contract.Piece) bool { return len(lines) >= len(want) && last.CaughtUp })
	if err != nil || !slices.Equal(got, want) {
		s.t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

var idColumn = lang.Column{Name: "id", Type: lang.BigInt.Type()}

func TestEncodings(t *testing.T) {
	const text = "name;n\r\ncafé;1\r\n"
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		encoded, err := unicode.UTF16(order, mark).NewEncoder().String(text)
		must(t, err)
		return encoded
	}
	for _, c := range [][2]string{{text, "utf-8"}, {"\ufeff" + text, "windows-1252"}, {"name;n\ncaf\xe9;1\n", "latin1"},
		{utf16(unicode.LittleEndian, unicode.UseBOM), "utf-8"}, {utf16(unicode.BigEndian, unicode.UseBOM), "utf-8"},
		{utf16(unicode.LittleEndian, unicode.IgnoreBOM), "utf-16le"}} {
		folder := t.TempDir()
		appendTo(t, folder, "export.txt", c[0])
		open(t, endpoint(folder, "export.txt", "encoding", c[1]), nil).expectAll(`{"name":"café","n":1}`)
	}
	folder := t.TempDir()
	appendTo(t, folder, "a.csv", "\ufeffname\ncaf\xe9\n")
	open(t, endpoint(folder, "a.csv"), nil).expectAll("a.csv:2")
}

func TestGlobReadsInNameOrder(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "odd [name]")
	must(t, os.Mkdir(folder, 0o700))
	appendTo(t, folder, "b.csv", "tip;ID\n0,5;2\nbad")
	appendTo(t, folder, "a.csv", "id\n1\n")
	appendTo(t, folder, "c.csv", "")
	s := open(t, endpoint(folder, "*.csv"), nil)
	if s.traits != (contract.Traits{Finite: true, Repeatable: true, Resumable: true}) {
		t.Errorf("got %+v", s.traits)
	}
	s.expectAll(`{"id":1,"tip":null}`, `{"id":2,"tip":0.5}`, "b.csv:3")
}

func TestInferenceHoldsForTheLastRow(t *testing.T) {
	folder := t.TempDir()
	appendTo(t, folder, "a.jsonl", strings.Repeat("{\"n\":1,\"code\":2}\n", 60_000)+`{"n":1.5,"code":"x","tip":true}`)
	s := open(t, endpoint(folder, "a.jsonl"), nil)
	lines, err := s.read(nil)
	if err != io.EOF || len(lines) != 60_001 || lines[0] != `{"n":1,"code":"2","tip":null}` || lines[60_000] != `{"n":1.5,"code":"x","tip":true}` {
		t.Fatal(len(lines), lines[0], err)
	}
	if len(s.notices) != 2 || !strings.Contains(<-s.notices, `"x" at a.jsonl:60001`) ||
		!strings.Contains(<-s.notices, `"tip" first shows up at a.jsonl:60001`) {
		t.Error("the late text and the late field were not reported")
	}
}

func openIDs(t *testing.T, e contract.Endpoint) contract.Sink {
	destination, err := NewDestination(e, nil)
	must(t, err)
	sink, err := destination.Open(t.Context(), []contract.Shape{{Columns: []lang.Column{idColumn}}}, nil)
	must(t, err)
	return sink
}

func sendIDs(t *testing.T, sink contract.Sink, ids ...int64) error {
	batch := &column.Batch{Columns: []column.Vector{{Type: idColumn.Type, Ints: ids}}, Steps: make([]column.Step, len(ids))}
	return sink.Encode([]contract.Part{{Batch: batch}})(t.Context())
}

func writeIDs(t *testing.T, e contract.Endpoint, ids ...int64) {
	sink := openIDs(t, e)
	must(t, sendIDs(t, sink, ids...))
	must(t, sink.Close(t.Context()))
}

func TestDestinationsReadBack(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"a.jsonl", "a.csv", "new/a.tsv", "a.jsonl.gz", "a.csv.zst", "a"} {
		writeIDs(t, endpoint(folder, name), 9)
		writeIDs(t, endpoint(folder, name, "overwrite", "true"), 1, 2)
		writeIDs(t, endpoint(folder, name, "append", "true"), 3)
		open(t, endpoint(folder, name), nil).expectAll(`{"id":1}`, `{"id":2}`, `{"id":3}`)
	}
	must(t, os.Truncate(filepath.Join(folder, "a.jsonl.gz"), 25))
	if _, err := open(t, endpoint(folder, "a.jsonl.gz"), nil, idColumn).read(nil); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a cut archive gave %v", err)
	}
}

func TestFaults(t *testing.T) {
	folder := t.TempDir()
	for address, want := range map[string]string{"a.csv": "a.csv: no such file", "*.csv": "no file matches", ".": "is a folder"} {
		source, err := NewSource(endpoint(folder, address), nil)
		must(t, err)
		if _, err := source.Infer(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", address, err)
		}
	}
	for name, value := range map[string]string{"encoding": "klingon", "folow": "true", "delimiter": ";", "time_zone": "Mars",
		"time_unit": "years", "time_format": "HH:MI", "start": "latest"} {
		_, err := NewSource(endpoint(folder, "a.jsonl", name, value), nil)
		if fault, ok := errors.AsType[*option.Error](err); !ok || fault.Name != name {
			t.Errorf("%s = %s gave %v", name, value, err)
		}
	}
}

func TestRedirectedInputIsFinite(t *testing.T) {
	folder := t.TempDir()
	appendTo(t, folder, "in", "id\n1\n")
	stdin, err := os.Open(filepath.Join(folder, "in"))
	must(t, err)
	s := open(t, endpoint("", "-"), stdin)
	s.expectAll(`{"id":1}`)
	if must(t, stdin.Close()); !s.traits.Finite {
		t.Error("it is live")
	}
}

func TestPipeIsLive(t *testing.T) {
	stdin, writer, err := os.Pipe()
	must(t, err)
	write := func(text string) {
		_, err := writer.WriteString(text)
		must(t, err)
	}
	write("{\"id\":1}\n{\"id\"")
	s := open(t, endpoint("", "-"), stdin)
	s.expect(`{"id":1}`)
	write(":2,\"tip\":1}\n{\"id\":3}")
	s.expect(`{"id":2}`)
	must(t, writer.Close())
	s.expectAll(`{"id":3}`)
	if must(t, stdin.Close()); s.traits.Finite || len(s.notices) != 1 {
		t.Errorf("got %+v and %d notices", s.traits, len(s.notices))
	}
}

func TestFollow(t *testing.T) {
	for _, address := range []string{"a.csv", "a.csv*"} {
		t.Run(address, func(t *testing.T) {
			t.Parallel()
			folder := t.TempDir()
			path := filepath.Join(folder, "a.csv")
			appendTo(t, folder, "a.csv", "id\n1\n2")
			s := open(t, endpoint(folder, address, "follow", "true"), nil)
			s.expect(`{"id":1}`)
			appendTo(t, folder, "a.csv", "2\n")
			s.expect(`{"id":22}`)

			must(t, os.Rename(path, path+".1"))
			appendTo(t, folder, "a.csv.1", "3\n")
			appendTo(t, folder, "a.csv", "id\n4\n")
			s.expect(`{"id":3}`, `{"id":4}`)

			// The file is longer than before by the time that it is next read.
			must(t, os.WriteFile(path, []byte("id\n5\nx\n"), 0o600))
			s.expect(`{"id":5}`, "a.csv:3")

			// The writer goes on without a new header.
			must(t, os.WriteFile(path, []byte("6\n"), 0o600))
			s.expect(`{"id":6}`)
		})
	}
}

func TestFollowFromTheEndAndNewFiles(t *testing.T) {
	folder := t.TempDir()
	appendTo(t, folder, "a.jsonl", "{\"id\":1}\n{\"id\":")
	s := open(t, endpoint(folder, "*.jsonl", "follow", "true", "start", "latest"), nil, idColumn)
	appendTo(t, folder, "a.jsonl", "2}\nx\n")
	s.expect(`{"id":2}`, "a.jsonl:3")
	appendTo(t, folder, "b.jsonl", "{\"id\":3}\n")
	s.expect(`{"id":3}`)
}

func TestAnOptionForCSVMakesAFileCSV(t *testing.T) {
	for address, want := range map[string]string{"out": "out", "out.jsonl": "", "-": ""} {
		if got := CSVPath(contract.Endpoint{Address: address, Options: map[string]string{"delimiter": ";"}}); got != want {
			t.Errorf("%s is the CSV file %q, want %q", address, got, want)
		}
	}
}

func TestTwoProcessesAppendToOneFile(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"a.csv", "a.csv.gz", "a.csv.zst"} {
		e := endpoint(folder, name, "append", "true")
		first, second, silent := openIDs(t, e), openIDs(t, e), openIDs(t, e)
		for id, sink := range []contract.Sink{first, second, first, second} {
			must(t, sendIDs(t, sink, int64(id)))
		}
		must(t, errors.Join(first.Close(t.Context()), second.Close(t.Context()), silent.Close(t.Context())))
		open(t, endpoint(folder, name), nil).expectAll(`{"id":0}`, `{"id":1}`, `{"id":2}`, `{"id":3}`)
	}
	first, second := openIDs(t, endpoint(folder, "b.csv.gz")), openIDs(t, endpoint(folder, "b.csv.gz"))
	must(t, sendIDs(t, first, 1))
	if err := errors.Join(sendIDs(t, second, 2), second.Close(t.Context())); err == nil || !strings.Contains(err.Error(), "append = true") {
		t.Errorf("a second writer of one compressed stream gets %v", err)
	}
	must(t, first.Close(t.Context()))
	open(t, endpoint(folder, "b.csv.gz"), nil).expectAll(`{"id":1}`)
}
