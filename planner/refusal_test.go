package planner

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir-cql/weir/lang"
)

// wantRefusal compiles statements after the declaration of a stream s.
func wantRefusal(t *testing.T, text, says string) {
	t.Helper()
	statements, err := lang.Parse(&lang.File{Text: "CREATE STREAM s (x BIGINT, j JSON); " + text}, nil)
	p := New(nil, true)
	for i := 0; i < len(statements) && err == nil; i++ {
		_, err = p.Apply(statements[i], Moment{})
	}
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("%.80s: want %q, got %v", text, says, err)
	}
}

func TestNoClauseIsIgnored(t *testing.T) {
	for text, says := range map[string]string{
		"SELECT LAG(x) FILTER (WHERE x > 1) OVER () FROM s":                  "LAG is not an aggregate",
		"SELECT ROW_NUMBER() FILTER (WHERE x > 1) OVER () FROM s":            "ROW_NUMBER is not an aggregate",
		"SELECT FIRST_VALUE(x ORDER BY x DESC) OVER () FROM s":               "takes no ORDER BY",
		"SELECT LAST_VALUE(DISTINCT x) OVER () FROM s":                       "takes no DISTINCT",
		"SELECT PREV(1, x) FILTER (WHERE x > 1) FROM s RETAIN 5 EVENTS":      "PREV is not an aggregate",
		"CREATE FUNCTION f(a) AS a; SELECT f(x) FILTER (WHERE x > 1) FROM s": "F is not an aggregate",
		"SELECT x FROM s NATURAL JOIN UNNEST(j) AS u":                        "UNNEST takes a comma",
	} {
		wantRefusal(t, text, says)
	}
}

func TestFormsThatDoubleAtEachLevelAreRefused(t *testing.T) {
	for form, says := range map[string]string{
		"(%s)::JSON -> -1":                     "expands to more than",
		"(j -> (%s)::INT)::INT":                "expands to more than",
		"((%s) < ANY (1, 2))::INT":             "expands to more than",
		"(SELECT (%s) < ALL (1, 2))::INT":      "expands to more than",
		"CASE WHEN x > 1 THEN (SELECT %s) END": "more than 10000 sources, subqueries",
		"(SELECT %s EXCEPT SELECT 0)":          "more than 10000 sources, subqueries",
	} {
		e := "x"
		for range 40 {
			e = fmt.Sprintf(form, e)
		}
		wantRefusal(t, "SELECT "+e+" FROM s", says)
	}
}
