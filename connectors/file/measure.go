package file

import (
	"io"
	"slices"
	"sync/atomic"
)

// measuredReader counts the bytes that a reader takes from its files, before any decompression.
type measuredReader struct {
	*finiteReader
	done  atomic.Int64
	total int64
}

func measured(r *finiteReader) *measuredReader {
	m := &measuredReader{finiteReader: r}
	r.files = slices.Clone(r.files)
	for i, file := range r.files {
		m.total += file.size
		r.files[i].open = func() (io.ReadCloser, error) {
			raw, err := file.open()
			return countedFile{raw, &m.done}, err
		}
	}
	return m
}

// Measure implements contract.Measurer.
func (m *measuredReader) Measure() (done, total int64) { return min(m.done.Load(), m.total), m.total }

type countedFile struct {
	io.ReadCloser
	count *atomic.Int64
}

func (f countedFile) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	f.count.Add(int64(n))
	return n, err
}
