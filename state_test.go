package weir

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/column"
)

// app is a folder with an input file, in which scripts run on one state folder.
type app struct {
	*testing.T
	folder string
	disk   *frailDisk
}

func newApp(t *testing.T, lines int) *app {
	return &app{T: t, folder: inFolder(t, manyLines(lines), "").Folder, disk: newFrailDisk()}
}

const (
	streaming = declareFile + " LATENESS 0 SECONDS;"
	sums      = "INSERT INTO 'sums.csv' SELECT ts % 60000 AS k, SUM(v) AS total FROM s [TUMBLE 70 SECONDS] GROUP BY 1;"
	peaks     = "INSERT INTO 'peaks.jsonl' SELECT k, MAX(v) AS peak FROM s [HOP 20 SECONDS SLIDE 10 SECONDS] GROUP BY k;"
	counts    = "INSERT INTO 'counts.jsonl' SELECT COUNT(*) AS n FROM s [TUMBLE 10 SECONDS] WHERE v > 10;"
)

func (a *app) script(text string) Script {
	return Script{Name: "app.cql", Text: text, Folder: a.folder}
}

func (a *app) state() *State {
	return &State{Folder: filepath.Join(a.folder, "state"), Disk: a.disk, Stepwise: true}
}

func (a *app) run(text string, reset ...string) error {
	_, _, err := output(a, Options{State: a.state(), Reset: reset}, "jsonl", a.script(text))
	return err
}

func (a *app) finish(text string, reset ...string) {
	a.Helper()
	if err := a.run(text, reset...); err != nil {
		a.Fatal(err)
	}
}

// crash runs a script until it has taken some checkpoints.
func (a *app) crash(text string, checkpoints int) {
	a.Helper()
	a.disk.checkpointsLeft = checkpoints
	if err := a.run(text); err == nil || !strings.Contains(err.Error(), errPowerCut.Error()) {
		a.Fatalf("the run did not crash: %v", err)
	}
	a.disk.restart(a.T)
}

func (a *app) refuses(text, says string, reset ...string) {
	a.Helper()
	if err := a.run(text, reset...); err == nil || !strings.Contains(err.Error(), says) {
		a.Errorf("want an error with %q, got %v", says, err)
	}
}

func (a *app) read(name string) string {
	content, err := os.ReadFile(filepath.Join(a.folder, name))
	if err != nil {
		a.Fatal(err)
	}
	return string(content)
}

func (a *app) write(name, content string) {
	if err := os.WriteFile(filepath.Join(a.folder, name), []byte(content), 0o600); err != nil {
		a.Fatal(err)
	}
}

// matches checks some destinations against those of an unbroken run without state.
func (a *app) matches(text string, names ...string) {
	a.Helper()
	unbroken := &app{T: a.T, folder: inFolder(a.T, []string{a.read("in.jsonl")}, "").Folder}
	if _, _, err := output(a, Options{}, "jsonl", unbroken.script(text)); err != nil {
		a.Fatal(err)
	}
	for _, name := range names {
		if got, want := a.read(name), unbroken.read(name); got != want || want == "" {
			a.Errorf("%s has %d bytes, and after an unbroken run %d others", name, len(got), len(want))
		}
	}
}

func (a *app) fates(text string) string {
	session := NewSession(Options{Mode: Rehearsal, State: a.state()})
	compiled, err := session.Compile(a.Context(), a.script(text))
	if err != nil {
		a.Fatal(err)
	}
	report, err := session.CheckState(compiled.Queries...)
	var fates []string
	for _, row := range report.Rows {
		fates = append(fates, row[0]+" "+row[1])
	}
	if strings.Contains(strings.Join(fates, ""), "incompatible") != (err != nil) {
		a.Errorf("%v, but the error is %v", fates, err)
	}
	return strings.Join(fates, ", ")
}

func TestEditingAScriptKeepsTheOtherQueriesState(t *testing.T) {
	a := newApp(t, 200_000)
	a.crash(streaming+sums+peaks, 6)
	edited := streaming + "\n-- A new query comes first, and one goes.\n" + counts + strings.ToLower(sums)
	if got := a.fates(edited); got != "counts.jsonl new, sums.csv kept, peaks.jsonl set aside" {
		t.Errorf("the fates are %s", got)
	}
	a.crash(edited, 4)
	all := streaming + peaks + sums + counts
	a.crash(all, 3)
	a.finish(all)
	a.matches(all, "sums.csv", "peaks.jsonl", "counts.jsonl")
}

func TestIncompatibleStateIsDroppedOnlyByAReset(t *testing.T) {
	a := newApp(t, 200_000)
	a.crash(streaming+sums+counts, 6)
	for _, changed := range []string{strings.Replace(counts, "v > 10", "v > 11", 1), strings.Replace(counts, "10 SECONDS", "9 SECONDS", 1),
		strings.Replace(counts, " SELECT", " WITH (format = 'csv') SELECT", 1)} {
		if got := a.fates(streaming + sums + changed); got != "sums.csv kept, counts.jsonl incompatible" {
			t.Errorf("the fates are %s", got)
		}
	}
	changed := streaming + sums + strings.Replace(counts, "v > 10", "v > 50", 1)
	a.refuses(changed, "--reset counts.jsonl")
	a.refuses(changed, "no query count to reset", "count")
	a.refuses(changed, "overwrite = true", "counts.jsonl")
	changed = strings.Replace(changed, "'counts.jsonl'", "'counts.jsonl' WITH (overwrite = true)", 1)
	a.finish(changed, "counts.jsonl")
	a.matches(changed, "sums.csv", "counts.jsonl")
}

func TestAChangedSourceIsReported(t *testing.T) {
	for _, finished := range []bool{false, true} {
		a := newApp(t, 200_000)
		if a.crash(streaming+counts, 4); finished {
			a.finish(streaming + counts)
		}
		original := a.read("in.jsonl")
		a.write("in.jsonl", strings.Replace(original, `"v":77`, `"v":78`, 1))
		a.refuses(streaming+counts, "in.jsonl")
		a.write("in.jsonl", original)
		a.finish(streaming + counts)
		a.matches(streaming+counts, "counts.jsonl")
	}
}

func TestADamagedCheckpointIsRefusedAndLeftAlone(t *testing.T) {
	a := newApp(t, 200_000)
	for hasJournal := false; !hasJournal; {
		a.crash(streaming+sums, 2)
		store, err := checkpoint.Inspect(a.state().Folder, checkpoint.RealDisk{})
		hasJournal = err != nil || store.Last.Parts[0].Journal.Size > 0
	}
	files, _ := filepath.Glob(filepath.Join(a.folder, "state", "*"))
	damaged := 0
	for _, path := range files {
		name := filepath.Join("state", filepath.Base(path))
		sound := a.read(name)
		// The crash may have left files that the checkpoint does not name.
		if sound == "" || name != "state/checkpoint" && !strings.Contains(a.read("state/checkpoint"), filepath.Base(path)) {
			continue
		}
		damaged++
		for _, content := range []string{sound[:len(sound)/2], sound[:len(sound)/2] + string([]byte{^sound[len(sound)/2]}) + sound[len(sound)/2+1:], ""} {
			a.write(name, content)
			if a.refuses(streaming+sums, filepath.Base(path)+" is damaged"); a.read(name) != content {
				t.Errorf("%s was changed", name)
			}
			if _, err := NewSession(Options{Mode: Rehearsal, State: a.state()}).CheckState(); err == nil {
				t.Errorf("a check does not see the damage to %s", name)
			}
		}
		a.write(name, sound)
	}
	if damaged != 3 {
		t.Errorf("want a checkpoint, a snapshot and a journal in %v", files)
	}
	sound := a.read("state/checkpoint")
	a.write("state/checkpoint", strings.Replace(sound, "\n\x01", "\n\x02", 1))
	a.refuses(streaming+sums, "format version 2, from a newer weir")
	if err := os.Remove(filepath.Join(a.folder, "state/checkpoint")); err != nil {
		t.Fatal(err)
	}
	a.refuses(streaming+sums, "it is missing")
	a.write("state/checkpoint", sound)
	a.finish(streaming + sums)
	a.matches(streaming+sums, "sums.csv")
}

func TestAFullDiskDestroysNothing(t *testing.T) {
	a := newApp(t, 100_000)
	a.disk.failure = syscall.ENOSPC
	for changes := 20; changes < 60; changes += 3 {
		a.disk.changesLeft = changes
		if err := a.run(streaming + sums); err != nil && !strings.Contains(err.Error(), syscall.ENOSPC.Error()) && !strings.Contains(err.Error(), "full") {
			t.Errorf("after %d changes: %v", changes, err)
		}
	}
	a.disk.changesLeft = -1
	a.finish(streaming + sums)
	a.matches(streaming+sums, "sums.csv")
}

func (a *app) job(options Options, text string) *Job {
	session := NewSession(options)
	compiled, err := session.Compile(a.Context(), a.script(text))
	if err != nil {
		a.Fatal(err)
	}
	printer, _ := NewPrinter("jsonl", io.Discard)
	job, err := session.NewJob(printer, compiled.Queries...)
	if err != nil {
		a.Fatal(err)
	}
	return job
}

func TestOneProcessHasAFolderAtATime(t *testing.T) {
	a := newApp(t, 10)
	first := a.job(Options{State: a.state()}, streaming+counts)
	a.refuses(streaming+counts, "in use by another")
	if err := first.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	a.finish(streaming + counts)
}

// afterRows calls a function once a node has given some rows.
func afterRows(job *Job, n *plan.Node, rows int, do func()) {
	job.Listen(n, func(b *column.Batch) {
		if rows -= b.Len(); rows < 0 {
			do()
		}
	})
}

func TestStoppingTakesACheckpoint(t *testing.T) {
	a := newApp(t, 200_000)
	state := a.state()
	state.Stepwise = false
	ctx, stop := context.WithCancel(t.Context())
	job := a.job(Options{State: state}, streaming+sums)
	afterRows(job, job.Plan().Nodes[0], 80_000, stop)
	if err := job.Run(ctx); err != nil {
		t.Fatal(err)
	}
	a.disk.restart(t)
	rest := a.job(Options{State: a.state()}, streaming+sums)
	if err := rest.Run(t.Context()); err != nil || rest.Sources()[0].Rows == 0 || rest.Sources()[0].Rows > 120_000 {
		t.Errorf("the next run read %d rows, with error %v", rest.Sources()[0].Rows, err)
	}
	a.matches(streaming+sums, "sums.csv")
}

func TestAPanicStopsOnlyItsQuery(t *testing.T) {
	a := newApp(t, 200_000)
	job := a.job(Options{State: a.state()}, streaming+sums+counts)
	afterRows(job, job.Plan().Outputs[0].Node, 40_000, func() { panic("a fault") })
	if err := job.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "sums.csv has been stopped") || strings.Contains(err.Error(), "counts.jsonl") {
		t.Fatalf("the error is %v", err)
	}
	a.matches(streaming+counts, "counts.jsonl")
	a.finish(streaming + sums + counts)
	a.matches(streaming+sums+counts, "sums.csv", "counts.jsonl")
}

func TestExactlyOnceIsRefusedWhereItCannotHold(t *testing.T) {
	a := newApp(t, 10)
	const exactly = " WITH (delivery = 'exactly_once') "
	a.refuses(streaming+"INSERT INTO '-'"+exactly+"SELECT * FROM s", "cannot take rows back")
	a.refuses(declareFile+exactly+"; SELECT * FROM s", "standard output cannot take rows back")
	insert := "INSERT INTO 'out.csv'" + exactly + "SELECT * FROM s;"
	if _, _, err := output(t, Options{}, "jsonl", a.script(streaming+insert)); err == nil || !strings.Contains(err.Error(), "without --state") {
		t.Errorf("without state: %v", err)
	}
	a.finish(streaming + insert)
	for state, want := range map[*State]string{nil: "Delivery: at_least_once, since without --state", a.state(): "Delivery: exactly_once\n"} {
		compiled, err := NewSession(Options{State: state}).Compile(t.Context(), a.script(streaming+"EXPLAIN "+counts))
		if err != nil || len(compiled.Queries) > 0 || !strings.Contains(compiled.Reports[0].Text, want) {
			t.Errorf("want %q, got %+v and %v", want, compiled, err)
		}
	}
}

var makeFixture = flag.Bool("fixture", false, "write the state in testdata/state-v1; never once that version is released")

// The fixture is a job with every stateful operator that was killed in mid-run. Every release must finish it.
func TestStateOfVersion1Opens(t *testing.T) {
	const fixture = "testdata/state-v1"
	a := &app{T: t, folder: t.TempDir(), disk: newFrailDisk()}
	var lines []string
	for i := range 60_000 {
		lines = append(lines, fmt.Sprintf(`{"ts":%d,"k":%d,"v":%d}`, i+i%3*100, i%7, i*i%101))
	}
	script, err := ReadScript(fixture + "/app.cql")
	if err != nil {
		t.Fatal(err)
	}
	if *makeFixture {
		a.write("in.jsonl", strings.Join(lines, "\n"))
		a.crash(script.Text, 9)
		err = errors.Join(os.Remove(filepath.Join(a.folder, "in.jsonl")), os.RemoveAll(fixture+"/killed"), os.CopyFS(fixture+"/killed", os.DirFS(a.folder)))
		a.folder, a.disk = t.TempDir(), newFrailDisk()
	}
	if err = errors.Join(err, os.CopyFS(a.folder, os.DirFS(fixture+"/killed"))); err != nil {
		t.Fatal(err)
	}
	a.write("in.jsonl", strings.Join(lines, "\n"))
	if fates := a.fates(script.Text); strings.Count(fates, "kept") != strings.Count(script.Text, "INSERT INTO '") {
		t.Errorf("the fates are %s", fates)
	}
	job := a.job(Options{State: a.state()}, script.Text)
	if err := job.Run(t.Context()); err != nil || job.Sources()[0].Rows == 0 || job.Sources()[0].Rows == int64(len(lines)) {
		t.Fatalf("read %d rows, with error %v", job.Sources()[0].Rows, err)
	}
	a.matches(script.Text, "out.jsonl")
}
