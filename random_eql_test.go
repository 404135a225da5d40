package weir

import (
	"fmt"
	"slices"
)

// moment is a step of an EQL query: the expiries of an instant, or one of its arrivals.
type moment struct {
	time int
	// seen is the number of the last event that has arrived.
	seen int
}

// retained gives the events that a RETAIN holds at a step, from all the steps up to it.
type retained func(steps []moment) []event

func (g *generator) retain(events []event) (sql string, held retained, lastEntry int) {
	length, n, keyed := 1+g.IntN(8), 1+g.IntN(3), g.IntN(2) == 0
	var rule func(t int, arrived []event) []event
	kind := g.IntN(6)
	switch kind {
	case 0:
		sql, rule = fmt.Sprintf("%d EVENTS", n), func(_ int, arrived []event) []event { return lastRows(n, 1)(arrived) }
	case 1:
		sql, rule = nanos(length), func(t int, arrived []event) []event { return within(arrived, t-length, t) }
	case 2:
		sql, rule = "ALL", func(_ int, arrived []event) []event { return arrived }
	case 3:
		sql, rule = fmt.Sprintf("BATCH OF %d EVENTS", n), func(_ int, arrived []event) []event { return lastRows(n, n)(arrived) }
	case 4:
		sql, rule = "BATCH OF "+nanos(length), func(t int, arrived []event) []event { return hopWindow(length, length)(arrived, t/length*length) }
		if len(events) > 0 {
			lastEntry = (events[len(events)-1].time/length + 1) * length
		}
	case 5:
		sql, rule = fmt.Sprintf("%d BASED ON v", n), func(_ int, arrived []event) []event { return rangeOn(n)(arrived) }
	}
	held = func(steps []moment) []event {
		now := steps[len(steps)-1]
		return perKey(keep(events, func(e event) bool { return e.arrival <= now.seen }), keyed, func(own []event) []event { return rule(now.time, own) })
	}
	if kind < 5 && g.IntN(3) == 0 {
		clause, narrow := g.narrowing()
		sql, held = sql+clause, replayed(held, func(events []event) []event { return perKey(events, keyed, narrow) })
	}
	if keyed {
		sql += " PARTITION BY k"
	}
	return " RETAIN " + sql, held, lastEntry
}

func (g *generator) narrowing() (string, func([]event) []event) {
	if g.IntN(2) == 0 {
		return " WITH UNIQUE v", func(events []event) []event {
			return keep(events, func(e event) bool {
				return !slices.ContainsFunc(events, func(later event) bool { return later.v == e.v && later.arrival > e.arrival })
			})
		}
	}
	return " WITH 2 SMALLEST v", func(events []event) []event {
		return keep(events, func(e event) bool {
			return len(keep(events, func(better event) bool { return better.v < e.v || better.v == e.v && better.arrival > e.arrival })) < 2
		})
	}
}

// replayed narrows a window step by step: an event that has been turned away does not come back.
func replayed(window retained, narrow func([]event) []event) retained {
	var held, before []event
	done := 0
	return func(steps []moment) []event {
		for ; done < len(steps); done++ {
			now := window(steps[:done+1])
			held, before = narrow(append(minus(held, minus(before, now)), minus(now, before)...)), now
		}
		return held
	}
}

func (g *generator) moments(end int) (steps []moment) {
	arrivals, seen := slices.Concat(g.streams["s"], g.streams["u"]), -1
	slices.SortFunc(arrivals, func(a, b event) int { return a.arrival - b.arrival })
	for t := range end + 1 {
		steps = append(steps, moment{t, seen})
		for _, e := range within(arrivals, t-1, t) {
			seen = e.arrival
			steps = append(steps, moment{t, seen})
		}
	}
	return steps
}

// eqlInput gives a FROM clause, whose rows keep their identity in their arrival number.
func (g *generator) eqlInput() (string, retained, int) {
	clause, left, lastEntry := g.retain(g.streams["s"])
	if g.IntN(3) > 0 {
		return "s" + clause, left, lastEntry
	}
	name, on := pick(g, "s", "u"), pick(g, joinConditions...)
	otherClause, right, otherEntry := g.retain(g.streams[name])
	sql := fmt.Sprintf("(SELECT %s FROM s AS a%s, %s AS b%s WHERE %s)", joinedColumns, clause, name, otherClause, on.sql)
	return sql, func(steps []moment) (pairs []event) {
		others := right(steps)
		for _, a := range left(steps) {
			for _, b := range keep(others, func(b event) bool { return on.holds(a.row, b.row) }) {
				pairs = append(pairs, event{row: joinedRow(a.row, b.row), arrival: a.arrival*100 + b.arrival})
			}
		}
		return pairs
	}, max(lastEntry, otherEntry)
}

func (g *generator) eql() (string, []event) {
	from, held, lastEntry := g.eqlInput()
	f, aggregated, removes := g.aggregate(), g.IntN(2) == 0, g.IntN(3) == 0
	sql := "k, v FROM " + from
	if aggregated {
		sql = "k, " + f.sql("") + " AS v FROM " + from + " GROUP BY k"
	}
	mode, period := "", 2+g.IntN(4)
	if removes {
		sql = "RSTREAM " + sql
	} else if g.IntN(3) == 0 {
		g.end = lastInstant
		mode = pick(g, "ALL", "LAST")
		sql += " OUTPUT " + mode + " EVERY " + nanos(period)
	}
	var emitted, before, touched []event
	var waiting []row
	steps := g.moments(max(g.end, lastEntry))
	for i, step := range steps {
		now := held(steps[:i+1])
		shown, hidden := now, before
		if removes {
			shown, hidden = before, now
		}
		groupsOf := func(changed []event) []row {
			return keep(f.grouped(rowsOf(shown), true, false), func(group row) bool {
				return slices.ContainsFunc(changed, func(e event) bool { return e.k == group.k })
			})
		}
		changed := slices.Concat(minus(now, before), minus(before, now))
		rows := rowsOf(minus(shown, hidden))
		if aggregated {
			rows = groupsOf(changed)
		}
		if mode == "LAST" && !aggregated && len(rows) > 1 {
			// The contract leaves open which row of one step is the last.
			return g.eql()
		}
		if mode != "" {
			waiting, touched, rows = append(waiting, rows...), append(touched, changed...), nil
		}
		if mode != "" && step.time%period == 0 && (i == 0 || steps[i-1].time < step.time) {
			rows = map[string][]row{"ALL": waiting, "LAST": waiting[max(len(waiting)-1, 0):]}[mode]
			if aggregated {
				rows = groupsOf(map[string][]event{"ALL": now, "LAST": touched}[mode])
			}
			waiting, touched = nil, nil
		}
		for _, r := range rows {
			emitted = append(emitted, event{row: r, time: step.time, sign: "+"})
		}
		before = now
	}
	return "SELECT " + sql, emitted
}
