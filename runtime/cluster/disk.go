package cluster

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/weir-cql/weir/runtime/contract"
)

// memoryDisk is one folder in memory, so that an instance needs no disk and leaves nothing behind.
type memoryDisk struct {
	mutex sync.Mutex
	files map[string]*memoryFile
}

func newMemoryDisk() *memoryDisk { return &memoryDisk{files: map[string]*memoryFile{}} }

func (d *memoryDisk) OpenFile(path string, flag int, _ fs.FileMode) (contract.File, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	name := filepath.Base(path)
	if flag&os.O_TRUNC != 0 {
		d.files[name] = &memoryFile{disk: d}
	} else if d.files[name] == nil {
		return nil, fs.ErrNotExist
	}
	return d.files[name], nil
}

func (d *memoryDisk) Rename(from, to string) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.files[filepath.Base(to)] = d.files[filepath.Base(from)]
	delete(d.files, filepath.Base(from))
	return nil
}

func (d *memoryDisk) Remove(path string) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	delete(d.files, filepath.Base(path))
	return nil
}

func (*memoryDisk) SyncFolder(string) error { return nil }

func (d *memoryDisk) Names() []string { return slices.Collect(maps.Keys(d.sizes())) }

func (d *memoryDisk) sizes() map[string]int64 {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	sizes := map[string]int64{}
	for name, f := range d.files {
		sizes[name] = f.size()
	}
	return sizes
}

// content returns a file as it is now, which later writes leave alone. It is empty if there is no such file.
func (d *memoryDisk) content(name string) content {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if f := d.files[name]; f != nil {
		return content{slices.Clip(f.full), slices.Clip(f.last), f.lastAt}
	}
	return content{}
}

// put makes a file afresh.
func (d *memoryDisk) put(name string, c content) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.files[name] = &memoryFile{d, c}
}

// extend adds data that nobody changes any more to a file, and returns its size.
func (d *memoryDisk) extend(name string, data []byte) int64 {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.files[name].adopt(data)
	return d.files[name].size()
}

// apply takes in a record, and keeps its data. A piece that does not follow the one before is from before the log was trimmed, and the file comes again.
func (d *memoryDisk) apply(piece filePiece, data []byte) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if piece.Offset == 0 {
		d.files[piece.Name] = &memoryFile{disk: d}
	}
	if f := d.files[piece.Name]; f != nil && f.size() == piece.Offset {
		f.adopt(data)
	}
	if piece.Keep != nil {
		maps.DeleteFunc(d.files, func(name string, _ *memoryFile) bool { return !slices.Contains(piece.Keep, name) })
	}
}

type memoryFile struct {
	disk *memoryDisk
	content
}

func (f *memoryFile) ReadAt(p []byte, offset int64) (int, error) {
	f.disk.mutex.Lock()
	defer f.disk.mutex.Unlock()
	n := len(f.appendTo(p[:0], offset, offset+int64(len(p))))
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// WriteAt ends the file after what it writes, as a store only appends.
func (f *memoryFile) WriteAt(p []byte, offset int64) (int, error) {
	f.disk.mutex.Lock()
	defer f.disk.mutex.Unlock()
	f.truncate(offset)
	f.adopt(slices.Clone(p))
	return len(p), nil
}

func (f *memoryFile) Truncate(size int64) error {
	_, err := f.WriteAt(nil, size)
	return err
}

func (f *memoryFile) Stat() (fs.FileInfo, error) {
	f.disk.mutex.Lock()
	defer f.disk.mutex.Unlock()
	return sized{size: f.size()}, nil
}

func (*memoryFile) Sync() error  { return nil }
func (*memoryFile) Close() error { return nil }

// sized is the one thing that a store asks about a file.
type sized struct {
	fs.FileInfo
	size int64
}

func (s sized) Size() int64 { return s.size }
