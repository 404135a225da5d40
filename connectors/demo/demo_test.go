package demo

import (
	"io"
	"slices"
	"testing"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// read returns all rows of a finite stream, or the first piece of a live one.
func read(t *testing.T, address string, options map[string]string, columns ...lang.Column) *column.Batch {
	source, err := NewSource(contract.Endpoint{Address: address, Options: options})
	if err != nil {
		t.Fatal(err)
	}
	if columns == nil {
		columns, _ = source.Infer(t.Context())
	}
	request := contract.Request{Columns: columns, Used: slices.Repeat([]bool{true}, len(columns)), TimeColumn: contract.NoColumn}
	reader, err := source.Open(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	all := column.NewBatch(request.Types())
	for source.Traits().Finite || all.Len() == 0 {
		piece, err := reader.Next(t.Context())
		if err == io.EOF {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		rows := contract.Rows{Batch: column.NewBatch(request.Types())}
		piece.Decode(&rows)
		all.AppendRange(rows.Batch, 0, rows.Batch.Len())
	}
	return all
}

func TestFiniteStreamsRepeat(t *testing.T) {
	options := map[string]string{"rows": "5000"}
	a, b := read(t, "demo://payments", options), read(t, "demo://payments", options)
	if a.Len() != 5000 || !slices.Equal(a.Columns[1].Floats, b.Columns[1].Floats) || !slices.Contains(a.Columns[2].Texts, "Visa") ||
		slices.Max(a.Columns[1].Floats) < 500 || a.Steps[100].Time != finiteStart+1005e6 {
		t.Fatalf("got %d rows, the first %v", a.Len(), a.Steps[0])
	}
	options["seed"] = "2"
	if slices.Equal(a.Columns[1].Floats, read(t, "demo://payments", options).Columns[1].Floats) {
		t.Error("the seed changes nothing")
	}
}

func TestLiveStreamStartsWithAWholeSecond(t *testing.T) {
	rows := read(t, "demo://ticks", nil)
	first, last := rows.Steps[0].Time, rows.Steps[rows.Len()-1].Time
	if first%1e9 != 5e6 || last-first < 1e9 || last > time.Now().UnixNano() {
		t.Fatalf("rows run from %d to %d", first, last)
	}
}

func TestDeclaredColumns(t *testing.T) {
	rows := read(t, "demo://ticks", map[string]string{"rows": "1"}, col("TS", lang.BigInt), col("volume", lang.Decimal))
	if rows.Columns[0].Ints[0] != finiteStart/1e6+5 || rows.Columns[1].Texts[0] == "" {
		t.Errorf("got %v", rows.Columns)
	}
	source, _ := NewSource(contract.Endpoint{Address: "demo://ticks"})
	if _, err := source.Open(t.Context(), contract.Request{Columns: []lang.Column{col("symbol", lang.BigInt)}}); err == nil {
		t.Error("text was read as a number")
	}
	if _, err := NewSource(contract.Endpoint{Address: "demo://nothing"}); err == nil {
		t.Error("an unknown stream was accepted")
	}
}

func TestStreamsGoOnFromAMark(t *testing.T) {
	// piece returns the first piece that a reader gives, and its mark.
	piece := func(options map[string]string, recovery contract.Recovery) (*column.Batch, []byte, error) {
		source, _ := NewSource(contract.Endpoint{Address: "demo://ticks", Options: options})
		columns, _ := source.Infer(t.Context())
		request := contract.Request{Columns: columns, Used: []bool{true, true, true, true}, Recovery: &recovery}
		reader, err := source.Open(t.Context(), request)
		for err == nil {
			var p contract.Piece
			if p, err = reader.Next(t.Context()); p.Decode != nil {
				rows := contract.Rows{Batch: column.NewBatch(request.Types())}
				p.Decode(&rows)
				return rows.Batch, p.Mark(), nil
			}
		}
		return nil, nil, err
	}
	finite := map[string]string{"rows": "5000"}
	prices := read(t, "demo://ticks", finite).Columns[2].Floats
	for _, options := range []map[string]string{finite, nil} {
		first, mark, _ := piece(options, contract.Recovery{})
		second, _, err := piece(options, contract.Recovery{Saved: mark})
		if n := first.Len(); err != nil || !slices.Equal(second.Columns[2].Floats, prices[n:n+second.Len()]) ||
			second.Steps[0].Time != first.Steps[n-1].Time+10e6 {
			t.Fatalf("with %v, the rows after %s differ: %v", options, mark, err)
		}
		if again, end, _ := piece(finite, contract.Recovery{Saved: mark, Again: true}); options != nil &&
			(!slices.Equal(again.Columns[2].Floats, first.Columns[2].Floats) || !slices.Equal(end, mark)) {
			t.Error("the rows up to the mark differ")
		}
		if _, _, err := piece(map[string]string{"seed": "2"}, contract.Recovery{Saved: mark}); err == nil {
			t.Error("another seed was accepted")
		}
	}
}
