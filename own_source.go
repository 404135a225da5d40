package weir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/graph"
)

// Source is a program's own, made by NewSource.
type Source struct{ source contract.Source }

// NewSource makes a live source of Rows or structs; the columns of a struct need no declaration. Each job that reads it calls events
// once, and ends ctx when it wants no more. Like a pipe, it is not read again after a restart. Its error fails its queries.
func NewSource[T any](events func(ctx context.Context) iter.Seq2[T, error]) Source {
	return Source{iterated[T]{events}}
}

func (e *Engine) ownSource(endpoint contract.Endpoint) (contract.Source, error) {
	own, known := e.config.Sources[endpoint.Address[len("go://"):]]
	if !known {
		return nil, fmt.Errorf("the program has no source %s", endpoint.Address)
	}
	return own.source, option.New(endpoint.Options).Err()
}

type iterated[T any] struct {
	events func(context.Context) iter.Seq2[T, error]
}

func (iterated[T]) Traits() contract.Traits { return contract.Traits{Consumed: true} }

func (iterated[T]) Infer(context.Context) (columns []lang.Column, err error) {
	if isRow[T]() {
		return nil, errors.New("a source of Rows needs its columns declared")
	}
	fields, err := fieldsOf(reflect.TypeFor[T]())
	for _, f := range fields {
		columns = append(columns, lang.Column{Name: f.name, Type: f.natural})
	}
	return columns, err
}

// mostIterated is how many events make one piece at most.
const mostIterated = 4096

func (s iterated[T]) Open(ctx context.Context, request contract.Request) (_ contract.Reader, err error) {
	var time *plan.Expr
	if request.TimeColumn != contract.NoColumn {
		if time, err = (planner.Inlet{Columns: request.Columns, Feed: &plan.Source{TimeColumn: request.TimeColumn}}).Time(); err != nil {
			return nil, err
		}
	}
	if request.Selector != "" || len(request.Groups)+len(request.Properties) > 0 {
		return nil, errors.New("a source of the program's own has no properties for a selector to read")
	}
	r := &iteration[T]{events: make(chan T, mostIterated), err: io.EOF}
	if r.writer, err = newRowWriter[T](request.Columns, time); err != nil {
		return nil, err
	}
	ctx, r.cancel = context.WithCancel(ctx)
	r.iterating.Go(func() {
		defer close(r.events)
		for event, err := range s.events(ctx) {
			if err != nil {
				r.err = err
				return
			} else if row, ok := any(&event).(*Row); ok {
				*row = slices.Clone(*row)
			}
			select {
			case r.events <- event:
			case <-ctx.Done():
				return
			}
		}
	})
	return r, nil
}

type iteration[T any] struct {
	writer *rowWriter[T]
	// events is closed once err is set.
	events    chan T
	err       error
	count     int
	cancel    context.CancelFunc
	iterating sync.WaitGroup
}

func (r *iteration[T]) Close() error {
	r.cancel()
	r.iterating.Wait()
	return nil
}

// caughtUpEvery is how often a live source confirms that it has nothing new.
const caughtUpEvery = 200 * time.Millisecond

func (r *iteration[T]) Next(ctx context.Context) (contract.Piece, error) {
	var events []T
	select {
	case event, open := <-r.events:
		if ctx.Err() != nil {
			return contract.Piece{}, ctx.Err()
		} else if !open {
			return contract.Piece{}, r.err
		}
		for events = append(events, event); len(r.events) > 0 && len(events) < mostIterated; {
			events = append(events, <-r.events)
		}
	case <-time.After(caughtUpEvery):
		return contract.Piece{CaughtUp: true}, nil
	case <-ctx.Done():
		return contract.Piece{}, ctx.Err()
	}
	rows, numbers, bad := r.convert(events)
	return contract.Piece{Decode: func(into *contract.Rows) {
		into.Batch.AppendRange(rows, 0, rows.Len())
		into.Bad, into.Origin = bad, func(row int) (position, raw string) {
			return fmt.Sprint("event ", numbers[row]), graph.RowText(r.writer.columns, rows, row)
		}
	}}, nil
}

// convert goes through the events one by one only if some are bad.
func (r *iteration[T]) convert(events []T) (rows *column.Batch, numbers []int, bad []BadRow) {
	rows, fault := r.writer.write(events)
	if fault != nil {
		rows = column.NewBatch(r.writer.types)
	}
	for i := range events {
		if r.count++; fault == nil {
			numbers = append(numbers, r.count)
		} else if row, err := r.writer.write(events[i : i+1]); err != nil {
			bad = append(bad, BadRow{Position: fmt.Sprint("event ", r.count), Reason: err.Error(), Raw: fmt.Sprint(events[i]), Before: rows.Len()})
		} else {
			numbers = append(numbers, r.count)
			rows.AppendRange(row, 0, 1)
		}
	}
	return rows, numbers, bad
}
