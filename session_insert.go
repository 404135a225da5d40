package weir

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/engine"
	"github.com/weir-cql/weir/runtime/expr"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/scalar"
)

func (s *Session) advance(ast *lang.Advance) error {
	now := s.clock.virtualTime()
	var to int64
	if ast.By != nil {
		to = column.Later(now, max(ast.By.Nanos, 0))
	} else {
		e, err := s.planner.Constant(ast.To, lang.Timestamp.Type())
		if err != nil {
			return err
		}
		if to, err = evaluateTime(e, now, ast.To); err != nil {
			return err
		}
	}
	switch {
	case to == column.Forever:
		return lang.ErrorAt(ast, "time cannot go past the year 2262")
	case to < now || ast.By != nil && ast.By.Nanos < 0:
		return lang.ErrorAt(ast, "time never moves back, and it is already %s (%s ms)", scalar.AppendTimestamp(nil, now), scalar.AppendMillis(nil, now))
	case to > now:
		s.clock.advanceTo(to)
		if s.options.Mode != Interactive {
			s.moment.Instant = s.moment.Statement
		}
	}
	return nil
}

// evaluate computes an expression that reads no column.
func evaluate(e *plan.Expr, now int64, at lang.Node) (lang.Value, error) {
	if e.Kind == plan.ConstantExpr {
		return e.Value, nil
	}
	value, err := expr.Constant(e.Rewrite(func(e *plan.Expr) *plan.Expr {
		if e.Kind == plan.TimeExpr {
			return plan.Constant(e.Type, lang.Value{Int: now})
		}
		return nil
	}))
	if err != nil {
		return value, lang.ErrorAt(at, "%v", err)
	}
	return value, nil
}

func evaluateTime(e *plan.Expr, now int64, at lang.Node) (int64, error) {
	value, err := evaluate(e, now, at)
	if err == nil && value.Null {
		err = lang.ErrorAt(at, "the time is NULL")
	}
	return value.Int, err
}

// madeOf describes a row by its expressions, since NOW() may give other values in another run.
func madeOf(row planner.Row) (parts []string) {
	for _, e := range row.Values {
		e.Visit(func(e *plan.Expr) { parts = append(parts, fmt.Sprintf("%s %#v", e.Function, e.Value)) })
	}
	return parts
}

func (s *Session) feed(source *plan.Source) *engine.Feed {
	if s.feeds[source] == nil {
		s.feeds[source] = engine.NewFeed(source.Columns, s.clock.virtualTime)
		if s.options.State != nil && s.options.State.Stepwise {
			s.feeds[source].PieceRows = 1
		}
	}
	return s.feeds[source]
}

// insert adds all of a statement's rows to a feed, or none.
func (s *Session) insert(source *plan.Source, rows []planner.Row) (err error) {
	now := s.clock.stamp()
	times, values := make([]int64, len(rows)), make([][]lang.Value, len(rows))
	for i, row := range rows {
		times[i], values[i] = now, make([]lang.Value, len(row.Values))
		for c, e := range row.Values {
			if values[i][c], err = evaluate(e, now, row.At); err != nil {
				return err
			}
		}
		if source.Table {
			times[i] = s.clock.afterInserts()
		} else if row.Time != nil {
			if times[i], err = evaluateTime(row.Time, now, row.At); err != nil {
				return err
			}
		}
	}
	if !source.Table {
		s.clock.newest = max(s.clock.newest, slices.Max(times))
	}
	if s.stage != nil {
		staged := column.NewBatch(typesOf(source.Columns))
		for i := range rows {
			staged.AppendRow(column.Step{Time: times[i]}, column.Enter, values[i]...)
		}
		s.stage(source, staged, rows[0].At.Where())
		return nil
	}
	for i, row := range rows {
		step := column.Step{Time: times[i], Seq: operator.InsertedSeq(s.moment.Statement, i)}
		s.feed(source).Add(step, s.clock.virtualTime(), row.At.Where(), values[i])
		if s.options.State != nil {
			source.Inserted = xxh3.HashString(fmt.Sprint(source.Inserted, s.clock.virtualTime(), madeOf(row)))
		}
	}
	s.moment.Statement++
	return nil
}
