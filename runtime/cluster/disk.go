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
		sizes[name] = int64(len(f.data))
	}
	return sizes
}

// contents lends what each file has now, which is never nil.
func (d *memoryDisk) contents() map[string][]byte {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	contents := map[string][]byte{}
	for name, f := range d.files {
		if contents[name] = slices.Clip(f.data); f.data == nil {
			contents[name] = []byte{}
		}
	}
	return contents
}

// extend adds to a file, and lends all that it then has.
func (d *memoryDisk) extend(name string, more []byte) []byte {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	f := d.files[name]
	f.data = append(f.data, more...)
	return slices.Clip(f.data)
}

// bytes lends a part of a file that has been written, and so will not change.
func (d *memoryDisk) bytes(name string, from, to int64) []byte {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.files[name].data[from:to]
}

// apply takes in a record. A piece that does not follow the one before is from before the log was trimmed, and the file comes again.
func (d *memoryDisk) apply(piece filePiece) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if piece.Offset == 0 {
		d.files[piece.Name] = &memoryFile{disk: d}
	}
	if f := d.files[piece.Name]; f != nil && int64(len(f.data)) == piece.Offset {
		f.data = append(f.data, piece.Data...)
	}
	if piece.Keep != nil {
		maps.DeleteFunc(d.files, func(name string, _ *memoryFile) bool { return !slices.Contains(piece.Keep, name) })
	}
}

type memoryFile struct {
	disk *memoryDisk
	data []byte
}

func (f *memoryFile) ReadAt(p []byte, offset int64) (int, error) {
	f.disk.mutex.Lock()
	defer f.disk.mutex.Unlock()
	n := copy(p, f.data[min(offset, int64(len(f.data))):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// WriteAt ends the file after what it writes, as a store only appends.
func (f *memoryFile) WriteAt(p []byte, offset int64) (int, error) {
	f.disk.mutex.Lock()
	defer f.disk.mutex.Unlock()
	f.data = append(f.data[:offset], p...)
	return len(p), nil
}

func (f *memoryFile) Truncate(size int64) error {
	_, err := f.WriteAt(nil, size)
	return err
}

func (f *memoryFile) Stat() (fs.FileInfo, error) {
	f.disk.mutex.Lock()
	defer f.disk.mutex.Unlock()
	return sized{size: int64(len(f.data))}, nil
}

func (*memoryFile) Sync() error  { return nil }
func (*memoryFile) Close() error { return nil }

// sized is the one thing that a store asks about a file.
type sized struct {
	fs.FileInfo
	size int64
}

func (s sized) Size() int64 { return s.size }
