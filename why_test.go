package weir_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/weir-cql/weir"
)

func TestWhyNamesTheCause(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{"junk.jsonl": "a\nb\n", "old.jsonl": `{"t":1000,"n":1}` + "\n"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	const s = "CREATE STREAM s (n BIGINT); INSERT INTO s VALUES (0), (0);"
	for script, want := range map[string]string{
		"CREATE STREAM s (n BIGINT); SELECT * FROM s":                                                         `^Nothing has arrived in s`,
		"CREATE STREAM s (n BIGINT) FROM 'junk.jsonl'; SELECT * FROM s":                                       `^Every row of s fails to decode \(2 so far\): not valid JSON`,
		s + "SELECT * FROM s WHERE n > 5":                                                                     `^The filter n > 5 rejects all rows \(2 so far\)`,
		s + "SELECT 1 / n FROM s":                                                                             `^Every row raises an error .*division by zero`,
		s + "SELECT COUNT(*) FROM s [TUMBLE 3650 DAYS]":                                                       `^The window closes at 20\d\d-`,
		s + "SELECT * FROM s [ROWS 9 SLIDE 5]":                                                                `^The window moves every 5 rows, and has had 2`,
		s + "SELECT * FROM s":                                                                                 `^Nothing holds q1 back: with 2 rows in and 2 out, it waits for an INSERT into s`,
		s + "SELECT * FROM s MATCH_RECOGNIZE (MEASURES a.n AS n PATTERN (a) DEFINE a AS n > 0)":               `^The pattern has not matched in 2 rows`,
		s + "CREATE STREAM u (n BIGINT); INSERT INTO u VALUES (1); SELECT * FROM s JOIN u ON s.n = u.n":       `^Both sides have rows, but none match`,
		"SELECT COUNT(*) FROM 'old.jsonl' TIMESTAMP BY t WITH (follow = true, idle = '10ms') [TUMBLE 1 HOUR]": `^Time has stopped at 1970-01-01T00:00:01Z.*closes at 1970-01-01T01:00:00Z`,
		"SELECT * FROM 'old.jsonl' TIMESTAMP BY t WITH (follow = true, idle = '1 hour') [NOW] AS a JOIN 'demo://ticks' [NOW] AS b ON n = volume": `^old.jsonl is behind by `,
		"SELECT 1": `^Nothing holds q1 back: it has ended, and gave 1 row`,
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			b := openEngine(t, weir.Config{})
			b.folder = folder
			b.exec(script)
			for wanted := regexp.MustCompile(want); !wanted.MatchString(b.status("q1").Why.Sentence); time.Sleep(5 * time.Millisecond) {
				if b.ctx.Err() != nil {
					t.Fatalf("WHY says:\n%s", b.status("q1").Why.Report().Text)
				}
			}
		})
	}
}
