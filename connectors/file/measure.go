package file

import (
	"io"
	"sync/atomic"
)

// Measure implements contract.Measurer, in bytes before any decompression.
func (r *finiteReader) Measure() (done, total int64) { return min(r.done.Load(), r.total), r.total }

// measuredFile reads a file in order, and keeps account of what it has read.
type measuredFile struct {
	storedFile
	name   string
	offset int64
	// count and digest may be nil.
	count  *atomic.Int64
	digest *digest
}

func (f *measuredFile) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	f.digest.cover(f.offset, p[:n])
	if f.moveTo(f.offset + int64(n)); n > 0 && err == io.EOF {
		err = nil
	}
	return n, err
}

func (f *measuredFile) moveTo(offset int64) {
	if f.count != nil {
		f.count.Add(offset - f.offset)
	}
	f.offset = offset
}

func (f *measuredFile) read() readFile { return readFile{savedName(f.name), *f.digest} }
