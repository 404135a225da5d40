package weir

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-cql/weir/lang"
)

func goldenScripts(t testing.TB) []Script {
	goldens, _ := filepath.Glob("testdata/*/*.golden")
	examples, _ := filepath.Glob("examples/*.golden")
	var scripts []Script
	for _, golden := range append(goldens, examples...) {
		script, err := ReadScript(strings.TrimSuffix(golden, ".golden") + ".cql")
		if err != nil {
			t.Fatal(err)
		}
		scripts = append(scripts, script)
	}
	if len(scripts) == 0 {
		t.Fatal("there are no golden scripts")
	}
	return scripts
}

func output(t testing.TB, options Options, format string, script Script) (string, int64, error) {
	t.Helper()
	var printed bytes.Buffer
	printer, err := NewPrinter(format, &printed)
	if err != nil {
		t.Fatal(err)
	}
	bad, err := Run(t.Context(), options, printer, script)
	return printed.String(), bad, err
}

func TestGoldenScriptsResumeFromAnyPoint(t *testing.T) {
	for _, script := range goldenScripts(t) {
		t.Run(script.Name, func(t *testing.T) {
			smooth := drive(t, script, nil)
			for seed := range uint64(5) {
				if rough := drive(t, script, rand.New(rand.NewPCG(seed, 0))); !slices.Equal(smooth, rough) {
					t.Fatalf("seed %d: in one piece\n%q\nbut saved and loaded\n%q", seed, smooth, rough)
				}
			}
		})
	}
}

func TestWorkersDoNotChangeTheBytes(t *testing.T) {
	for _, script := range goldenScripts(t) {
		one, _, err := output(t, Options{Mode: Offline, Workers: 1}, "jsonl", script)
		many, _, _ := output(t, Options{Mode: Offline, Workers: 16}, "jsonl", script)
		if err != nil || one != many {
			t.Errorf("%s: error %v; with one worker\n%swith many\n%s", script.Name, err, one, many)
		}
	}
}

// An example in the docs is a block of SQL that a block with its trace follows.
var docExample = regexp.MustCompile("(?s)```sql\n((?:[^`]|`[^`])*)```\n+```trace\n([^`]*)```")

func TestExamplesInTheDocs(t *testing.T) {
	pages, _ := filepath.Glob("docs/*.md")
	examples := 0
	for _, page := range append(pages, "README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		found := docExample.FindAllStringSubmatch(string(text), -1)
		if blocks := strings.Count(string(text), "```trace"); blocks != len(found) {
			t.Errorf("%s has %d traces, and %d follow a script", page, blocks, len(found))
		}
		for _, example := range found {
			examples++
			got, _, err := output(t, Options{Mode: Offline}, "trace", Script{Name: page, Text: example[1], Folder: "docs"})
			if err != nil || got != example[2] {
				t.Errorf("%s:\n%sgives error %v and\n%s", page, example[1], err, got)
			}
		}
	}
	if examples == 0 {
		t.Error("the docs have no examples")
	}
}

func TestCompileErrors(t *testing.T) {
	const declarations = `CREATE STREAM s (brand VARCHAR, v BIGINT); CREATE STREAM u (brand VARCHAR, v BIGINT);
		CREATE TABLE t (brand VARCHAR PRIMARY KEY, v BIGINT);` + "\n"
	doubling := "WITH w0 AS (SELECT * FROM s)"
	for _, n := range "123456789abcdefghijk" {
		previous := doubling[strings.LastIndex(doubling, "w"):][:2]
		doubling = strings.ReplaceAll(doubling, "w", "W") + ", w" + string(n) + " AS (" + strings.ToUpper(previous+" UNION ALL "+previous) + ")"
	}
	for _, c := range []struct{ statement, at, says string }{
		{"SELECT brnad FROM s", "brnad", "did you mean `brand`?"},
		{"SELECT s.vv FROM s", "vv", "did you mean `v`?"},
		{"SELECT x.v FROM s", "x", "the sources are s"},
		{"SELECT v FROM s, u", "v", "write `s.v` or `u.v`"},
		{"SELECT * FROM s, s", "s", "two sources"},
		{"SELECT * FROM ss", "ss", "did you mean `s`?"},
		{`SELECT "brand" FROM s`, `"brand"`, "'brand' for the string"},
		{"SELECT brand, COUNT(*) FROM s", "brand", "neither grouped"},
		{"SELECT COUNT(*) FROM s HAVING v > 1", "v", "neither grouped"},
		{"SELECT * FROM t [ROWS 1]", "t [ROWS 1]", "needs a stream"},
		{"SELECT * FROM s [RANGE 0]", "0", "above 0"},
		{"SELECT * FROM s [TUMBLE 1 DAY TIME ZONE 'Mars']", "'Mars'", "no time zone"},
		{"SELECT * FROM 'testdata/windows/before-the-epoch.csv' [RANGE 5]", "[RANGE 5]", "TIMESTAMP BY at"},
		{"SELECT * FROM 'testdata/windows/names.csv' WITH (delimeter = ';')", "delimeter = ';'", "did you mean `delimiter`?"},
		{"SELECT * FROM 'kafka://localhost/topic'", "'kafka://localhost/topic'", "cannot be inferred"},
		{"SELECT SUM(v) OVER (ORDER BY v) FROM s", "v", "order of its time"},
		{"SELECT SUM(v) OVER () FROM s [ROWS 2]", "SUM(v) OVER ()", "without a window"},
		{"SELECT v FROM s ORDER BY 3", "3", "no result column"},
		{"SELECT brand FROM s UNION SELECT v FROM u", "SELECT v FROM u", "CAST one"},
		{"SELECT (SELECT * FROM t) FROM s", "(SELECT * FROM t)", "one column"},
		{"INSERT INTO s VALUES (1)", "(1)", "2 columns"},
		{"INSERT INTO s SELECT * FROM u; INSERT INTO u SELECT * FROM s", "u", "cycle"},
		{"INSERT INTO s SELECT brand, COUNT(*) FROM u GROUP BY brand", "SELECT brand, COUNT(*) FROM u GROUP BY brand", "ISTREAM"},
		{"ADVANCE TIME TO 5; ADVANCE TIME TO 4", "ADVANCE TIME TO 4", "never moves back"},
		{"UPDATE s SET v = 1", "s", "only a table"},
		{"DROP VIEW s", "s", "DROP STREAM"},
		{"CREATE STREAM S (a INT)", "S", "already"},
		{"CREATE FUNCTION f(x) AS f(x)", "f", "not a function"},
		{doubling + " SELECT * FROM wk", "", "more than 10000 sources"},
	} {
		_, err := NewSession(Options{Mode: Offline}).Compile(t.Context(), Script{Name: "x.cql", Text: declarations + c.statement})
		problem, ok := errors.AsType[*lang.Diagnostic](err)
		if !ok || !strings.Contains(err.Error(), c.says) || c.at != "" && problem.Span.Source() != c.at {
			t.Errorf("%.80s: want %q at %q, got %v", c.statement, c.says, c.at, err)
		}
	}
}

func TestExplainSaysWhatBoundsTheState(t *testing.T) {
	for query, growsForEver := range map[string]bool{
		"SELECT k, SUM(v) FROM s GROUP BY k":                               true,
		"SELECT * FROM s a, s b WHERE a.k = b.k":                           true,
		"SELECT * FROM s [PARTITION BY k ROWS 2]":                          true,
		"SELECT COUNT(DISTINCT k) FROM s":                                  true,
		"SELECT SUM(v) FROM s":                                             false,
		"SELECT k, AVG(v) FROM s [HOP 60 SLIDE 5] GROUP BY k":              false,
		"SELECT * FROM s [NOW] a, s [RANGE 5] b WHERE a.k = b.k":           false,
		"SELECT * FROM s [PARTITION BY k ROWS 2 RANGE 5]":                  false,
		"SELECT SUM(v) OVER (PARTITION BY k RANGE 5 SEC PRECEDING) FROM s": false,
	} {
		compiled, err := NewSession(Options{}).Compile(t.Context(), Script{Text: "CREATE STREAM s (k VARCHAR, v BIGINT); EXPLAIN " + query})
		if err != nil {
			t.Fatal(err)
		}
		if text := compiled.Reports[0].Text; strings.Contains(text, "GROWS FOR EVER") != growsForEver || !strings.Contains(text, "keeps") {
			t.Errorf("%s:\n%s", query, text)
		}
	}
}

// FuzzScripts checks that whatever compiles also runs. It exchanges words of the golden scripts,
// since random bytes seldom get past the parser.
func FuzzScripts(f *testing.F) {
	scripts := goldenScripts(f)
	for i := range scripts {
		f.Add(uint64(i))
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		script := scripts[random.IntN(len(scripts))]
		for range 50 {
			mutant := script
			mutant.Text = mutate(script.Text, scripts[random.IntN(len(scripts))].Text, random)
			ctx, stop := context.WithTimeout(t.Context(), 200*time.Millisecond)
			printer, _ := NewPrinter("trace", &bytes.Buffer{})
			t.Log(mutant.Text)
			_, err := Run(ctx, Options{Mode: Offline, Workers: 1 + 4*random.IntN(2)}, printer, mutant)
			stop()
			if problem, ok := errors.AsType[*lang.Diagnostic](err); ok && problem.Span.File == nil {
				t.Fatalf("the error has no place: %v", err)
			} else if err == nil {
				script = mutant
			}
		}
	})
}

// mutate puts a few tokens of the script itself or of another in place of some of its own.
func mutate(text, other string, random *rand.Rand) string {
	span := func(text string) (start, end int) {
		tokens := lang.Tokens(text)
		first := random.IntN(len(tokens))
		return tokens[first].Start, tokens[min(first+random.IntN(2)*random.IntN(8), len(tokens)-1)].End
	}
	if random.IntN(2) == 0 {
		other = text
	}
	start, end := span(text)
	if random.IntN(2) == 0 {
		start = end
	}
	from, to := span(other)
	return text[:start] + " " + other[from:to] + " " + text[end:]
}
