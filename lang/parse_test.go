package lang

import (
	"errors"
	"strings"
	"sync"
	"testing"
)

func testParameter(name string) (string, bool) {
	value, ok := map[string]string{"n": "3", "negative": "-2.5", "yes": "true", "text": "x'); DROP ${n}"}[name]
	return value, ok
}

func parseText(text string) ([]Statement, error) {
	return Parse(&File{"x.cql", text}, testParameter)
}

func mustParse(t testing.TB, text string) []Statement {
	t.Helper()
	statements, err := parseText(text)
	if err != nil {
		t.Fatal(err)
	}
	return statements
}

func diagnosticOf(t *testing.T, text string) *Diagnostic {
	t.Helper()
	_, err := parseText(text)
	d, ok := errors.AsType[*Diagnostic](err)
	if !ok {
		t.Fatalf("%.80s: got %v, want a diagnostic", text, err)
	}
	return d
}

func firstSelect(statements []Statement) *Select {
	return statements[0].(*CreateQuery).Query.Body.(*Select)
}

type treeCase struct{ text, tree string }

// treeSuites gives each table the text that makes its cases scripts, and the part of the tree to compare.
var treeSuites = []struct {
	prefix string
	cases  []treeCase
	part   func([]Statement) any
}{
	{"SELECT ", expressionTrees, func(s []Statement) any { return firstSelect(s).Items[0] }},
	{"SELECT * FROM ", sourceTrees, func(s []Statement) any { return firstSelect(s).From }},
	{"SELECT * MATCHING ", patternTrees, func(s []Statement) any { return firstSelect(s).Matching }},
	{"", statementTrees, func(s []Statement) any { return s }},
}

func validScripts() (scripts []string) {
	for _, suite := range treeSuites {
		for _, c := range suite.cases {
			scripts = append(scripts, suite.prefix+c.text)
		}
	}
	return scripts
}

func TestTrees(t *testing.T) {
	for _, suite := range treeSuites {
		for _, c := range suite.cases {
			if got := dump(suite.part(mustParse(t, suite.prefix+c.text))); got != c.tree {
				t.Errorf("%s\n got %s\nwant %s", c.text, got, c.tree)
			}
		}
	}
}

func TestSpansAreTheTextAsWritten(t *testing.T) {
	want := []string{"(a + b) * 2", "( 1+2 )", "count( * )", "${text} || '${n}'", "x /* c */ IS NULL", "a[1].b", "-${negative}"}
	query := "SELECT\u00a0" + strings.Join(want, " ,\r\n") + " FROM s"
	statements := mustParse(t, "\uFEFF-- first\r\n"+query+" ;\r\n")
	if got := statements[0].Where().Source(); got != query {
		t.Errorf("statement is %q", got)
	}
	for i, item := range firstSelect(statements).Items {
		if got := item.Expr.Where().Source(); got != want[i] {
			t.Errorf("got %q, want %q", got, want[i])
		}
	}
}

func TestLimits(t *testing.T) {
	nest := func(open, middle, closer string) func(int) string {
		return func(n int) string { return strings.Repeat(open, n) + middle + strings.Repeat(closer, n) }
	}
	const deep, long = "levels deep", "operators are chained"
	for _, c := range []struct {
		prefix  string
		body    func(int) string
		allowed int
		refusal string
	}{
		{"SELECT ", nest("(", "1", ")"), MaxNesting - 2, deep},
		{"SELECT ", nest("NOT ", "a", ""), MaxNesting - 2, deep},
		{"SELECT ", nest("CASE WHEN a THEN ", "1", " END"), MaxNesting - 2, deep},
		{"", nest("SELECT * FROM (", "SELECT 1", ")"), MaxNesting - 2, deep},
		{"SELECT * MATCHING ", nest("EVERY ", "a", ""), MaxNesting - 2, deep},
		{"SELECT * FROM s MATCH_RECOGNIZE ", func(n int) string { return "(PATTERN " + nest("(", "A", ")")(n) + ")" }, MaxNesting - 2, deep},
		{"SELECT ", nest("", "a", " OR a"), MaxChain, long},
		{"SELECT ", nest("", "a", "[1]"), MaxChain, long},
		{"SELECT ", func(n int) string { return nest("(", "1", strings.Repeat("+1", n/10)+")")(10) }, MaxChain, long},
		{"", nest("", "SELECT 1", " UNION SELECT 1"), MaxChain, long},
		{"SELECT 1 FROM ", nest("", "a", " CROSS JOIN a"), MaxChain - 1, long},
	} {
		mustParse(t, c.prefix+c.body(c.allowed))
		if d := diagnosticOf(t, c.prefix+c.body(c.allowed+10)); !strings.Contains(d.Message, c.refusal) {
			t.Errorf("%s%s: %s", c.prefix, c.body(2), d.Message)
		}
	}
	mustParse(t, "SELECT a IN (1"+strings.Repeat(", 1 + 1", 2*MaxChain)+")")
}

func TestParseIsSafeForConcurrentUse(t *testing.T) {
	var group sync.WaitGroup
	for _, c := range statementTrees {
		group.Go(func() {
			if statements, err := parseText(c.text); err != nil || dump(statements) != c.tree {
				t.Errorf("%s: %s, %v", c.text, dump(statements), err)
			}
		})
	}
	group.Wait()
}

func FuzzParse(f *testing.F) {
	for _, text := range validScripts() {
		f.Add(text)
	}
	for _, c := range syntaxErrors {
		f.Add(strings.Replace(c.text, errorMark, "", 1))
	}
	f.Add(untidyScript)
	f.Fuzz(func(t *testing.T, text string) {
		Tokens(text)
		Redact(text)
		if _, err := parseText(text); err == nil {
			checkRoundTrip(t, text)
		} else if !strings.HasPrefix(err.Error(), "x.cql:") {
			t.Errorf("no position in %q", err)
		}
	})
}

func BenchmarkBuildGrammar(b *testing.B) {
	for b.Loop() {
		newParser()
	}
}

func BenchmarkParseInserts(b *testing.B) {
	text := strings.Repeat("AT 1000 INSERT INTO payments VALUES (1000, 12.5, 'Visa', 'rw');\n", 100_000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		mustParse(b, text)
	}
}
