package cluster

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

func TestAMemoryFileIsItsBytesAndKeepsWhatItHasLent(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	random, disk := rand.New(source), newMemoryDisk()
	file, _ := disk.OpenFile("f", os.O_TRUNC, 0)
	var want, wantLent []byte
	var lent content
	for step := range 300 {
		if random.IntN(5) == 0 {
			want = slices.Clone(want[:random.IntN(len(want)+1)])
		}
		more := make([]byte, random.IntN([]int{2, 1000, 3 * smallExtent}[random.IntN(3)]))
		_, _ = source.Read(more) // It never fails.
		if _, err := file.WriteAt(more, int64(len(want))); err != nil {
			t.Fatal(err)
		}
		want = append(want, more...)
		from := random.IntN(len(want) + 1)
		if got, err := io.ReadAll(io.NewSectionReader(file, int64(from), endless)); err != nil || !bytes.Equal(got, want[from:]) {
			t.Fatalf("step %d: it has %d bytes from %d, and not %d: %v", step, len(got), from, len(want)-from, err)
		}
		if !bytes.Equal(lent.appendTo(nil, 0, endless), wantLent) {
			t.Fatalf("step %d changes what was lent", step)
		}
		if step%7 == 0 {
			lent, wantLent = disk.content("f"), slices.Clone(want)
		}
	}
}
