package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir-cql/weir/planner/plan"
)

// blamed is an error that only some queries are the cause of.
type blamed struct {
	error
	queries []string
}

func (b blamed) Unwrap() error { return b.error }

// Blamed makes an error that of one query.
func Blamed(err error, query string) error { return blamed{err, []string{query}} }

func (j *Job) blameSource(source *plan.Source, err error) error {
	return blamed{err, j.readersOf(source, func(*plan.Output, *plan.Source) bool { return true })}
}

func (o *outlet) blame(err error) error {
	if _, known := errors.AsType[blamed](err); known || err == nil {
		return err
	}
	if errors.Is(err, context.Canceled) && o.delivering.Err() != nil {
		err = fmt.Errorf("stopped with rows that their destination had not taken within %s: %w", stopGrace, err)
	}
	b := blamed{error: err}
	for _, r := range o.results {
		if r.output != nil {
			b.queries = append(b.queries, r.output.Name)
		}
	}
	return b
}

// Blame sorts the error of a run into those of single queries, and one that is the whole job's.
func Blame(err error) (queries map[string]error, whole error) {
	queries = map[string]error{}
	var sort func(err error)
	sort = func(err error) {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			for _, part := range joined.Unwrap() {
				sort(part)
			}
			return
		}
		b, _ := errors.AsType[blamed](err)
		if len(b.queries) == 0 {
			whole = errors.Join(whole, err)
		}
		for _, name := range b.queries {
			if queries[name] == nil {
				queries[name] = err
			}
		}
	}
	sort(err)
	return queries, whole
}

// readersOf names the outputs that read a source, and that a test accepts.
func (j *Job) readersOf(source *plan.Source, fits func(*plan.Output, *plan.Source) bool) (names []string) {
	for _, output := range j.config.Plan.Outputs {
		if slices.ContainsFunc(output.Sources(), func(s *plan.Source) bool { return s.Name == source.Name && fits(output, s) }) {
			names = append(names, output.Name)
		}
	}
	return names
}
