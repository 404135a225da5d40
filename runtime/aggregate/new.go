package aggregate

import (
	"fmt"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// newRunner makes an aggregate whose rows leave in a given way. It is for its caller to leave out what is not DISTINCT.
func newRunner(a plan.Aggregation, departure plan.Departure) (*runner, error) {
	var s tally
	switch {
	case a.Arg == nil && a.Function == "COUNT":
		s = new(count)
	case a.Arg == nil:
		return nil, fmt.Errorf("the aggregate %s needs an argument", a.Function)
	case a.Function == "LISTAGG" && a.Order != nil:
		s = newSortedJoin(a)
	case column.LayoutOf(a.Arg.Type) == column.TextLayout:
		s = newTally(a, departure, textDomain(a.Arg.Type))
	default:
		s = newTally(a, departure, numberDomain(a.Arg.Type))
	}
	if s == nil {
		return nil, fmt.Errorf("no aggregate %s of %s", a.Function, a.Arg.Type)
	}
	r := &runner{tally: s}
	r.sprinter, _ = s.(sprinter)
	r.prefetcher, _ = s.(prefetcher)
	return r, nil
}

func newTally[T int64 | string](a plan.Aggregation, departure plan.Departure, d domain[T]) tally {
	switch a.Function {
	case "MIN", "BOOL_AND":
		return newExtreme(d, -1, departure)
	case "MAX", "BOOL_OR":
		return newExtreme(d, 1, departure)
	case "COUNT":
		return new(count)
	case "SUM", "AVG":
		return newSum(a)
	case "VARIANCE", "VAR_POP", "STDDEV", "STDDEV_POP":
		return newSpread(a)
	case "AVEDEV":
		return new(meanDeviation)
	case "MEDIAN", "PERCENTILE_CONT", "PERCENTILE_DISC":
		return newPercentile(a, d)
	case "FIRST", "LAST":
		return newEnd(d, a.Function == "LAST", departure)
	case "LISTAGG":
		return newJoin(a, departure)
	}
	return nil
}
