package weir

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// generator makes a random script, and beside each part of its query the naive evaluator's answer.
type generator struct {
	*rand.Rand
	inserts []string
	streams map[string][]event
	// table has what the table r holds after each instant at which it is written.
	table map[int][]row
	// end is the script's last instant.
	end int
}

func newGenerator(seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), streams: map[string][]event{}, table: map[int][]row{}}
	var table []row
	for arrival := range 5 + g.IntN(25) {
		g.end += pick(g, 0, 0, 1, 1, 1, 2, 3)
		r := row{k: pick(g, 0, 0, 1, 1, 2, null), v: pick(g, 0, 1, 2, 3, 3, 4, null)}
		target := pick(g, "s", "s", "s", "u", "u", "r")
		if target == "r" && r.k == null {
			r.k = 2
		}
		k, v := r.values("'", "NULL")
		statement := fmt.Sprintf("INSERT INTO %s VALUES (%s, %s)", target, k, v)
		if target == "r" {
			statement, table = g.write(statement, table, r)
			g.table[g.end] = table
		} else {
			g.streams[target] = append(g.streams[target], event{r, g.end, "+", arrival})
		}
		g.inserts = append(g.inserts, fmt.Sprintf("AT %s %s;", instant(g.end), statement))
	}
	return g
}

func (g *generator) write(insert string, table []row, r row) (string, []row) {
	switch g.IntN(5) {
	case 0:
		return "DELETE FROM r WHERE v > 2", keep(table, func(r row) bool { return !less(2, r.v) })
	case 1:
		table = slices.Clone(table)
		for i := range table {
			if less(table[i].v, 2) {
				table[i].v++
			}
		}
		return "UPDATE r SET v = v + 1 WHERE v < 2", table
	}
	return insert, append(keep(table, func(old row) bool { return old.k != r.k }), r)
}

func instant(t int) string { return fmt.Sprintf("TIMESTAMP '1970-01-01 00:00:00.%09d'", t) }
func nanos(n int) string   { return fmt.Sprintf("%d NANOSECONDS", n) }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) script(query string) string {
	return "CREATE STREAM s (k VARCHAR, v BIGINT); CREATE STREAM u (k VARCHAR, v BIGINT); CREATE TABLE r (k VARCHAR PRIMARY KEY, v BIGINT);\n" +
		query + ";\n" + strings.Join(g.inserts, "\n") + "\nADVANCE TIME TO " + instant(g.end) + ";"
}

func (g *generator) tableAt(t int) []row {
	for ; t >= 0; t-- {
		if rows, ok := g.table[t]; ok {
			return rows
		}
	}
	return nil
}

// relation is SQL, what it holds, and what the contract needs to know of its windows.
type relation struct {
	sql string
	at  contents
	windowFacts
	aggregated bool
}

type windowFacts struct {
	steps []int
	// lastEntry is when the last row enters a window.
	lastEntry int
	// kinds has a letter for each window: (p)eriodic, (s)liding or (o)ther.
	kinds string
}

func (f windowFacts) and(other windowFacts) windowFacts {
	return windowFacts{slices.Concat(f.steps, other.steps), max(f.lastEntry, other.lastEntry), f.kinds + other.kinds}
}

func (f windowFacts) only(kind string) bool {
	return f.kinds != "" && strings.Trim(f.kinds, kind) == ""
}

// source gives something to stand in FROM.
func (g *generator) source(depth int) relation {
	switch choice := g.IntN(10); {
	case choice == 0:
		r := relation{sql: "r", at: g.tableAt}
		for t := range g.table {
			if len(minus(g.tableAt(t), g.tableAt(t-1)))+len(minus(g.tableAt(t-1), g.tableAt(t))) > 0 {
				r.steps = append(r.steps, t)
			}
		}
		return r
	case choice < 4 && depth > 0:
		r := g.relation(depth - 1)
		r.sql, r.aggregated = "("+r.sql+")", false
		return r
	case choice == 4 && depth > 0:
		// The clock runs on until all has happened, so that neither query's end matters.
		g.end = lastInstant
		sql, events := g.stream(depth - 1)
		return g.windowed("("+sql+")", events, false)
	}
	name := pick(g, "s", "u")
	return g.windowed(name, g.streams[name], true)
}

// windowed puts a window on a stream. Some windows need to know the order within an instant.
func (g *generator) windowed(from string, events []event, inArrivalOrder bool) relation {
	length, slide, n := 1+g.IntN(8), 1+g.IntN(4), 1+g.IntN(3)
	sql, window, kind := "", naiveWindow(nil), "o"
	soFar := func(keyed bool, inner naiveWindow, rule func([]event) []event) naiveWindow {
		return func(events []event, t int) []event { return perKey(inner(events, t), keyed, rule) }
	}
	all, choices := rangeWindow(2*lastInstant, 1), 3
	if inArrivalOrder {
		choices = 12
	}
	switch g.IntN(choices) {
	case 0:
		sql, window = "NOW", rangeWindow(1, 1)
	case 1:
		sql, window = "RANGE "+nanos(length), rangeWindow(length, 1)
	case 2:
		sql, window, kind = "RANGE "+nanos(length)+" SLIDE "+nanos(slide), rangeWindow(length, slide), "s"
	case 3:
		sql, window, kind = "TUMBLE "+nanos(length), hopWindow(length, length), "p"
	case 4:
		sql, window, kind = "HOP "+nanos(length)+" SLIDE "+nanos(slide), hopWindow(length, slide), "p"
	case 5:
		sql, window, kind = "SESSION "+nanos(slide)+" PARTITION BY k", sessionWindow(slide), "p"
	case 6:
		sql, window = fmt.Sprintf("ROWS %d SLIDE %d", n, slide), soFar(false, all, lastRows(n, slide))
	case 7:
		sql, window = fmt.Sprintf("PARTITION BY k ROWS %d", n), soFar(true, all, lastRows(n, 1))
	case 8:
		sql, window = fmt.Sprintf("PARTITION BY k ROWS %d RANGE %s", n, nanos(length)), soFar(true, rangeWindow(length, 1), lastRows(n, 1))
	case 9:
		sql, kind = fmt.Sprintf("PARTITION BY k ROWS %d RANGE %s SLIDE %s", n, nanos(length), nanos(slide)), "s"
		window = soFar(true, rangeWindow(length, slide), lastRows(n, 1))
	case 10:
		sql, window = fmt.Sprintf("RANGE %d ON v", n), soFar(false, all, rangeOn(n))
	case 11:
		sql, window, kind = "RANGE UNBOUNDED SLIDE "+nanos(slide), rangeWindow(2*lastInstant, slide), "s"
	}
	r := relation{sql: from + " [" + sql + "]", at: remembered(func(t int) []row { return rowsOf(window(events, t)) })}
	r.kinds = kind
	var before []event
	for t := range lastInstant + 1 {
		held := window(events, t)
		entered := len(minus(held, before)) > 0 || kind == "p" && len(held) > 0
		if entered {
			r.lastEntry = t
		}
		if entered || len(minus(before, held)) > 0 || kind == "s" && t%slide == 0 && len(held) > 0 {
			r.steps = append(r.steps, t)
		}
		before = held
	}
	return r
}

func plainRows(rows []row) []row {
	plain := make([]row, len(rows))
	for i, r := range rows {
		plain[i] = r.plain()
	}
	return plain
}

// aggregate gives one call, or a weighted sum of DISTINCT calls with filters, which mostly share their sets.
func (g *generator) aggregate() naiveAggregate {
	if g.IntN(3) > 0 {
		return pick(g, naiveAggregates...)
	}
	sum := naiveAggregate{"0", func([]row) int { return 0 }}
	for weight := range 1 + g.IntN(4) {
		call, filter, others := pick(g, distinctAggregates...), pick(g, aggregateFilters...), sum.over
		sum.format += fmt.Sprintf(" + %d * %s", weight+1, call.sql(filter.sql+"%[1]s"))
		sum.over = func(rows []row) int { return others(rows) + (weight+1)*call.over(keep(rows, filter.passes)) }
	}
	return sum
}

// relation gives a query without a stream operator.
func (g *generator) relation(depth int) relation {
	a := g.source(depth)
	r := relation{windowFacts: a.windowFacts}
	where, passes := "", func(row) bool { return true }
	if g.IntN(2) == 0 {
		where, passes = " WHERE v > 1", func(r row) bool { return less(1, r.v) }
	}
	input := func(t int) []row { return keep(a.at(t), passes) }
	byKey := g.IntN(2) == 0
	switch g.IntN(9) {
	case 0:
		r.sql, r.at = "SELECT k, v FROM "+a.sql+where, input
	case 1:
		r.sql, r.at = "SELECT DISTINCT k, v FROM "+a.sql+where, func(t int) []row { return distinct(plainRows(input(t))) }
	case 2, 3:
		f := g.aggregate()
		r.sql, r.aggregated = "SELECT '0' AS k, "+f.sql("")+" AS v FROM "+a.sql+where, true
		if byKey {
			r.sql = "SELECT k, " + f.sql("") + " AS v FROM " + a.sql + where + " GROUP BY k"
		}
		r.at = func(t int) []row { return f.grouped(input(t), byKey, !byKey && !a.only("p")) }
	case 4:
		n := 1 + g.IntN(2)
		r.sql = fmt.Sprintf("SELECT k, v FROM %s%s%s ORDER BY v DESC LIMIT %d", a.sql, where, map[bool]string{true: " PARTITION BY k"}[byKey], n)
		r.at = func(t int) []row { return top(plainRows(input(t)), n, byKey) }
	case 5:
		b, op := g.source(depth), pick(g, setOperations...)
		r.sql, r.windowFacts = "SELECT k, v FROM "+a.sql+where+" "+op.sql+" SELECT k, v FROM "+b.sql, a.and(b.windowFacts)
		r.at = func(t int) []row { return op.of(plainRows(input(t)), plainRows(b.at(t))) }
	case 6, 7:
		b, on, kind := g.source(depth), pick(g, joinConditions...), pick(g, "INNER", "INNER", "LEFT", "RIGHT", "FULL")
		r.sql, r.windowFacts = fmt.Sprintf("SELECT %s FROM %s AS a %s JOIN %s AS b ON %s", joinedColumns, a.sql, kind, b.sql, on.sql), a.and(b.windowFacts)
		r.at = func(t int) []row { return on.join(kind, a.at(t), b.at(t)) }
	case 8:
		r = g.withSubquery(a, g.source(depth))
	}
	computed := r.at
	r.at = remembered(func(t int) []row { return plainRows(computed(t)) })
	return r
}

func (g *generator) withSubquery(a, b relation) relation {
	on, f := pick(g, joinConditions...), g.aggregate()
	inner := " FROM " + b.sql + " AS b WHERE " + on.sql
	// In a branch, the subquery may divide by the outer row's v, which is 0 only outside it.
	branch := g.IntN(3) == 0
	taken := func(r row) bool { return !branch || less(0, r.v) }
	if branch {
		inner += pick(g, "", " AND 0 / a.v = 0", " AND COALESCE(b.v * 2, 0) >= 0")
	}
	inBranch := func(value string) string {
		if branch {
			return "CASE WHEN v > 0 THEN " + value + " END"
		}
		return value
	}
	r := relation{windowFacts: a.and(b.windowFacts)}
	var answer func(a row, matches, all []row) (row, bool)
	switch g.IntN(5) {
	case 0:
		r.sql = " WHERE " + inBranch("EXISTS (SELECT 1"+inner+")")
		answer = func(a row, matches, _ []row) (row, bool) { return a, taken(a) && len(matches) > 0 }
	case 1:
		r.sql = " WHERE v IN (SELECT v FROM " + b.sql + " AS b)"
		answer = func(a row, _, all []row) (row, bool) {
			return a, slices.ContainsFunc(all, func(b row) bool { return equal(a.v, b.v) })
		}
	case 2:
		r.sql = " WHERE " + inBranch("v NOT IN (SELECT v"+inner+")")
		answer = func(a row, matches, _ []row) (row, bool) {
			return a, taken(a) && !slices.ContainsFunc(matches, func(b row) bool { return a.v == b.v || a.v == null || b.v == null })
		}
	case 3:
		r.sql = " WHERE v < ALL (SELECT v FROM " + b.sql + " AS b)"
		answer = func(a row, _, all []row) (row, bool) {
			return a, !slices.ContainsFunc(all, func(b row) bool { return !less(a.v, b.v) })
		}
	case 4:
		if strings.Contains(b.sql, "SESSION") {
			return g.withSubquery(a, b)
		}
		r.sql = "SELECT k, " + inBranch("(SELECT "+f.sql("")+inner+")") + " AS v FROM " + a.sql + " AS a"
		answer = func(a row, matches, _ []row) (row, bool) {
			if !taken(a) || len(matches) == 0 && b.only("p") {
				return row{k: a.k, v: null}, true
			}
			return row{k: a.k, v: f.over(matches)}, true
		}
	}
	if !strings.HasPrefix(r.sql, "SELECT") {
		r.sql = "SELECT k, v FROM " + a.sql + " AS a" + r.sql
	}
	r.at = func(t int) (rows []row) {
		for _, outer := range a.at(t) {
			if result, ok := answer(outer, keep(b.at(t), func(inner row) bool { return on.holds(outer, inner) }), b.at(t)); ok {
				rows = append(rows, result)
			}
		}
		return rows
	}
	return r
}

// emit works out what a query gives with a stream operator, or with none.
func (g *generator) emit(r relation, operator string) (events []event) {
	switch {
	case operator != "":
	case r.only("p"):
		operator = "ISTREAM"
	case r.only("s") && r.aggregated:
		operator = "RSTREAM"
	}
	var before []row
	for t := range max(g.end, r.lastEntry) + 1 {
		if !slices.Contains(r.steps, t) {
			continue
		}
		now := r.at(t)
		give := func(sign string, rows []row) {
			for _, r := range rows {
				events = append(events, event{r, t, sign, len(events)})
			}
		}
		switch operator {
		case "":
			give("-", minus(before, now))
			give("+", minus(now, before))
		case "ISTREAM":
			give("+", minus(now, before))
		case "DSTREAM":
			give("+", minus(before, now))
		case "RSTREAM":
			give("+", now)
		case "USING":
			give("+", keep(now, func(r row) bool { return !slices.ContainsFunc(before, func(old row) bool { return old.k == r.k }) }))
		}
		before = now
	}
	return events
}

// stream gives a query whose result is a stream.
func (g *generator) stream(depth int) (string, []event) {
	switch g.IntN(8) {
	case 0:
		return g.over()
	case 1:
		on, kind := pick(g, joinConditions...), pick(g, "INNER", "LEFT")
		var events []event
		for _, e := range g.streams["s"] {
			for _, r := range on.join(kind, []row{e.row}, g.tableAt(e.time)) {
				events = append(events, event{r, e.time, "+", len(events)})
			}
		}
		return fmt.Sprintf("SELECT %s FROM s AS a %s JOIN r AS b ON %s", joinedColumns, kind, on.sql), events
	case 2:
		r := g.relation(depth)
		return "ISTREAM(" + r.sql + ") DIFFERENCE USING (k)", g.emit(r, "USING")
	}
	r, operator := g.relation(depth), pick(g, "ISTREAM", "DSTREAM", "RSTREAM")
	return operator + "(" + r.sql + ")", g.emit(r, operator)
}

func (g *generator) over() (string, []event) {
	f, n, kind := g.aggregate(), g.IntN(5), g.IntN(4)
	call := f.sql(" OVER (PARTITION BY k " + [...]string{fmt.Sprintf("ROWS %d PRECEDING", n), "RANGE " + nanos(n) + " PRECEDING", "", ""}[kind] + ")")
	if kind == 3 {
		call = fmt.Sprintf("LAG(v, %d) OVER (PARTITION BY k)", n)
	}
	events := slices.Clone(g.streams["s"])
	for i, e := range events {
		own := keep(g.streams["s"], func(other event) bool { return other.k == e.k })
		rows := lastRows(n+1, 1)(own[:slices.Index(own, e)+1])
		events[i].v = f.over(rowsOf([...][]event{rows, within(own, e.time-n-1, e.time), within(own, -1, e.time), nil}[kind]))
		if kind == 3 {
			if events[i].v = null; len(rows) > n {
				events[i].v = rows[0].v
			}
		}
	}
	return "SELECT k, " + call + " AS v FROM s", events
}

func (g *generator) cql() (string, []event) {
	if g.IntN(3) == 0 {
		r := g.relation(g.IntN(3))
		return r.sql, g.emit(r, "")
	}
	return g.stream(g.IntN(3))
}
