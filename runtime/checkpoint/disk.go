package checkpoint

import (
	"errors"
	"io/fs"
	"os"

	"github.com/weir-cql/weir/runtime/contract"
)

// RealDisk is the machine's file system.
type RealDisk struct{}

// OpenFile implements contract.Disk.
func (RealDisk) OpenFile(path string, flag int, mode fs.FileMode) (contract.File, error) {
	file, err := os.OpenFile(path, flag, mode)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Rename implements contract.Disk.
func (RealDisk) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements contract.Disk.
func (RealDisk) Remove(path string) error { return os.Remove(path) }

// SyncFolder implements contract.Disk.
func (RealDisk) SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
