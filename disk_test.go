package weir

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/weir-cql/weir/runtime/contract"
)

var errPowerCut = errors.New("the power is cut")

// frailDisk works on real files, and remembers which of their bytes and names were synced. After
// a set number of changes it fails, and restart then loses all the rest.
type frailDisk struct {
	mutex sync.Mutex
	// changesLeft, and checkpointsLeft, count down to the failure; below 0 they never get there.
	changesLeft, checkpointsLeft int
	failure                      error
	names, safeNames             map[string]*frailContent
}

type frailContent struct{ synced []byte }

func newFrailDisk() *frailDisk {
	return &frailDisk{changesLeft: -1, checkpointsLeft: -1, failure: errPowerCut, names: map[string]*frailContent{}, safeNames: map[string]*frailContent{}}
}

func (d *frailDisk) change(do func() error) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.changesLeft == 0 {
		return d.failure
	}
	d.changesLeft--
	return do()
}

// restart puts back only what was synced.
func (d *frailDisk) restart(t *testing.T) {
	for path := range d.names {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
	for path, content := range d.safeNames {
		if err := os.WriteFile(path, content.synced, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	d.names, d.changesLeft, d.checkpointsLeft = maps.Clone(d.safeNames), -1, -1
}

func (d *frailDisk) OpenFile(path string, flag int, mode fs.FileMode) (opened contract.File, err error) {
	err = d.change(func() error {
		file, err := os.OpenFile(path, flag, mode)
		if err != nil {
			return err
		}
		if d.names[path] == nil {
			d.names[path] = &frailContent{}
		}
		opened = &frailFile{file, d, d.names[path]}
		return nil
	})
	return opened, err
}

func (d *frailDisk) Rename(from, to string) error {
	return d.change(func() error {
		d.names[to] = d.names[from]
		delete(d.names, from)
		return os.Rename(from, to)
	})
}

func (d *frailDisk) Remove(path string) error {
	return d.change(func() error {
		delete(d.names, path)
		return os.Remove(path)
	})
}

func (d *frailDisk) SyncFolder(folder string) error {
	return d.change(func() error {
		main := filepath.Join(folder, "checkpoint")
		if d.names[main] != d.safeNames[main] {
			if d.checkpointsLeft--; d.checkpointsLeft == 0 {
				d.changesLeft = 0
			}
		}
		inFolder := func(path string) bool { return filepath.Dir(path) == strings.TrimSuffix(folder, "/") }
		maps.DeleteFunc(d.safeNames, func(path string, _ *frailContent) bool { return inFolder(path) })
		for path, content := range d.names {
			if inFolder(path) {
				d.safeNames[path] = content
			}
		}
		return nil
	})
}

type frailFile struct {
	*os.File
	disk    *frailDisk
	content *frailContent
}

func (f *frailFile) WriteAt(data []byte, offset int64) (n int, err error) {
	err = f.disk.change(func() error {
		n, err = f.File.WriteAt(data, offset)
		return err
	})
	return n, err
}

func (f *frailFile) Truncate(size int64) error {
	return f.disk.change(func() error { return f.File.Truncate(size) })
}

func (f *frailFile) Sync() error {
	return f.disk.change(func() error {
		info, err := f.Stat()
		if err != nil {
			return err
		}
		f.content.synced = make([]byte, info.Size())
		_, err = f.ReadAt(f.content.synced, 0)
		return err
	})
}
