package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got the error %v, want one with %q", err, part)
	}
}

var timedColumns = []lang.Column{idColumn, {Name: "at", Type: lang.Timestamp.Type()}}

func tryResume(t *testing.T, e contract.Endpoint, stdin *os.File, recovery contract.Recovery, columns ...lang.Column) (*session, error) {
	source, err := NewSource(e, stdin)
	must(t, err)
	s := &session{t: t, request: contract.Request{Columns: columns, Used: slices.Repeat([]bool{true}, len(columns)),
		TimeColumn: contract.NoColumn, Recovery: &recovery}}
	if s.reader, err = source.Open(t.Context(), s.request); err == nil {
		t.Cleanup(func() { must(t, s.reader.Close()) })
	}
	return s, err
}

func resume(t *testing.T, e contract.Endpoint, mark []byte, columns ...lang.Column) *session {
	t.Helper()
	s, err := tryResume(t, e, nil, contract.Recovery{Saved: mark}, columns...)
	must(t, err)
	return s
}

// pieces reads to the end, and returns each piece's lines and mark.
func (s *session) pieces() (texts []string, marks [][]byte) {
	before := 0
	_, err := s.read(func(lines []string, last contract.Piece) bool {
		texts, marks, before = append(texts, strings.Join(lines[before:], "")), append(marks, last.Mark()), len(lines)
		return false
	})
	if err != io.EOF {
		s.t.Fatal(err)
	}
	return texts, marks
}

// stop expects some rows of a live source, closes it and returns its mark.
func (s *session) stop(want ...string) (mark []byte) {
	s.t.Helper()
	quiet := 0
	got, err := s.read(func(lines []string, last contract.Piece) bool {
		if mark = last.Mark(); len(lines) >= len(want) && last.CaughtUp {
			quiet++
		}
		return quiet > last.Partitions
	})
	if must(s.t, errors.Join(err, s.reader.Close())); !slices.Equal(got, want) {
		s.t.Fatalf("got %q, want %q", got, want)
	}
	return mark
}

// manyRows fills a few chunks, with a bad row now and then. Only its first date shows that the month comes first.
func manyRows(format, bad string) string {
	var text strings.Builder
	for i := range 4000 {
		date := "03/04/2026"
		if i == 0 {
			date = "03/25/2026"
		}
		if fmt.Fprintf(&text, format, i, date, strings.Repeat("é", 60+i%40)); i%700 == 1 {
			text.WriteString(bad)
		}
	}
	return text.String()
}

func TestEveryMarkResumesAndRepeats(t *testing.T) {
	lines, csv := manyRows("{\"id\":%d,\"at\":%q,\"pad\":%q}\n", "oops\n"), "Title\nid;at;pad\n"+manyRows("%d;%s;\"a\n%s\"\n", "x;y;z\n")
	array := "[\n" + manyRows("{\"id\":%d,\n\"at\":%q,\"pad\":%q},\n", "{\"id\":\"x\"},\n") + "{\"id\":0}"
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err := zipper.Write([]byte(csv))
	must(t, errors.Join(err, zipper.Close()))
	packer, err := zstd.NewWriter(nil)
	must(t, err)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(csv)
	must(t, err)
	for name, files := range map[string][]string{"lines": {lines + `{"id":1}`}, "csv": {csv}, "array": {array + "]"}, "open array": {array},
		"gzip": {zipped.String()}, "zstd": {string(packer.EncodeAll([]byte(lines), nil))}, "utf-16": {wide}, "bom": {"\ufeff" + csv},
		"cr": {strings.ReplaceAll(csv, "\n", "\r")}, "glob": {lines, "", "at,id\n", csv}, "stdin": {lines},
		"long row": {"{\"id\":1,\"pad\":\"" + strings.Repeat("x", 600_000) + "\"}\n" + lines}} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			for i, text := range files {
				appendTo(t, folder, fmt.Sprint("in%\xff", i), text)
			}
			read := func(recovery contract.Recovery) ([]string, [][]byte) {
				e := endpoint(folder, "in*")
				stdin, err := os.Open(filepath.Join(folder, "in%\xff0"))
				must(t, err)
				defer func() { must(t, stdin.Close()) }()
				if name == "stdin" {
					e.Address = "-"
				}
				s, err := tryResume(t, e, stdin, recovery, timedColumns...)
				must(t, err)
				return s.pieces()
			}
			whole, marks := read(contract.Recovery{})
			if len(marks) < 3 || !strings.Contains(strings.Join(whole, ""), `{"id":3999,"at":"2026-03-04T00:00:00Z"}`) {
				t.Fatalf("the unbroken read has %d pieces, or lacks its last row", len(marks))
			}
			for i, mark := range marks {
				rest, later := read(contract.Recovery{Saved: mark})
				if !slices.Equal(rest, whole[i+1:]) {
					t.Fatalf("the pieces after %s differ", mark)
				}
				if len(later) > 0 {
					if rest, _ := read(contract.Recovery{Saved: later[0]}); !slices.Equal(rest, whole[i+2:]) {
						t.Fatalf("the pieces after a second restart, at %s, differ", later[0])
					}
				}
				if again, _ := read(contract.Recovery{Saved: mark, Again: true}); strings.Join(again, "") != strings.Join(whole[:i+1], "") {
					t.Fatalf("the rows up to %s differ", mark)
				}
			}
		})
	}
}

func TestChangedSourcesAreReported(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"b.csv", "id\n7\n", "b.csv: the file has changed since the checkpoint: its first 5 bytes"},
		{"b.csv", "id\n1\n3\n", "read to its end at 5 bytes, and now has 7"},
		{"c.csv", "id\n", "had at least 4 bytes and now has 3"},
		{"c.csv", "id\n22\n", "read to its end at 4 bytes"},
		{"a.csv", "id\n0\n", "a.csv is new since the checkpoint"},
		{"b.csv", "", "b.csv: the file has changed since the checkpoint: it is no longer there"},
	} {
		folder := t.TempDir()
		appendTo(t, folder, "b.csv", "id\n1\n")
		appendTo(t, folder, "c.csv", "id\n2")
		_, marks := resume(t, endpoint(folder, "*.csv"), nil, idColumn).pieces()
		if must(t, os.RemoveAll(filepath.Join(folder, c.name))); c.text != "" {
			appendTo(t, folder, c.name, c.text)
		}
		for _, again := range []bool{false, true} {
			_, err := tryResume(t, endpoint(folder, "*.csv"), nil, contract.Recovery{Saved: marks[len(marks)-1], Again: again}, idColumn)
			wantError(t, err, c.want)
		}
	}
}

func TestStoredMarkOpensACopyThatHasGrown(t *testing.T) {
	const mark = `{"version":1,"kind":"files","state":{"files":[{"name":"a.csv","size":5,"crc32c":3698096490}],` +
		`"position":{"offset":5,"line":3,"room":262144,"last":49,"delimiter":44,"header":["id"]}}}` + "\n"
	folder, other := t.TempDir(), t.TempDir()
	appendTo(t, folder, "a.csv", "id\n1\n")
	if _, marks := resume(t, endpoint(folder, "a.csv"), nil, idColumn).pieces(); string(marks[0]) != mark {
		t.Fatalf("the form has changed: %s", marks[0])
	}
	appendTo(t, other, "a.csv", "id\n1\n2\nx\n")
	resume(t, endpoint(other, "a.csv"), []byte(mark), idColumn).expectAll(`{"id":2}`, "a.csv:4")
	s, err := tryResume(t, endpoint(other, "a.csv"), nil, contract.Recovery{Saved: []byte(mark), Again: true}, idColumn)
	must(t, err)
	s.expectAll(`{"id":1}`)
	for bad, want := range map[string]string{mark[:40]: "damaged", strings.Replace(mark, "1", "2", 1): "newer weir"} {
		_, err := tryResume(t, endpoint(other, "a.csv"), nil, contract.Recovery{Saved: []byte(bad)}, idColumn)
		wantError(t, err, want)
	}
}

func TestFollowResumesThroughRotations(t *testing.T) {
	for _, address := range []string{"a.csv", "a.csv*"} {
		t.Run(address, func(t *testing.T) {
			t.Parallel()
			folder := t.TempDir()
			path, e, clock := filepath.Join(folder, "a.csv"), endpoint(folder, address, "follow", "true"), time.Now().Add(-time.Hour)
			rotate := func(text string) {
				clock = clock.Add(time.Second)
				must(t, os.Chtimes(path, clock, clock))
				for n := 5; n > 0; n-- {
					if err := os.Rename(fmt.Sprint(path, ".", n), fmt.Sprint(path, ".", n+1)); !errors.Is(err, fs.ErrNotExist) {
						must(t, err)
					}
				}
				must(t, os.Rename(path, path+".1"))
				appendTo(t, folder, "a.csv", text)
			}
			appendTo(t, folder, "a.csv", "id\n1\n2")
			mark := resume(t, e, nil, idColumn).stop(`{"id":1}`)
			appendTo(t, folder, "a.csv", "2\nx\n")
			mark = resume(t, e, mark, idColumn).stop(`{"id":22}`, "a.csv:4")

			appendTo(t, folder, "a.csv", "3\n")
			rotate("id\n4\n")
			rotate("5\n")
			s := resume(t, e, mark, idColumn)
			s.expect(`{"id":3}`, `{"id":4}`, `{"id":5}`)
			mark = s.stop()

			// A new file that starts as the old one did is still a new file.
			rotate("5\n6\n")
			mark = resume(t, e, mark, idColumn).stop(`{"id":5}`, `{"id":6}`)
			mark = resume(t, e, mark, idColumn).stop()

			must(t, os.WriteFile(path, []byte("7\n8\n9\n"), 0o600))
			_, err := tryResume(t, e, nil, contract.Recovery{Saved: mark}, idColumn)
			wantError(t, err, "a.csv: the file has changed since the checkpoint")

			// With the copy that copytruncate leaves, nothing is missing.
			appendTo(t, folder, "a.csv-copy", "5\n6\n66\n")
			resume(t, e, mark, idColumn).stop(`{"id":66}`, `{"id":7}`, `{"id":8}`, `{"id":9}`)
		})
	}
}

func TestFollowKeepsItsStartAndItsDecisions(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	e := endpoint(folder, "*.csv", "follow", "true", "start", "latest")
	appendTo(t, folder, "a.csv", "id,at\n1,\n")
	mark := resume(t, e, nil, timedColumns...).stop()
	appendTo(t, folder, "a.csv", "2,25/03/2026\n3,1774432801\n")
	s := resume(t, e, mark, timedColumns...)
	s.expect(`{"id":2,"at":"2026-03-25T00:00:00Z"}`, `{"id":3,"at":"2026-03-25T10:00:01Z"}`)
	must(t, os.Remove(filepath.Join(folder, "a.csv")))
	mark = s.stop()
	appendTo(t, folder, "b.csv", "id,at\n4,01/02/2026\n5,60\n")
	resume(t, e, mark, timedColumns...).stop(`{"id":4,"at":"2026-02-01T00:00:00Z"}`, `{"id":5,"at":"1970-01-01T00:01:00Z"}`)
}

// testDisk counts syncs, and has room for some bytes in each file.
type testDisk struct {
	checkpoint.RealDisk
	room    int64
	syncs   int
	folders []string
}

type testFile struct {
	contract.File
	disk *testDisk
}

func (d *testDisk) OpenFile(path string, flag int, mode fs.FileMode) (contract.File, error) {
	file, err := d.RealDisk.OpenFile(path, flag, mode)
	return testFile{file, d}, err
}

func (d *testDisk) SyncFolder(path string) error {
	d.folders = append(d.folders, path)
	return nil
}

func (f testFile) Sync() error {
	f.disk.syncs++
	return nil
}

func (f testFile) WriteAt(p []byte, at int64) (int, error) {
	n, err := f.File.WriteAt(p[:min(int64(len(p)), f.disk.room-at)], at)
	if n < len(p) {
		err = syscall.ENOSPC
	}
	return n, err
}

type job struct {
	t    *testing.T
	sink contract.Committer
	disk *testDisk
}

func tryJob(t *testing.T, e contract.Endpoint, state []byte) (j job, err error) {
	destination, err := NewDestination(e, nil)
	must(t, err)
	j = job{t: t, disk: &testDisk{room: 1 << 20}}
	j.sink, err = destination.(contract.Resumable).Resume(t.Context(), []contract.Shape{{Columns: []lang.Column{idColumn}}}, nil, "out",
		contract.Recovery{Saved: state, Disk: j.disk})
	if err == nil {
		t.Cleanup(func() { _ = j.sink.Close(context.Background()) })
	}
	return j, err
}

func startJob(t *testing.T, e contract.Endpoint, state []byte) job {
	t.Helper()
	j, err := tryJob(t, e, state)
	must(t, err)
	return j
}

func (j job) send(ids ...int64) error {
	batch := &column.Batch{Columns: []column.Vector{{Type: idColumn.Type, Ints: ids}}, Steps: make([]column.Step, len(ids))}
	return j.sink.Encode([]contract.Part{{Batch: batch}})(j.t.Context())
}

func (j job) checkpoint() []byte {
	j.t.Helper()
	pending, err := j.sink.Prepare(j.t.Context())
	must(j.t, err)
	must(j.t, pending.Flush(j.t.Context()))
	return pending.State
}

func wantText(t *testing.T, folder, name, want string) {
	t.Helper()
	raw, err := os.ReadFile(filepath.Join(folder, name))
	must(t, err)
	got, err := io.ReadAll(&textReader{origin: &origin{}, raw: bytes.NewReader(raw)})
	if string(got) != want || err != nil || len(raw) == 0 {
		t.Fatalf("%s has %q, %v; want %q", name, got, err, want)
	}
}

func TestDestinationHoldsEachRowOnce(t *testing.T) {
	for _, name := range []string{"new/a.csv", "new/a.csv.gz", "new/a.csv.zst"} {
		folder := t.TempDir()
		e := endpoint(folder, name)
		// A job that is never closed has crashed. The first does so before its first checkpoint is safe.
		j := startJob(t, e, nil)
		if j.checkpoint(); !slices.Equal(j.disk.folders, []string{filepath.Join(folder, "new"), folder}) {
			t.Errorf("synced %q", j.disk.folders)
		}
		j = startJob(t, e, nil)
		state := j.checkpoint()
		must(t, j.send(1, 2))
		j = startJob(t, e, state)
		j.checkpoint()
		must(t, j.send(1))
		state = j.checkpoint()
		if j.checkpoint(); j.disk.syncs != 2 {
			t.Errorf("%d syncs for two checkpoints with news and one without", j.disk.syncs)
		}
		must(t, j.send(2, 3))
		j.checkpoint()
		j = startJob(t, e, state)
		must(t, j.send(2))
		state = j.checkpoint()
		must(t, errors.Join(j.send(3), j.sink.Close(t.Context())))
		wantText(t, folder, name, "id\n1\n2\n")
		startJob(t, e, state).checkpoint()
		wantText(t, folder, name, "id\n1\n2\n")
	}
	for name, want := range map[string]string{"a.csv": "id\n", "a.jsonl.gz": "", "a.jsonl.zst": ""} {
		folder := t.TempDir()
		j := startJob(t, endpoint(folder, name), nil)
		j.checkpoint()
		j.checkpoint()
		wantText(t, folder, name, want)
	}
}

func TestExistingDestinations(t *testing.T) {
	for choice, want := range map[string]string{"append": "id\n0\n1\n", "overwrite": "id\n1\n"} {
		folder := t.TempDir()
		appendTo(t, folder, "a.csv", "id\n0\n")
		destination, err := NewDestination(endpoint(folder, "a.csv"), nil)
		must(t, err)
		_, err = destination.Open(t.Context(), nil, nil)
		wantError(t, err, choice+" = true")
		_, err = tryJob(t, endpoint(folder, "a.csv"), startJob(t, endpoint(folder, "other.csv"), nil).checkpoint())
		wantError(t, err, choice+" = true")
		wantText(t, folder, "a.csv", "id\n0\n")

		e := endpoint(folder, "a.csv", choice, "true")
		j := startJob(t, e, nil)
		state := j.checkpoint()
		must(t, j.send(1))
		j = startJob(t, e, state)
		must(t, j.send(1))
		startJob(t, e, j.checkpoint())
		wantText(t, folder, "a.csv", want)
	}
	for _, address := range []string{"-", os.DevNull, "/dev/stdout"} {
		destination, err := NewDestination(endpoint("", address), nil)
		if _, resumable := destination.(contract.Resumable); resumable || err != nil {
			t.Errorf("%s is resumable, or gave %v", address, err)
		}
	}
}

func TestDestinationFaults(t *testing.T) {
	folder := t.TempDir()
	e, path := endpoint(folder, "a.csv"), filepath.Join(folder, "a.csv")
	j := startJob(t, e, nil)
	j.checkpoint()
	must(t, j.send(1))
	state := j.checkpoint()
	j.disk.room = 7
	wantError(t, j.send(2000), "a.csv: no space left on device: the disk is full")
	_, err := j.sink.Prepare(t.Context())
	wantError(t, err, "the disk is full")
	must(t, j.sink.Close(t.Context()))
	wantText(t, folder, "a.csv", "id\n1\n")

	j = startJob(t, e, state)
	appendTo(t, folder, "a.csv", "9\n")
	wantError(t, j.send(2), "another program has made that 7")
	must(t, j.sink.Close(t.Context()))
	wantText(t, folder, "a.csv", "id\n1\n9\n")

	j = startJob(t, e, state)
	must(t, os.Remove(path))
	pending, err := j.sink.Prepare(t.Context())
	must(t, err)
	wantError(t, pending.Flush(t.Context()), "removed or renamed")
	_, err = tryJob(t, e, state)
	wantError(t, err, "no longer there")
	for text, want := range map[string]string{"id\n": "truncated", "id\n2\n3\n": "rewritten"} {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		_, err = tryJob(t, e, state)
		wantError(t, err, want)
		wantText(t, folder, "a.csv", text)
	}
}
