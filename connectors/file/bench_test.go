package file

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// BenchmarkRead shows what marks cost, on one core.
func BenchmarkRead(b *testing.B) {
	folder := b.TempDir()
	text := strings.Repeat(`{"id":1767258000000,"amount":12.5,"brand":"Visa","site":"rw","card":4000000123,"merchant":"merchant-07"}`+"\n", 500_000)
	must(b, os.WriteFile(filepath.Join(folder, "a.jsonl"), []byte(text), 0o600))
	source, err := NewSource(endpoint(folder, "a.jsonl"), nil)
	must(b, err)
	for name, recovery := range map[string]*contract.Recovery{"plain": nil, "marked": {}} {
		b.Run(name, func(b *testing.B) {
			request := contract.Request{Columns: []lang.Column{idColumn}, Used: []bool{true}, Recovery: recovery}
			rows := contract.Rows{Batch: column.NewBatch(request.Types())}
			for b.SetBytes(int64(len(text))); b.Loop(); {
				reader, err := source.Open(b.Context(), request)
				must(b, err)
				for piece, err := reader.Next(b.Context()); err != io.EOF; piece, err = reader.Next(b.Context()) {
					must(b, err)
					rows.Batch.Reset()
					piece.Decode(&rows)
					piece.Release()
				}
				must(b, reader.Close())
			}
		})
	}
}
