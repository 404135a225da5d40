package weir

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir/connectors/file"
	"github.com/weir-cql/weir/runtime/contract"
)

// survivor runs a script again and again on one frail disk. All its rows go to one file.
type survivor struct {
	*testing.T
	script Script
	folder string
	disk   *frailDisk
	runs   int
}

func newSurvivor(t *testing.T, script Script) *survivor {
	return &survivor{T: t, script: script, folder: t.TempDir(), disk: newFrailDisk()}
}

// run reports whether the job got to its end.
func (s *survivor) run() bool {
	destination, err := file.NewDestination(contract.Endpoint{Address: "out.jsonl", Folder: s.folder}, io.Discard)
	if err != nil {
		s.Fatal(err)
	}
	s.runs++
	state := &State{Folder: filepath.Join(s.folder, "state"), Disk: s.disk, Stepwise: true}
	_, err = Run(s.Context(), Options{Mode: Offline, State: state, Workers: 1 + 4*(s.runs%3)}, Printer{Destination: destination, Trace: true}, s.script)
	if err != nil && !strings.Contains(err.Error(), errPowerCut.Error()) {
		s.Fatalf("run %d: %v\n%s", s.runs, err, s.script.Text)
	}
	s.disk.restart(s.T)
	return err == nil
}

// finish cuts the power, at the points that arm sets, until a run gets to its end. It returns the output.
func (s *survivor) finish(arm func(*frailDisk)) string {
	for arm(s.disk); !s.run(); arm(s.disk) {
		if s.runs > 1000 {
			s.Fatalf("no end after %d runs\n%s", s.runs, s.script.Text)
		}
	}
	written, err := os.ReadFile(filepath.Join(s.folder, "out.jsonl"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		s.Fatal(err)
	}
	return string(written)
}

// survivesCrashes checks that the output is that of an unbroken run after a crash behind every step, and after crashes anywhere.
func survivesCrashes(t *testing.T, script Script, random *rand.Rand) (runs int) {
	want := newSurvivor(t, script).finish(func(*frailDisk) {})
	plain, _, _ := output(t, Options{Mode: Offline}, "jsonl", script)
	if !slices.Equal(slices.Sorted(strings.Lines(want)), slices.Sorted(strings.Lines(plain))) {
		t.Fatalf("%s\nwith state gives\n%.2000s\nand without\n%.2000s", script.Text, want, plain)
	}
	for name, arm := range map[string]func(*frailDisk){
		// A run's first checkpoint is the one that it starts from.
		"after every step": func(d *frailDisk) { d.checkpointsLeft = 2 },
		"anywhere":         func(d *frailDisk) { d.changesLeft = random.IntN(120) },
	} {
		s := newSurvivor(t, script)
		if got := s.finish(arm); got != want {
			t.Fatalf("%s\nwith crashes %s gives\n%.2000s\nand without\n%.2000s", script.Text, name, got, want)
		}
		if again := s.finish(func(*frailDisk) {}); again != want {
			t.Fatalf("%s\nadds rows when it is run again", script.Text)
		}
		runs += s.runs
	}
	return runs
}

func TestGoldenScriptsSurviveCrashes(t *testing.T) {
	for _, script := range goldenScripts(t) {
		t.Run(script.Name, func(t *testing.T) {
			t.Parallel()
			if _, err := NewSession(Options{Mode: Offline}).Compile(t.Context(), script); err != nil {
				t.Skip("the script tests an error")
			}
			survivesCrashes(t, script, rand.New(rand.NewPCG(1, 2)))
		})
	}
}

func TestRandomQueriesSurviveCrashes(t *testing.T) {
	for seed := range *seeds / 25 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			g := newGenerator(seed)
			query, _ := pick(g, (*generator).cql, (*generator).cql, (*generator).eql)(g)
			if runs := survivesCrashes(t, Script{Text: g.script(query)}, g.Rand); runs < 4 {
				t.Errorf("there were only %d runs", runs)
			}
		})
	}
}

// The files here have many pieces, and state that is large enough for a journal.
func TestLargeFilesSurviveCrashes(t *testing.T) {
	inOrder := slices.Insert(manyLines(120_000), 70_000, "not JSON")
	lastIsOldest := append(slices.Clone(inOrder[1:]), inOrder[0])
	const queries = `; SELECT ts % 50000 AS k, SUM(v) AS total FROM s [TUMBLE 100 SECONDS] GROUP BY 1 HAVING SUM(v) > 190;
		SELECT COUNT(DISTINCT ts) AS n FROM s [RANGE 90 SECONDS SLIDE 10 SECONDS];
		SELECT reason FROM errors`
	for name, script := range map[string]Script{
		"in order":       inFolder(t, inOrder, declareFile+queries),
		"out of order":   inFolder(t, lastIsOldest, declareFile+queries),
		"with lateness":  inFolder(t, lastIsOldest, declareFile+" LATENESS 1 SECOND"+queries),
		"without a time": inFolder(t, inOrder, "SELECT ts % 50000 AS k, SUM(v) AS total FROM 'in.jsonl' GROUP BY 1 HAVING SUM(v) > 290"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if runs := survivesCrashes(t, script, rand.New(rand.NewPCG(3, 4))); runs < 8 {
				t.Errorf("there were only %d runs", runs)
			}
		})
	}
}
