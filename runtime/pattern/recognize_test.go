package pattern_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/pattern"
)

var seeds = flag.Uint64("seeds", 300, "how many random patterns to try")

func randomRowPattern(rng *rand.Rand, depth int, excludes bool) string {
	inner := func() string { return randomRowPattern(rng, depth-1, excludes) }
	var text string
	switch kind := rng.IntN(20); {
	case depth > 0 && kind < 6:
		text = "(" + inner() + " " + inner() + ")"
	case depth > 0 && kind < 9:
		text = "(" + inner() + " | " + inner() + ")"
	case depth > 0 && kind == 9:
		text = "PERMUTE(" + inner() + ", " + pick(rng, "A, B", "C", "B?, C") + ")"
	case depth > 0 && kind == 10 && excludes:
		text = "{- " + inner() + " -}"
	case kind == 11:
		text = pick(rng, "()", "^")
	default:
		text = pick(rng, "A", "B", "C")
	}
	if rng.IntN(2) == 0 {
		text += pick(rng, "*", "+", "+", "?", "{2}", "{1,3}", "{2,}", "{,2}") + pick(rng, "", "", "?")
	}
	return text
}

// randomRecognize returns a query, its naive form, and whether that knows when each result is due.
func randomRecognize(t *testing.T, rng *rand.Rand) (query string, n *naive, timed bool) {
	rows := pick(rng, "", "", "ALL ROWS PER MATCH", "ALL ROWS PER MATCH OMIT EMPTY MATCHES", "ALL ROWS PER MATCH WITH UNMATCHED ROWS")
	skip := pick(rng, "", "", "AFTER MATCH SKIP TO NEXT ROW", "AFTER MATCH SKIP TO LAST B", "AFTER MATCH SKIP TO FIRST C", "ALL MATCHES")
	deadline := pick(rng, "", "", "", "WITHIN 4 MS", "WITHIN INCLUSIVE 3 MS", "DURATION 3 MS", "DURATION MULTIPLES OF 2 MS")
	all, unmatched := skip == "ALL MATCHES", strings.Contains(rows, "UNMATCHED")
	if unmatched && (all || strings.Contains(deadline, "MULTIPLES")) {
		rows, unmatched = "", false
	}
	var text string
	for !strings.Contains(text, "A") || !strings.Contains(text, "B") || !strings.Contains(text, "C") {
		text = randomRowPattern(rng, 2, !all && !unmatched) + " " + randomRowPattern(rng, 1, false)
	}
	n = &naive{errors: map[int64]bool{}, numbered: !all && !strings.Contains(deadline, "MULTIPLES") && rng.IntN(2) == 0}
	usable := conditions[:pick(rng, 5, 7, plainConditions)]
	if n.numbered {
		usable = conditions[:pick(rng, 5, 7, plainConditions+1)]
	}
	timed = deadline != "" || rng.IntN(3) > 0
	if !timed {
		usable, n.ahead = slices.Concat(usable, conditions[plainConditions+1:]), rng.IntN(2) == 0
	}
	var defines []string
	for v := range n.defined {
		n.defined[v] = pick(rng, usable...)
		defines = append(defines, fmt.Sprintf("%c AS %s", 'A'+v, n.defined[v].text))
	}
	columns := "k, m1, m2, m3, m4, m5, m6, m7, m8, m9"
	if rows != "" {
		columns += ", id"
	}
	query = fmt.Sprintf("SELECT %s FROM s MATCH_RECOGNIZE (PARTITION BY k MEASURES %s %s %s PATTERN (%s) %s SUBSET U = (A, B) DEFINE %s);",
		columns, n.measures(), rows, skip, text, deadline, strings.Join(defines, ", "))
	n.Recognize = parseSelect(t, query).From[0].(*lang.Source).Recognize
	return query, n, timed && (!unmatched || n.Duration == nil)
}

func parseSelect(t *testing.T, query string) *lang.Select {
	statements, err := weir.NewSession(weir.Options{}).Parse(weir.Script{Text: query})
	if err != nil {
		t.Fatalf("%s\n%v", query, err)
	}
	return statements[0].Statement.(*lang.CreateQuery).Query.Body.(*lang.Select)
}

func withoutTimes(lines []string) []string {
	for i, line := range lines {
		_, lines[i], _ = strings.Cut(line, " ")
	}
	return lines
}

func TestRecognizeAgreesWithBacktracking(t *testing.T) {
	compared := 0
	for seed := range *seeds {
		rng := rand.New(rand.NewPCG(seed, 1))
		pattern.SetCrowd(t, pick(rng, 8, -4, -1000))
		query, n, timed := randomRecognize(t, rng)
		events := randomEvents(rng, 20, 2, 1)
		n.end = events[len(events)-1].time + rng.Int64N(6)
		var want []string
		for k := range int64(2) {
			want = append(want, n.run(slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.k != k }))...)
		}
		if n.steps > mostSteps/10 {
			continue
		}
		got, reasons := runEveryWay(t, query, events, n.end)
		if !timed {
			got, want = withoutTimes(got), withoutTimes(want)
		}
		if checkSameLines(t, query, events, got, want); len(reasons) != len(n.errors) {
			t.Fatalf("%s\n%v\ngot the errors %v, want them for the rows %v", query, events, reasons, n.errors)
		}
		compared += len(want)
	}
	if compared < int(*seeds) {
		t.Errorf("only %d results were compared", compared)
	}
}
