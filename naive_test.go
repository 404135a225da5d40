package weir

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// The naive evaluator judges the engine. It recomputes each relation, at every nanosecond, from all
// that its windows hold. Every relation and stream here has the columns k VARCHAR and v BIGINT.

// lastInstant is after all that a generated script can make happen.
const lastInstant = 130

// null stands for NULL in both columns. It is larger than any value, so it sorts last.
const null = 1 << 40

type row struct {
	k, v int
	// session is the start of the row's session, by which aggregates group.
	session int
}

// keyText makes some keys too long for the engine's short form.
func keyText(k int) string {
	if k%2 == 1 {
		return strconv.Itoa(k) + " is a key of some length"
	}
	return strconv.Itoa(k)
}

func (r row) values(quote, absent string) (k, v string) {
	k, v = quote+keyText(r.k)+quote, strconv.Itoa(r.v)
	if r.k == null {
		k = absent
	}
	if r.v == null {
		v = absent
	}
	return k, v
}

func (r row) plain() row { return row{k: r.k, v: r.v} }

type event struct {
	row
	time int
	// sign is "+" or "-".
	sign string
	// arrival numbers the inserted events of all streams.
	arrival int
}

func (e event) String() string {
	k, v := e.values(`"`, "null")
	return fmt.Sprintf(`%d %s {"k":%s,"v":%s}`, e.time, e.sign, k, v)
}

// contents gives what a relation holds at a time.
type contents func(t int) []row

func remembered(compute contents) contents {
	known := map[int][]row{}
	return func(t int) []row {
		if _, ok := known[t]; !ok {
			known[t] = compute(t)
		}
		return known[t]
	}
}

func keep[T row | event](items []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !test(item) })
}

func rowsOf(events []event) []row {
	var rows []row
	for _, e := range events {
		rows = append(rows, e.row)
	}
	return rows
}

func minus[T row | event](a, b []T) []T {
	a = slices.Clone(a)
	for _, item := range b {
		if i := slices.Index(a, item); i >= 0 {
			a = slices.Delete(a, i, i+1)
		}
	}
	return a
}

func distinct(rows []row) []row {
	var once []row
	for _, r := range rows {
		if !slices.Contains(once, r) {
			once = append(once, r)
		}
	}
	return once
}

// naiveWindow gives the events that a window holds at a time.
type naiveWindow func(events []event, t int) []event

func within(events []event, after, upTo int) []event {
	return keep(events, func(e event) bool { return after < e.time && e.time <= upTo })
}

func rangeWindow(length, slide int) naiveWindow {
	return func(events []event, t int) []event { return within(events, t/slide*slide-length, t/slide*slide) }
}

func hopWindow(length, slide int) naiveWindow {
	return func(events []event, t int) []event {
		if (t-length)%slide != 0 {
			return nil
		}
		return within(events, t-length-1, t-1)
	}
}

// perKey applies a rule to the events of each key, or to all of them.
func perKey(events []event, keyed bool, rule func([]event) []event) []event {
	if !keyed {
		return rule(events)
	}
	var held []event
	for _, key := range []int{0, 1, 2, null} {
		held = append(held, rule(keep(events, func(e event) bool { return e.k == key }))...)
	}
	slices.SortStableFunc(held, func(a, b event) int { return a.arrival - b.arrival })
	return held
}

func lastRows(n, slide int) func([]event) []event {
	return func(events []event) []event {
		end := len(events) / slide * slide
		return events[max(end-n, 0):end]
	}
}

func sessionWindow(gap int) naiveWindow {
	return func(events []event, t int) []event {
		return perKey(within(events, -1, t-1), true, func(events []event) []event {
			if len(events) == 0 || events[len(events)-1].time+gap != t {
				return nil
			}
			first := len(events) - 1
			for first > 0 && events[first].time-events[first-1].time < gap {
				first--
			}
			for i := range events {
				events[i].session = events[first].time
			}
			return events[first:]
		})
	}
}

func rangeOn(extent int) func([]event) []event {
	return func(events []event) (held []event) {
		for _, newest := range events {
			held = keep(append(held, newest), func(e event) bool { return e.v != null && (newest.v == null || e.v > newest.v-extent) })
		}
		return held
	}
}

type naiveAggregate struct {
	// format has a %[1]s after each call, where an OVER goes.
	format string
	over   func(rows []row) int
}

func (a naiveAggregate) sql(over string) string { return fmt.Sprintf(a.format, over) }

// valuesOf lists in order of size the values of v that are not NULL.
func valuesOf(rows []row) (values []int) {
	for _, r := range keep(rows, func(r row) bool { return r.v != null }) {
		values = append(values, r.v)
	}
	slices.Sort(values)
	return values
}

func unlessEmpty(of func(values []int) int) func([]row) int {
	return func(rows []row) int {
		if values := valuesOf(rows); len(values) > 0 {
			return of(values)
		}
		return null
	}
}

func sumOf(values []int) (sum int) {
	for _, v := range values {
		sum += v
	}
	return sum
}

var naiveAggregates = []naiveAggregate{
	{"COUNT(*)%[1]s", func(rows []row) int { return len(rows) }},
	{"MIN(v)%[1]s", unlessEmpty(func(values []int) int { return values[0] })},
	{"MAX(v)%[1]s", unlessEmpty(func(values []int) int { return values[len(values)-1] })},
	{"SUM(v + 1)%[1]s", unlessEmpty(func(values []int) int { return sumOf(values) + len(values) })},
}

var distinctAggregates = []naiveAggregate{
	{"COUNT(DISTINCT v)%[1]s", func(rows []row) int { return len(slices.Compact(valuesOf(rows))) }},
	{"COALESCE(SUM(DISTINCT v)%[1]s, 0)", func(rows []row) int { return sumOf(slices.Compact(valuesOf(rows))) }},
	{"COUNT(DISTINCT k)%[1]s", func(rows []row) int {
		keys := map[int]bool{null: true}
		for _, r := range rows {
			keys[r.k] = true
		}
		return len(keys) - 1
	}},
}

var aggregateFilters = []struct {
	sql    string
	passes func(row) bool
}{
	{"", func(row) bool { return true }},
	{" FILTER (WHERE v > 1)", func(r row) bool { return less(1, r.v) }},
	{" FILTER (WHERE k = '0')", func(r row) bool { return r.k == 0 }},
	{" FILTER (WHERE k <> '0' OR v < 2)", func(r row) bool { return less(0, r.k) || less(r.v, 2) }},
}

// grouped aggregates by k, or else all rows under the key 0.
func (a naiveAggregate) grouped(rows []row, byKey, evenIfEmpty bool) []row {
	groupOf := func(r row) row {
		if r.v = 0; !byKey {
			r.k = 0
		}
		return r
	}
	var groups []row
	for _, r := range rows {
		groups = append(groups, groupOf(r))
	}
	if groups = distinct(groups); len(groups) == 0 && evenIfEmpty {
		groups = []row{{}}
	}
	for i, g := range groups {
		groups[i] = row{k: g.k, v: a.over(keep(rows, func(r row) bool { return groupOf(r) == g }))}
	}
	return groups
}

type naiveCondition struct {
	sql   string
	holds func(a, b row) bool
}

func equal(a, b int) bool { return a == b && a != null }
func less(a, b int) bool  { return a < b && b != null }

var joinConditions = []naiveCondition{
	{"a.k = b.k", func(a, b row) bool { return equal(a.k, b.k) }},
	{"a.k IS NOT DISTINCT FROM b.k", func(a, b row) bool { return a.k == b.k }},
	{"a.v = b.v + 1 AND b.k IS NOT NULL", func(a, b row) bool { return b.v != null && a.v == b.v+1 && b.k != null }},
	{"a.k = b.k AND a.v < b.v", func(a, b row) bool { return equal(a.k, b.k) && less(a.v, b.v) }},
	{"a.v < b.v", func(a, b row) bool { return less(a.v, b.v) }},
}

const joinedColumns = "COALESCE(a.k, b.k) AS k, COALESCE(a.v, 7) * 10 + COALESCE(b.v, 7) AS v"

func joinedRow(a, b row) row {
	or := func(v, otherwise int) int {
		if v == null {
			return otherwise
		}
		return v
	}
	return row{k: or(a.k, b.k), v: or(a.v, 7)*10 + or(b.v, 7)}
}

func (c naiveCondition) join(kind string, left, right []row) (rows []row) {
	absent := row{k: null, v: null}
	for _, a := range left {
		matches := keep(right, func(b row) bool { return c.holds(a, b) })
		if len(matches) == 0 && (kind == "LEFT" || kind == "FULL") {
			matches = []row{absent}
		}
		for _, b := range matches {
			rows = append(rows, joinedRow(a, b))
		}
	}
	for _, b := range right {
		if (kind == "RIGHT" || kind == "FULL") && !slices.ContainsFunc(left, func(a row) bool { return c.holds(a, b) }) {
			rows = append(rows, joinedRow(absent, b))
		}
	}
	return rows
}

var setOperations = []struct {
	sql string
	of  func(a, b []row) []row
}{
	{"UNION ALL", func(a, b []row) []row { return slices.Concat(a, b) }},
	{"UNION", func(a, b []row) []row { return distinct(slices.Concat(a, b)) }},
	{"INTERSECT ALL", func(a, b []row) []row { return minus(a, minus(a, b)) }},
	{"INTERSECT", func(a, b []row) []row { return distinct(minus(a, minus(a, b))) }},
	{"EXCEPT ALL", minus[row]},
	{"EXCEPT", func(a, b []row) []row { return minus(distinct(a), b) }},
}

// top keeps the n rows with the largest v, for which NULL counts, and of ties the smaller k.
func top(rows []row, n int, byKey bool) (best []row) {
	rows = slices.Clone(rows)
	slices.SortFunc(rows, func(a, b row) int { return cmp.Or(b.v-a.v, a.k-b.k) })
	for _, r := range rows {
		if len(keep(best, func(other row) bool { return !byKey || other.k == r.k })) < n {
			best = append(best, r)
		}
	}
	return best
}
