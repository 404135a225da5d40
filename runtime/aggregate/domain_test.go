package aggregate

import (
	"strconv"
	"testing"

	"github.com/weir-cql/weir/runtime/column"
)

func TestKeptTextsAreCopiedIntoSharedBlocks(t *testing.T) {
	var k keeper
	kept, borrowed := make([]string, 1000), make([]byte, 0, 8)
	allocations := testing.AllocsPerRun(1, func() {
		for i := range kept {
			kept[i] = k.keep(column.Borrow(strconv.AppendInt(borrowed, int64(i), 10)))
		}
	})
	if allocations > 10 {
		t.Errorf("%v allocations for %d texts", allocations, len(kept))
	}
	for i, text := range kept {
		if text != strconv.Itoa(i) {
			t.Fatalf("text %d became %q", i, text)
		}
	}
}
