// Package golden runs scripts without brokers, and compares their traces with golden files.
package golden

import (
	"context"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
)

// Path returns the golden file of a script.
func Path(script string) string {
	return strings.TrimSuffix(script, filepath.Ext(script)) + ".golden"
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Find lists the scripts that have a golden file, under some paths. When updating, a named script needs none.
func Find(paths []string, updating bool) ([]string, error) {
	var scripts []string
	seen := map[string]bool{}
	add := func(script string) {
		if script = filepath.Clean(script); !seen[script] {
			seen[script], scripts = true, append(scripts, script)
		}
	}
	for _, root := range paths {
		if name, ok := strings.CutSuffix(root, ".golden"); ok {
			root = name + ".cql"
		}
		info, err := os.Stat(root)
		switch {
		case err != nil:
		case info.IsDir():
			// The separator makes the walk follow a root that is a link.
			err = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() && filepath.Ext(path) == ".cql" && exists(Path(path)) {
					add(path)
				}
				return err
			})
		case updating || exists(Path(root)):
			add(root)
		default:
			err = fmt.Errorf("%s has no golden file; weir test --update %s writes it", root, root)
		}
		if err != nil {
			return nil, err
		}
	}
	return scripts, nil
}

// Runner runs tests.
type Runner struct {
	// Update writes the golden file of each script that ends with the status that it states.
	Update     bool
	Parameters func(name string) (string, bool)
}

// RunAll runs tests on every core, and gives their results in order until ctx ends.
func (r Runner) RunAll(ctx context.Context, scripts []string) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		ctx, stop := context.WithCancel(ctx)
		var workers sync.WaitGroup
		defer workers.Wait()
		defer stop()
		queue, results := make(chan int, len(scripts)), make([]chan Result, len(scripts))
		for i := range scripts {
			queue <- i
			results[i] = make(chan Result, 1)
		}
		close(queue)
		for range runtime.GOMAXPROCS(0) {
			workers.Go(func() {
				for i := range queue {
					results[i] <- r.run(ctx, scripts[i])
				}
			})
		}
		for _, result := range results {
			if next := <-result; ctx.Err() != nil || !yield(next) {
				return
			}
		}
	}
}

func (r Runner) run(ctx context.Context, path string) (result Result) {
	defer func(start time.Time) { result.Script, result.Took = path, time.Since(start) }(time.Now())
	script, err := weir.ReadScript(path)
	if err != nil {
		return failure(err)
	}
	var said strings.Builder
	badRows := &display.BadRows{Say: func(message string) { said.WriteString(display.Message(message) + "\n") }}
	trace, err := Trace(ctx, weir.Options{Parameters: r.Parameters, BadRow: badRows.Add}, script)
	if ctx.Err() != nil {
		return failure(ctx.Err())
	}
	switch status, stated := weir.ExitStatus(err, badRows.Count()), statedStatus(script.Text); {
	case status == stated:
	case err != nil:
		return failure(err)
	case status == weir.StatusBadRows:
		return Result{Verdict: Failed, Detail: said.String(),
			Reason: badRows.Summary() + "; if that is intended, add the line `-- status: 3`"}
	default:
		return Result{Verdict: Failed, Reason: fmt.Sprintf("the script states status %d, but ends with %d", stated, status)}
	}
	return r.compare(Path(path), trace)
}

func statedStatus(script string) int {
	if !strings.Contains(script, "status:") {
		return weir.StatusDone
	}
	if match := regexp.MustCompile(`(?m)^[ \t]*--[ \t]*status:[ \t]*(\d)[ \t\r]*$`).FindStringSubmatch(script); match != nil {
		return int(match[1][0] - '0')
	}
	return weir.StatusDone
}

// Trace runs a script as a test does. It returns what was traced before any error too.
func Trace(ctx context.Context, options weir.Options, script weir.Script) (string, error) {
	options.Mode = weir.Offline
	session := weir.NewSession(options)
	compiled, err := session.Compile(ctx, script)
	if err != nil {
		return "", err
	}
	var trace strings.Builder
	printer, err := weir.NewPrinter("trace", &trace)
	if err != nil {
		return "", err
	}
	job, err := session.NewJob(printer, compiled.Queries...)
	if err != nil {
		return "", err
	}
	for _, source := range job.Sources() {
		if source.Live {
			return "", fmt.Errorf("%s is live, so the test would never end; give a sample stream WITH (rows = n), or a followed file WITH (stop = 'latest')", source.Source.Name)
		}
	}
	err = job.Run(ctx)
	return trace.String(), err
}

func (r Runner) compare(path, trace string) Result {
	// A golden file is text that an editor or Git may have given other line ends or a byte-order mark.
	golden, err := weir.ReadScript(path)
	var want strings.Builder
	for line := range strings.Lines(golden.Text) {
		if line = strings.TrimSpace(line); line != "" {
			want.WriteString(line + "\n")
		}
	}
	switch {
	case err == nil && want.String() == trace:
		return Result{Verdict: Passed}
	case r.Update:
		if err = os.WriteFile(path, []byte(trace), 0o666); err == nil {
			return Result{Verdict: Updated}
		}
	case err == nil:
		return Result{Verdict: Failed, Reason: "the trace differs from the golden file", Detail: difference(path, want.String(), trace)}
	}
	return failure(err)
}
