package pattern_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
)

// attempt is a match so far: the variables, as letters, of a key's rows from start on. A small letter is excluded.
type attempt struct {
	rows   []event
	start  int
	labels string
	number int64
}

// valueAt returns v of the row some distance from the current one.
func (a attempt) valueAt(shift int) int64 {
	if row := a.start + len(a.labels) - 1 + shift; row >= 0 && row < len(a.rows) {
		return a.rows[row].v
	}
	return null
}

func (a attempt) rowsOf(variables string) (rows []event) {
	for i, label := range strings.ToUpper(a.labels) {
		if strings.ContainsRune(variables, label) {
			rows = append(rows, a.rows[a.start+i])
		}
	}
	return rows
}

// nth counts from the end if n is negative.
func (a attempt) nth(variables string, n int) event {
	rows := a.rowsOf(variables)
	if n < 0 {
		n += len(rows)
	}
	if n < 0 || n >= len(rows) {
		return event{id: null, v: null}
	}
	return rows[n]
}

func (a attempt) sum(variables string) int64 {
	sum := int64(null)
	for _, row := range a.rowsOf(variables) {
		if row.v != null {
			sum = max(sum, 0) + row.v
		}
	}
	return sum
}

func less(a, b int64) bool { return a != null && b != null && a < b }

type condition struct {
	text  string
	holds func(attempt) bool
}

// conditions has those that need no later row first, then one with MATCH_NUMBER, and last those with NEXT.
var conditions = []condition{
	{"TRUE", func(attempt) bool { return true }},
	{"v < 2", func(a attempt) bool { return less(a.valueAt(0), 2) }},
	{"v > 0", func(a attempt) bool { return less(0, a.valueAt(0)) }},
	{"v < PREV(v)", func(a attempt) bool { return less(a.valueAt(0), a.valueAt(-1)) }},
	{"PREV(COALESCE(v, 9), 2) > v", func(a attempt) bool {
		return a.start+len(a.labels) > 2 && (a.valueAt(-2) == null && a.valueAt(0) != null || less(a.valueAt(0), a.valueAt(-2)))
	}},
	{"v > A.v", func(a attempt) bool { return less(a.nth("A", -1).v, a.valueAt(0)) }},
	{"v < PREV(B.v)", func(a attempt) bool {
		last := strings.LastIndex(strings.ToUpper(a.labels), "B")
		return last >= 0 && less(a.valueAt(0), a.valueAt(last-len(a.labels)))
	}},
	{"v > 0 AND FIRST(v) < 3", func(a attempt) bool { return less(0, a.valueAt(0)) && less(a.nth("ABC", 0).v, 3) }},
	{"(LAST(U.v, 1) < v) IS NOT TRUE", func(a attempt) bool { return !less(a.nth("AB", -2).v, a.valueAt(0)) }},
	{"(FIRST(B.v, 1) < 2) IS NOT TRUE", func(a attempt) bool { return !less(a.nth("B", 1).v, 2) }},
	{"COALESCE(SUM(U.v), 0) < 5", func(a attempt) bool { return a.sum("AB") < 5 }},
	{"COUNT(*) < 4 AND COUNT(C.*) < 2", func(a attempt) bool { return len(a.labels) < 4 && len(a.rowsOf("C")) < 2 }},
	{"PREV(CLASSIFIER()) IS DISTINCT FROM 'B'", func(a attempt) bool {
		return len(a.labels) < 2 || !strings.EqualFold(a.labels[len(a.labels)-2:][:1], "B")
	}},
	{"v + MATCH_NUMBER() <> 3", func(a attempt) bool { return a.valueAt(0) != null && a.valueAt(0)+a.number != 3 }},
	{"v < NEXT(v)", func(a attempt) bool { return less(a.valueAt(0), a.valueAt(1)) }},
	{"v > 0 AND NEXT(v, 2) > 0", func(a attempt) bool { return less(0, a.valueAt(0)) && less(0, a.valueAt(2)) }},
}

const plainConditions = 13

// naive is MATCH_RECOGNIZE by backtracking, over all the rows of one key.
type naive struct {
	*lang.Recognize
	defined [3]condition
	// numbered and ahead say whether the measures have MATCH_NUMBER and NEXT.
	numbered, ahead bool
	end             int64
	// limit is the first row that an attempt may not take, and reached the furthest that it has tried.
	limit, reached int
	steps          int
	errors         map[int64]bool
}

const mostSteps = 200_000

// search calls then for each way to match a pattern, the most preferred first, until it returns true.
func (n *naive) search(p *lang.RowPattern, a attempt, excluded bool, then func(attempt) bool) bool {
	if n.steps++; n.steps > mostSteps {
		return false
	}
	switch p.Kind {
	case lang.RowVariable:
		row := a.start + len(a.labels)
		n.reached = max(n.reached, row)
		if a.labels += p.Variable.Text; excluded {
			a.labels = a.labels[:len(a.labels)-1] + strings.ToLower(p.Variable.Text)
		}
		return row < n.limit && n.defined[p.Variable.Text[0]-'A'].holds(a) && then(a)
	case lang.RowAlternation:
		return slices.ContainsFunc(p.Operands, func(p *lang.RowPattern) bool { return n.search(p, a, excluded, then) })
	case lang.RowPermute:
		return slices.ContainsFunc(permutations(p.Operands), func(order []*lang.RowPattern) bool { return n.sequence(order, a, excluded, then) })
	case lang.RowStart:
		return a.start+len(a.labels) == 0 && then(a)
	case lang.RowRepeat:
		return n.repeat(p, 0, a, excluded, then)
	}
	return n.sequence(p.Operands, a, excluded || p.Kind == lang.RowExclusion, then)
}

func permutations(of []*lang.RowPattern) (all [][]*lang.RowPattern) {
	if len(of) == 1 {
		return [][]*lang.RowPattern{of}
	}
	for i := range of {
		for _, rest := range permutations(slices.Concat(of[:i], of[i+1:])) {
			all = append(all, slices.Concat(of[i:i+1], rest))
		}
	}
	return all
}

func (n *naive) sequence(parts []*lang.RowPattern, a attempt, excluded bool, then func(attempt) bool) bool {
	if len(parts) == 0 {
		return then(a)
	}
	return n.search(parts[0], a, excluded, func(a attempt) bool { return n.sequence(parts[1:], a, excluded, then) })
}

func (n *naive) repeat(p *lang.RowPattern, done int, a attempt, excluded bool, then func(attempt) bool) bool {
	again := func() bool {
		return done != p.Max && n.search(p.Operands[0], a, excluded, func(longer attempt) bool {
			if done >= p.Min && len(longer.labels) == len(a.labels) {
				return then(longer)
			}
			return n.repeat(p, done+1, longer, excluded, then)
		})
	}
	switch {
	case done < p.Min:
		return again()
	case p.Reluctant:
		return then(a) || again()
	}
	return again() || then(a)
}

// ways lists the different matches that a test accepts: all with ALL MATCHES, or else the first.
func (n *naive) ways(a attempt, accepts func(attempt) bool) (found []attempt) {
	n.search(n.Pattern, a, false, func(a attempt) bool {
		if accepts(a) && !slices.ContainsFunc(found, func(other attempt) bool { return other.labels == a.labels }) {
			found = append(found, a)
		}
		return len(found) > 0 && !n.AllMatches
	})
	return found
}

func rowsUpTo(rows []event, time int64) int {
	count := 0
	for count < len(rows) && rows[count].time <= time {
		count++
	}
	return count
}

type timedMatch struct {
	attempt
	at int64
}

// matchesFrom returns the matches of an attempt with their times, and the time at which it is over.
func (n *naive) matchesFrom(a attempt) (matches []timedMatch, over int64) {
	first := a.rows[a.start].time
	if n.Duration != nil {
		for due := first + n.Duration.Nanos/milli; due <= n.end; due += n.Duration.Nanos / milli {
			n.limit = rowsUpTo(a.rows, due)
			for _, found := range n.ways(a, func(a attempt) bool { return a.start+len(a.labels) == n.limit }) {
				matches = append(matches, timedMatch{found, due})
			}
			if !n.Multiples {
				break
			}
		}
		return matches, 0
	}
	n.limit, n.reached, over = len(a.rows), a.start, n.end
	if n.Within != nil {
		due := first + n.Within.Nanos/milli
		if n.limit, over = rowsUpTo(a.rows, due-1), min(due, n.end); n.WithinInclusive {
			n.limit = rowsUpTo(a.rows, due)
		}
	}
	ways := n.ways(a, func(a attempt) bool { return a.labels != "" || !n.AllMatches })
	if n.reached < n.limit {
		over = a.rows[n.reached].time
	}
	for _, found := range ways {
		if matches = append(matches, timedMatch{found, over}); n.AllMatches {
			matches[len(matches)-1].at = a.rows[a.start+len(found.labels)-1].time
		}
	}
	return matches, over
}

func (n *naive) resume(a attempt) int {
	at := strings.Index(strings.ToUpper(a.labels), n.SkipTo.Text)
	switch {
	case n.AllMatches || a.labels == "" || n.Skip == lang.SkipToNextRow:
		return a.start + 1
	case n.Skip == lang.SkipPastLastRow:
		return a.start + len(a.labels)
	case n.Skip == lang.SkipToLast:
		at = strings.LastIndex(strings.ToUpper(a.labels), n.SkipTo.Text)
	}
	if at <= 0 {
		n.errors[a.rows[a.start].id] = true
		return a.start + len(a.labels)
	}
	return a.start + at
}

func (n *naive) run(rows []event) (lines []string) {
	inTurn := !n.AllMatches && (n.Skip != lang.SkipToNextRow || n.numbered)
	var number, earlierOver int64
	// skippedAt has the time from which each row's attempt is skipped.
	skippedAt, covered := map[int]int64{}, 0
	for start := range rows {
		var matches []timedMatch
		if _, skipped := skippedAt[start]; !skipped || n.Multiples {
			var over int64
			matches, over = n.matchesFrom(attempt{rows: rows, start: start, number: number + 1})
			earlierOver = max(earlierOver, over)
		}
		for _, m := range matches {
			if at, skipped := skippedAt[start]; skipped && at <= m.at {
				break
			} else if inTurn {
				m.at = max(m.at, earlierOver)
			}
			number, covered = number+1, max(covered, start+max(len(m.labels), 1))
			lines = append(lines, n.lines(m)...)
			for row := n.resume(m.attempt) - 1; row > start; row-- {
				if at, skipped := skippedAt[row]; !skipped || m.at < at {
					skippedAt[row] = m.at
				}
			}
		}
		if start >= covered && n.Rows == lang.AllRowsWithUnmatched {
			lines = append(lines, fmt.Sprintf("@%d %d%s %d", earlierOver, rows[start].k, strings.Repeat(" null", 9), rows[start].id))
		}
	}
	return lines
}

func (n *naive) measures() string {
	number, next := "0", "0"
	if n.numbered {
		number = "MATCH_NUMBER()"
	}
	if n.ahead {
		next = "NEXT(v)"
	}
	return number + " m1, " + next + " m2, FIRST(id) m3, LISTAGG(CLASSIFIER()) m4, LAST(A.id, 1) m5, FINAL LAST(U.id) m6, " +
		"SUM(B.v) m7, FINAL COUNT(*) m8, PREV(FIRST(v)) m9"
}

func (n *naive) lines(m timedMatch) (lines []string) {
	line := func(running attempt, own int) string {
		number, next, labels, before := int64(0), int64(0), "null", int64(null)
		if n.numbered {
			number = m.number
		}
		if n.ahead {
			next = null
		}
		if running.labels != "" {
			labels, before = `"`+strings.ToUpper(running.labels)+`"`, running.valueAt(-len(running.labels))
			if n.ahead {
				next = running.valueAt(1)
			}
		}
		text := fmt.Sprintf("@%d %d %d %s %s %s %s %s %s %d %s", m.at, m.rows[0].k, number, shown(next), shown(running.nth("ABC", 0).id), labels,
			shown(running.nth("A", -2).id), shown(m.nth("AB", -1).id), shown(running.sum("B")), len(m.labels), shown(before))
		if n.Rows != lang.OneRow {
			text += fmt.Sprint(" ", m.rows[own].id)
		}
		return text
	}
	if n.Rows == lang.OneRow || m.labels == "" && n.Rows != lang.AllRowsOmitEmpty {
		return []string{line(m.attempt, m.start)}
	}
	for i, label := range m.labels {
		if running := m.attempt; label <= 'Z' {
			running.labels = m.labels[:i+1]
			lines = append(lines, line(running, m.start+i))
		}
	}
	return lines
}
