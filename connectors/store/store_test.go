package store

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/contract"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func opened(t *testing.T, folder string, proofs ...[]byte) *Store {
	t.Helper()
	s, err := Open(folder, checkpoint.RealDisk{})
	check(t, err)
	check(t, s.Recover(proofs))
	return s
}

func waiting(t *testing.T, c *Cursor) (numbers []uint64) {
	t.Helper()
	for from := uint64(0); ; {
		blocks, err := c.Waiting(From(from))
		if check(t, err); blocks == nil {
			return numbers
		}
		for _, b := range blocks {
			numbers, from = slices.AppendSeq(numbers, b.Wanted.All()), b.End
		}
	}
}

func contents(t *testing.T, folder string) (files map[string]string, size int) {
	entries, err := os.ReadDir(folder)
	check(t, err)
	files = map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		check(t, err)
		files[entry.Name()], size = string(data), size+len(data)
	}
	return files, size
}

func TestCursorsAgreeWithASet(t *testing.T) {
	random, folder := rand.New(rand.NewPCG(1, 1)), t.TempDir()
	s, want := opened(t, folder), map[string]map[uint64]bool{"a": {}, "b": {}}
	s.Log("l").Lasting("a", "")
	s.Log("l").Lasting("b", "")
	for step := range 300 {
		l, name := s.Log("l"), []string{"a", "b"}[random.IntN(2)]
		switch n := random.IntN(20); {
		case n < 8:
			receipt, err := l.Append(make([]byte, random.IntN(40_000)), 1+random.IntN(150))
			check(t, err)
			for number := range (Spans{receipt.Span}).All() {
				want["a"][number], want["b"][number] = true, true
			}
		case n < 19:
			first := random.Uint64N(l.End() + 1)
			spans := Spans{{first, first + random.Uint64N(900)}, {first / 2, first/2 + 3}}
			check(t, s.Settle([][]byte{l.Cursor(name).Mark(spans)}))
			for number := range spans.All() {
				delete(want[name], number)
			}
		default:
			check(t, s.Close())
			s = opened(t, folder)
		}
		c := s.Log("l").Cursor(name)
		if got := waiting(t, c); !slices.Equal(got, slices.Sorted(maps.Keys(want[name]))) || int(c.Count()) != len(got) {
			t.Fatalf("step %d: %s lists %d and counts %d, not %d", step, name, len(got), c.Count(), len(want[name]))
		}
	}
	s.Log("l").Cursor("a").Drop()
	s.Log("l").Cursor("b").Done(Spans{From(0)})
	check(t, s.Close())
	if files, size := contents(t, folder); len(files) != 2 || size > 2*ledgerSlack {
		t.Errorf("%d files with %d bytes are left", len(files), size)
	}
}

func filled(t *testing.T) string {
	folder := filepath.Join(t.TempDir(), "store")
	s := opened(t, folder)
	s.Log("l").Lasting("a", "")
	_, err := s.Log("l").Append([]byte("a block of messages"), 2)
	check(t, errors.Join(err, s.Close()))
	return folder
}

func TestDamageIsNamedAndChangesNothing(t *testing.T) {
	folder := filled(t)
	whole, _ := contents(t, folder)
	for _, name := range []string{ledgerFile, segmentPrefix + "1"} {
		path := filepath.Join(folder, name)
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s is not private: %v", name, err)
		}
		for i := range 2*len(whole[name]) + 1 {
			switch data := []byte(whole[name]); {
			case i < len(data):
				data[i] ^= 0x40
				check(t, os.WriteFile(path, data, 0o600))
			case i < 2*len(data):
				check(t, os.WriteFile(path, data[:i-len(data)], 0o600))
			default:
				check(t, os.Remove(path))
			}
			before, _ := contents(t, folder)
			s, err := Open(folder, checkpoint.RealDisk{})
			if err == nil {
				_, err = s.Log("l").Cursor("a").Waiting(From(0))
				check(t, s.Close())
			}
			isVersion := name == ledgerFile && i >= len(magic) && i < len(magic)+4
			if after, _ := contents(t, folder); errors.Is(err, ErrNewer) != isVersion || errors.Is(err, ErrDamaged) == isVersion ||
				!strings.Contains(err.Error(), path) || !maps.Equal(before, after) {
				t.Fatalf("%s, case %d: %v", name, i, err)
			}
		}
		check(t, os.WriteFile(path, []byte(whole[name]), 0o600))
	}
}

func TestATornEndIsNoDamage(t *testing.T) {
	folder := filled(t)
	files, _ := contents(t, folder)
	check(t, os.WriteFile(filepath.Join(folder, ledgerFile), []byte(files[ledgerFile]+"half of a frame"), 0o600))
	for round := range 2 {
		s := opened(t, folder)
		if got := waiting(t, s.Log("l").Cursor("a")); len(got) != 2+round {
			t.Errorf("%v are waiting", got)
		}
		_, err := s.Log("l").Append([]byte("more"), 1)
		check(t, errors.Join(err, s.Close()))
	}
}

func TestOneProcessAtATime(t *testing.T) {
	folder := t.TempDir()
	s := opened(t, folder)
	if _, err := Open(folder, checkpoint.RealDisk{}); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Error(err)
	}
	check(t, errors.Join(s.Close(), s.Close()))
}

func TestMemoryHasALimitAndIsGivenBack(t *testing.T) {
	s := InMemory()
	s.memoryLimit = 250_000
	l, block := s.Log("l"), bytes.Repeat([]byte("x"), 100_000)
	c := l.Passing("")
	for i, want := range []error{nil, nil, ErrFull, nil} {
		if _, err := l.Append(block, 1); !errors.Is(err, want) {
			t.Fatalf("block %d: %v", i, err)
		} else if err != nil {
			c.Done(Spans{{0, 1}})
		}
	}
}

func TestResumeCompletesACommitAndRefusesAnotherStore(t *testing.T) {
	s := opened(t, t.TempDir())
	l := s.Log("l")
	c := l.Lasting("a", "")
	w, err := l.Resume("k", contract.Recovery{})
	check(t, errors.Join(err, w.Stage([]byte("kept"), 2)))
	kept := w.Prepare(nil)
	check(t, w.Stage([]byte("later"), 5))
	check(t, w.Prepare(nil).Flush(t.Context()))
	for range 2 {
		_, err = l.Resume("k", contract.Recovery{Saved: kept.State})
		if check(t, err); c.Count() != 2 || len(s.stages) != 0 {
			t.Errorf("%d messages and %d stages", c.Count(), len(s.stages))
		}
	}
	if _, err = InMemory().Log("l").Resume("k", contract.Recovery{Saved: kept.State}); err == nil {
		t.Error("another store takes the state")
	}
	check(t, s.Close())
}
