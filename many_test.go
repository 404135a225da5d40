package weir

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// With so many queries, rows are gathered into larger batches and looked up once for all the filters.
func TestManyQueriesGiveWhatEachDoesAlone(t *testing.T) {
	folder, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	var rows strings.Builder
	for i := range 40_000 {
		k := fmt.Sprint(random.IntN(100))
		if i%97 == 0 {
			k = "null"
		}
		fmt.Fprintf(&rows, `{"ts":%d,"k":%s,"name":"a name of some length %d","v":%d}`+"\n", i/3, k, random.IntN(100), random.IntN(50))
	}
	if err := os.WriteFile(filepath.Join(folder, "in.jsonl"), []byte(rows.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	shapes := []string{"SELECT v FROM s WHERE k = %d", "SELECT SUM(v) AS total FROM s [RANGE 1 SECOND] WHERE v > 9 AND %d = k",
		"SELECT COUNT(*) AS n FROM s [RANGE 2 SECONDS SLIDE 1 SECOND] WHERE name = 'a name of some length %d'", "SELECT v FROM s WHERE k = %d AND 10 / v > 1",
		"SELECT SUM(v) AS total FROM (SELECT * FROM s WHERE k = %d) RETAIN 5 EVENTS", "SELECT MAX(k) AS most FROM s [ROWS 900] WHERE v > %d",
		"ISTREAM(SELECT a.v, b.k FROM (SELECT * FROM s WHERE k = %d) [NOW] AS a JOIN s [ROWS 20] AS b ON a.v = b.v)"}
	trace := func(queries ...string) map[string]string {
		printed, _, err := output(t, Options{}, "trace", Script{Folder: folder,
			Text: "CREATE STREAM s (ts BIGINT, k BIGINT, name VARCHAR, v BIGINT) FROM 'in.jsonl' TIMESTAMP BY ts;" + strings.Join(queries, "")})
		if err != nil {
			t.Fatal(err)
		}
		byQuery := map[string]string{}
		for line := range strings.Lines(printed) {
			name, _, _ := strings.Cut(line, " ")
			byQuery[name] += line
		}
		return byQuery
	}
	var queries []string
	for i := range 120 {
		queries = append(queries, fmt.Sprintf("CREATE QUERY n%d AS "+shapes[i%len(shapes)]+";", i, i/8))
	}
	together := trace(queries...)
	for i := 0; i < len(queries); i += 6 {
		name := fmt.Sprint("n", i)
		if alone := trace(queries[i])[name]; together[name] != alone || alone == "" {
			t.Errorf("%s gives %d bytes among the others, and %d alone", queries[i], len(together[name]), len(alone))
		}
	}
}
