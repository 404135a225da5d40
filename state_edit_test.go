package weir

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/column"
)

const lettered = declareFile + " LATENESS 0 SECONDS WITH (dead_letter = 'dead.jsonl');"

func (a *app) withBadRows() *app {
	a.write("in.jsonl", "first\n"+strings.TrimSpace(a.read("in.jsonl"))+"\nlast\n")
	return a
}

func (a *app) remove(names ...string) {
	for _, name := range names {
		if err := os.Remove(filepath.Join(a.folder, name)); err != nil {
			a.Fatal(err)
		}
	}
}

func TestANewQueryDoesNotRepeatDeadLetters(t *testing.T) {
	a := newApp(t, 200_000).withBadRows()
	a.crash(lettered+sums, 6)
	// The new query comes first, so its place in the script must not decide.
	a.crash(lettered+counts+sums, 9)
	a.finish(lettered + counts + sums)
	a.matches(lettered+counts+sums, "dead.jsonl", "sums.csv", "counts.jsonl")
}

func TestAResetLetsGoOfItsFiles(t *testing.T) {
	a := newApp(t, 1000).withBadRows()
	a.finish(lettered + sums + counts)
	a.finish(lettered+counts, "sums.csv")
	a.refuses(lettered+sums+counts, "overwrite = true")
	a.remove("sums.csv")
	a.finish(lettered + sums + counts)
	a.matches(lettered+sums+counts, "dead.jsonl", "sums.csv")
	a.remove("sums.csv", "counts.jsonl", "dead.jsonl")
	a.finish(lettered+sums+counts, "sums.csv", "counts.jsonl")
	a.matches(lettered+sums+counts, "dead.jsonl", "sums.csv", "counts.jsonl")
}

func TestAMovedStateFolderKeepsItsFiles(t *testing.T) {
	for _, source := range []string{lettered, strings.Replace(lettered, " LATENESS 0 SECONDS", "", 1)} {
		a := newApp(t, 200_000).withBadRows()
		script := source + strings.Replace(counts, " SELECT", " WITH (overwrite = true) SELECT", 1)
		a.crash(script, 9)
		moved := &State{Folder: filepath.Join(t.TempDir(), "moved")}
		if err := os.Rename(a.state().Folder, moved.Folder); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			if _, _, err := output(t, Options{State: moved}, "jsonl", a.script(script)); err != nil {
				t.Fatal(err)
			}
			a.matches(script, "counts.jsonl", "dead.jsonl")
		}
	}
}

func TestAChangeIsIncompatibleWhileResultsAreWithheld(t *testing.T) {
	a := newApp(t, 200_000)
	a.crash(declareFile+";"+sums, 6)
	changed := declareFile + ";" + strings.Replace(sums, "total", "other", 1)
	a.refuses(changed, "--reset sums.csv")
	a.remove("sums.csv")
	a.finish(changed, "sums.csv")
	a.matches(changed, "sums.csv")
}

func TestStoppingWhileSourcesOpenIsNoError(t *testing.T) {
	a := newApp(t, 200_000)
	a.crash(streaming+counts, 6)
	job := a.job(Options{State: a.state()}, streaming+counts)
	ctx, stop := context.WithCancelCause(t.Context())
	stop(errors.New("a signal"))
	if err := job.Run(ctx); err != nil {
		t.Error(err)
	}
	a.finish(streaming + counts)
	a.matches(streaming+counts, "counts.jsonl")
}

func TestAStoppedQueryLeavesTheSharedJournalAlone(t *testing.T) {
	a := newApp(t, 400_000)
	other := strings.NewReplacer("sums.csv", "other.csv", "SUM", "MAX").Replace(sums)
	job := a.job(Options{State: a.state()}, streaming+sums+other)
	rows := 0
	job.Listen(job.Plan().Outputs[0].Node, func(b *column.Batch) {
		if rows += b.Len(); rows > 0 {
			a.disk.checkpointsLeft = 3
			panic("a fault")
		}
	})
	if err := job.Run(t.Context()); err == nil {
		t.Fatal("nothing was stopped")
	}
	a.disk.restart(t)
	saved := func() *checkpoint.Checkpoint {
		store, err := checkpoint.Inspect(a.state().Folder, checkpoint.RealDisk{})
		if err != nil {
			t.Fatal(err)
		}
		return store.Last
	}
	before := saved()
	a.crash(streaming+sums, 5)
	// A file gives the same entries again, but a live source would not.
	if stopped := before.Parts[1].Journal; before.Extends(stopped) && saved().Parts[0].Journal.Name == stopped.Name {
		t.Errorf("%s was written over", stopped.Name)
	}
	a.finish(streaming + sums + other)
	a.matches(streaming+sums+other, "sums.csv", "other.csv")
}

func TestTheQueriesOfOneCSVFileCannotChange(t *testing.T) {
	a := newApp(t, 200_000)
	other := strings.Replace(peaks, "peaks.jsonl", "sums.csv", 1)
	a.crash(streaming+sums+other, 6)
	for _, queries := range []string{other + sums, sums, sums + other + strings.Replace(counts, "counts.jsonl", "sums.csv", 1)} {
		a.refuses(streaming+queries, "--reset sums.csv")
	}
	a.finish(streaming + counts + sums + other)
	a.matches(streaming+sums+other, "sums.csv")
}

func TestTheLastOffsetsReachTheGroup(t *testing.T) {
	broker, topic := newTopic(t)
	kcat(t, manyLines(100), "-P", "-b", broker, "-t", topic, "-p", "0")
	newApp(t, 1).finish("CREATE STREAM s FROM 'kafka://" + broker + "/" + topic + "' TIMESTAMP BY ts WITH (stop = 'latest', durable = '" + topic + "');" + counts)
	if unread := kcat(t, nil, "-C", "-b", broker, "-t", topic, "-o", "stored", "-e", "-X", "group.id="+topic, "-X", "auto.offset.reset=earliest"); unread != "" {
		t.Errorf("the group lags by %d rows", strings.Count(unread, "\n"))
	}
}

func TestANewQueryDoesNotRepeatTheStreamOfErrors(t *testing.T) {
	a := newApp(t, 200_000)
	a.write("in.jsonl", "broken\n"+a.read("in.jsonl"))
	const errors = "INSERT INTO 'errors.jsonl' SELECT raw FROM errors;"
	a.crash(streaming+errors+counts, 4)
	a.finish(streaming + errors + counts + peaks)
	if got := a.read("errors.jsonl"); got != `{"raw":"broken"}`+"\n" {
		t.Errorf("the errors are %q", got)
	}
}
