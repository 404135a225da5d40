package order

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

var testTypes = []lang.Type{lang.BigInt.Type(), lang.Varchar.Type()}

type numbered struct{ time, partition, number int64 }

// pieces makes batches of rows that are up to jitter out of order, and returns all rows as they should come out.
func pieces(count, size int, jitter int64, text string, add func(partition int, b *column.Batch)) (want []int64) {
	random := rand.New(rand.NewPCG(uint64(count), uint64(jitter)))
	var all []numbered
	for range count {
		b, partition := column.NewBatch(testTypes), random.Int64N(3)
		for range size {
			row := numbered{int64(len(all))/4 + random.Int64N(jitter), partition, int64(len(all))}
			b.AppendRow(column.Step{Time: row.time}, column.Enter, lang.Value{Int: row.number}, lang.Value{Text: text, Null: row.number%7 == 0})
			all = append(all, row)
		}
		add(int(partition), b)
	}
	slices.SortFunc(all, func(a, b numbered) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.partition, b.partition), cmp.Compare(a.number, b.number))
	})
	for _, row := range all {
		want = append(want, row.number)
	}
	return want
}

func TestSorterOrdersByTimePartitionAndArrival(t *testing.T) {
	for name, c := range map[string]struct {
		count, size int
		jitter      int64
		text        string
		spills      bool
	}{
		"in order":                     {20, 5000, 1, "a", false},
		"nearly in order":              {300, 50, 40, "b", false},
		"more runs than a merge takes": {3 * widestMerge, 40, 1 << 20, "c", false},
		"more than is kept in memory":  {40, 1000, 1 << 20, strings.Repeat("d", spoolMemory/30_000), true},
	} {
		sorter := NewSorter(testTypes)
		want := pieces(c.count, c.size, c.jitter, c.text, func(partition int, b *column.Batch) {
			blocks, err := sorter.Prepare(b)
			if err != nil {
				t.Fatal(err)
			}
			sorter.Add(partition, blocks)
		})
		var got []int64
		for more := true; more; {
			rows, err := sorter.Next()
			if err != nil {
				t.Fatal(err)
			}
			for row, number := range rows.Columns[0].Ints {
				if value := rows.Columns[1].Value(row); value.Null != (number%7 == 0) || !value.Null && value.Text != c.text {
					t.Fatalf("%s: row %d has changed", name, number)
				}
			}
			got, more = append(got, rows.Columns[0].Ints...), rows.Len() > 0
		}
		if !slices.Equal(got, want) || (sorter.file != nil) != c.spills {
			t.Errorf("%s: got %d of %d rows, or in another order; spilled: %v", name, len(got), len(want), sorter.file != nil)
		}
		if err := sorter.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestMergerGivesOnlyEarlierRows(t *testing.T) {
	merger := NewMerger(testTypes)
	want := pieces(100, 30, 50, "text", merger.Add)
	var got []int64
	for before := int64(0); before < 1000; before += 7 {
		rows, _ := merger.Take(before)
		if rows.CountBefore(before) != rows.Len() || rows.CountBefore(before-7) != 0 {
			t.Fatalf("asked for the rows from %d to %d, got %v", before-7, before, rows.Steps)
		}
		got = append(got, rows.Columns[0].Ints...)
	}
	if !slices.Equal(got, want) || merger.Waiting(0) != 0 {
		t.Errorf("got %d of %d rows, or in another order, and %d wait", len(got), len(want), merger.Waiting(0))
	}
}
