// Package golden runs golden tests side by side, and words their results for weir test.
package golden

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
)

// Find lists the scripts that have a golden file, under some paths. When updating, a named script needs none.
func Find(paths []string, updating bool) ([]string, error) { return weir.FindGolden(paths, updating) }

// Runner runs tests.
type Runner weir.Golden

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
	var said strings.Builder
	badRows := &display.BadRows{Say: func(message string) { said.WriteString(display.Message(message) + "\n") }}
	r.BadRow = badRows.Add
	updated, err := weir.Golden(r).Run(ctx, path)
	switch mismatch, differs := errors.AsType[*weir.Mismatch](err); {
	case differs && mismatch.Status == weir.StatusBadRows:
		return Result{Verdict: Failed, Detail: said.String(), Reason: badRows.Summary() + "; if that is intended, add the line `-- status: 3`"}
	case differs:
		return Result{Verdict: Failed, Reason: mismatch.Error(), Detail: shortened(mismatch.Difference)}
	case err != nil:
		return failure(err)
	case updated:
		return Result{Verdict: Updated}
	}
	return Result{Verdict: Passed}
}
