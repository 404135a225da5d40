package repl

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

func compile(t *testing.T, text string) *weir.Compiled {
	t.Helper()
	compiled, err := weir.NewSession(weir.Options{Mode: weir.Offline}).Compile(context.Background(), weir.Script{Text: text})
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

func TestHelpExamplesCompile(t *testing.T) {
	for _, topic := range topics() {
		t.Run(topic.name, func(t *testing.T) { compile(t, topic.examples) })
	}
}

func TestOneLiners(t *testing.T) {
	got := oneLiners("SELECT a-- why;\n  ,'x  ;'/* ; */FROM s;\n\nSHOW\tVIEWS")
	if want := []string{"SELECT a ,'x  ;' FROM s;", "SHOW VIEWS"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUnwatchedRowsAreCountedAsSkipped(t *testing.T) {
	q := weir.QueryInfo{Shape: contract.Shape{Columns: []lang.Column{{Name: "n", Type: lang.BigInt.Type()}}}}
	const total = 10 * keptRows
	r := newResults(t.Context(), q, "table", true)
	for n := range int64(total) {
		row := r.empty()
		row.AppendRow(column.Step{}, column.Enter, lang.Value{Int: n})
		r.add(row)
	}
	rows, skipped := r.take(total)
	if first := rows.Columns[0].Ints[0]; skipped == 0 || first != skipped || skipped+int64(rows.Len()) != total {
		t.Errorf("%d rows from %d on, after %d skipped", rows.Len(), first, skipped)
	}
}

func TestPasteLosesItsControlCharacters(t *testing.T) {
	keys, err := newKeyboard(strings.NewReader(pasteStart+"a\x03\x1b[2J\tb\r\nc"+pasteEnd), nil).read()
	want := []key{{text: "a\tb", literal: true, pasted: true}, {text: keyEnter, pasted: true}, {text: "c", literal: true, pasted: true}}
	if err != nil || !slices.Equal(keys, want) {
		t.Errorf("got %v, %v", keys, err)
	}
}

func TestPiecesKeepTheirPlaces(t *testing.T) {
	const script = "CREATE STREAM s (n INT);\nINSERT INTO s VALUES (1); SELECT 'é;'; INSERT INTO 'x' VALUES (1);;\n-- done\nAT 5 DROP QUERY q"
	var got []string
	pieces, advances := piecesOf(script)
	for _, p := range pieces {
		got = append(got, p.script(typed(script), 0, len(p)).Text)
	}
	want := []string{"CREATE STREAM s (n INT);\nINSERT INTO s VALUES (1);", "\n" + strings.Repeat(" ", 26) + "SELECT 'é;';",
		"\n" + strings.Repeat(" ", 39) + "INSERT INTO 'x' VALUES (1);", "\n\n\nAT 5 DROP QUERY q"}
	if !slices.Equal(got, want) || !advances {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLoginsStayWithTheirCluster(t *testing.T) {
	got := logins{}
	got.learn(`CREATE STREAM s FROM 'kafka://a:1/t' TIMESTAMP BY ts WITH (start = 'latest', SASL = 'plain', user = 'me', password = '${P}');
		INSERT INTO 'kafka://b:1/t' SELECT * FROM 'amqp://c/queue/q' WITH (user = 'other');
		SELECT * FROM 'kafka://a:1/u' WITH (stop = 'latest');
		SHOW TOPICS FROM "kafka://d:1" WITH (tls = true)`)
	want := logins{"kafka://a:1": " WITH (SASL = 'plain', user = 'me', password = '${P}')", "kafka://d:1": " WITH (tls = true)"}
	if !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
