package repl

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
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

func TestRelationIsTheSumOfItsChanges(t *testing.T) {
	q := compile(t, "CREATE STREAM s (n BIGINT); SELECT n FROM s [ROWS 9] ORDER BY n DESC").Queries[0]
	r, held, random := newRelation(q), map[int64]int{}, rand.New(rand.NewPCG(1, 2))
	for range 40 {
		changes := column.NewBatch(q.Node.Types())
		for range 500 {
			n, sign := random.Int64N(50), column.Enter
			if held[n] > 0 && random.IntN(3) > 0 {
				sign = column.Leave
			}
			held[n] += int(sign)
			changes.AppendRow(column.Step{}, sign, lang.Value{Int: n})
		}
		r.apply(changes)
		var want []int64
		for _, n := range slices.Backward(slices.Sorted(maps.Keys(held))) {
			want = append(want, slices.Repeat([]int64{n}, held[n])...)
		}
		if got := r.first(r.size).Columns[0].Ints; !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	if r.rows.Len() > 2*mostUnseen {
		t.Errorf("%d rows are kept for a relation of %d", r.rows.Len(), r.size)
	}
}

func TestUnwatchedRowsAreCountedAsSkipped(t *testing.T) {
	q := compile(t, "CREATE STREAM s (n BIGINT); SELECT n FROM s").Queries[0]
	const total = 10 * keptRows
	r := newResults(t.Context(), q, "table", true)
	for n := range int64(total) {
		row := column.NewBatch(q.Node.Types())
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
