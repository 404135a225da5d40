package checkpoint

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/fxamacker/cbor/v2"
	"github.com/gofrs/flock"

	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// Version is that of the format which this release writes.
const Version = 1

const (
	magic    = "weir checkpoint\n"
	mainFile = "checkpoint"
	lockFile = "lock"
	// State holds users' rows, so others may not read it.
	fileMode, folderMode = 0o600, 0o700
)

var ownFile = regexp.MustCompile(`^(snapshot|journal|spool)-\d+$`)

// Store is a state folder.
type Store struct {
	Disk   contract.Disk
	folder string
	lock   *flock.Flock
	// shelf is the Disk, if that is not a folder of this machine.
	shelf Shelf
	// Last is the newest checkpoint that is safe. In a new folder it has no parts.
	Last *Checkpoint
	// serial numbers the next file.
	serial int64
}

// Inspect reads a folder without changing it, also while a job runs on it.
func Inspect(folder string, disk contract.Disk) (*Store, error) {
	s := &Store{Disk: disk, folder: folder}
	return s, s.read()
}

// Open takes a folder for one job, and makes it if need be.
func Open(folder string, disk contract.Disk) (*Store, error) {
	if err := os.MkdirAll(folder, folderMode); err != nil {
		return nil, fmt.Errorf("cannot make the state folder: %w", err)
	}
	s := &Store{Disk: disk, folder: folder, lock: flock.New(filepath.Join(folder, lockFile))}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("cannot lock the state folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("the state folder %s is in use by another weir process", folder)
	}
	err := s.read()
	if err == nil && s.Last.Serial == 0 {
		// A folder with other files of a checkpoint has then lost its checkpoint, and is not new.
		err = errors.Join(disk.SyncFolder(filepath.Dir(filepath.Clean(folder))), s.Write(s.Last))
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Shelf is a Disk whose files are safe only once they have been published.
type Shelf interface {
	contract.Disk
	Names() []string
	// Publish makes some files, and no others, what the next owner will find. It does so in one atomic step.
	// Without any, those stay as they are.
	Publish(files []File) error
}

// OpenShelf reads a shelf, which messages call by a name.
func OpenShelf(name string, shelf Shelf) (*Store, error) {
	s := &Store{Disk: shelf, shelf: shelf, folder: name}
	return s, s.read()
}

// Close lets another process have the folder.
func (s *Store) Close() error {
	if s.lock == nil {
		return nil
	}
	return s.lock.Close()
}

// Folder returns the folder's path.
func (s *Store) Folder() string { return s.folder }

// Damaged says that a file cannot be used.
func (s *Store) Damaged(name string, cause error) error {
	return fmt.Errorf("the checkpoint file %s is damaged: %w; nothing has been changed, so restore the folder from a backup or start with a new one",
		filepath.Join(s.folder, name), cause)
}

var (
	errChecksum  = errors.New("its checksum is wrong")
	errTruncated = errors.New("it is cut short")
)

// NewApplication makes a name for brokers that no other job has.
func NewApplication() string { return "weir-" + strings.ToLower(rand.Text()[:12]) }

func (s *Store) read() error {
	stored, err := s.readMain()
	if errors.Is(err, fs.ErrNotExist) {
		if len(s.ownFiles()) > 0 {
			return s.Damaged(mainFile, errors.New("it is missing"))
		}
		s.Last, s.serial = &Checkpoint{Application: NewApplication()}, 1
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot read the checkpoint: %w", err)
	}
	const head = len(magic) + 4
	end := len(stored) - crc32.Size
	switch {
	case end < head:
		return s.Damaged(mainFile, errTruncated)
	case !bytes.HasPrefix(stored, []byte(magic)):
		return s.Damaged(mainFile, errors.New("it does not start as a checkpoint does"))
	case binary.LittleEndian.Uint32(stored[len(magic):]) > Version:
		return fmt.Errorf("the checkpoint in %s has format version %d, from a newer weir than this one, which reads up to version %d; nothing has been changed",
			s.folder, binary.LittleEndian.Uint32(stored[len(magic):]), Version)
	case binary.LittleEndian.Uint32(stored[end:]) != crc32.ChecksumIEEE(stored[:end]):
		return s.Damaged(mainFile, errChecksum)
	}
	decoding, err := cbor.DecOptions{MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32, UTF8: cbor.UTF8DecodeInvalid}.DecMode()
	if err == nil {
		err = decoding.Unmarshal(stored[head:end], &s.Last)
	}
	if err != nil {
		return s.Damaged(mainFile, err)
	}
	s.serial = s.Last.Serial
	return nil
}

func (s *Store) readMain() ([]byte, error) {
	file, err := s.Disk.OpenFile(filepath.Join(s.folder, mainFile), os.O_RDONLY, fileMode)
	if err != nil {
		return nil, err
	}
	stored, err := io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64))
	return stored, errors.Join(err, file.Close())
}

func (s *Store) ownFiles() (names []string) {
	if s.shelf != nil {
		names = s.shelf.Names()
	} else {
		// A folder that cannot be listed has no files to tidy, and fails at its first write.
		entries, _ := os.ReadDir(s.folder)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !ownFile.MatchString(name) })
}

// buffers hold checkpoints while they are written. The rows that wait to be in order can make those many megabytes.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Write makes a checkpoint the last one, in one atomic step. The files that it names have been synced.
func (s *Store) Write(c *Checkpoint) error {
	c.Serial = max(c.Serial, 1)
	stored := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(stored)
	stored.Reset()
	stored.Write(binary.LittleEndian.AppendUint32([]byte(magic), Version))
	if err := cbor.MarshalToBuffer(c, stored); err != nil {
		return err
	}
	stored.Write(binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(stored.Bytes())))
	next, err := s.create(mainFile + ".new")
	if err != nil {
		return err
	}
	if err = errors.Join(next.Append(stored.Bytes()), next.Sync(), next.Close()); err != nil {
		return err
	}
	// The first sync makes the other files' names safe before any checkpoint refers to them.
	if err = s.Disk.SyncFolder(s.folder); err == nil {
		err = s.Disk.Rename(filepath.Join(s.folder, next.Name), filepath.Join(s.folder, mainFile))
	}
	if err == nil {
		err = s.Disk.SyncFolder(s.folder)
	}
	if err == nil && s.shelf != nil {
		err = s.shelf.Publish(append(c.files(), File{Name: mainFile, Size: next.Size}))
	}
	if err == nil {
		s.Last = c
	}
	return unwritable(err)
}

// Renew commits a shelf's transaction with the last checkpoint unchanged.
func (s *Store) Renew() error { return s.shelf.Publish(nil) }

// Tidy removes the files that the last checkpoint does not name.
func (s *Store) Tidy() {
	named := s.Last.files()
	for _, name := range s.ownFiles() {
		if !slices.ContainsFunc(named, func(f File) bool { return f.Name == name }) {
			// A file that stays does no harm, and is tried again next time.
			_ = s.Disk.Remove(filepath.Join(s.folder, name))
		}
	}
}

func unwritable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write a checkpoint, so the last one stands: %w", err)
}

// Serial returns what a checkpoint that is made now must have as its Serial.
func (s *Store) Serial() int64 { return s.serial }

// Writer adds to a file of the folder. Its File says what has been added so far.
type Writer struct {
	File
	Handle contract.File
}

// Create starts a snapshot, a journal or a spool.
func (s *Store) Create(kind string) (*Writer, error) {
	s.serial++
	return s.create(fmt.Sprintf("%s-%d", kind, s.serial-1))
}

func (s *Store) create(name string) (*Writer, error) {
	handle, err := s.Disk.OpenFile(filepath.Join(s.folder, name), os.O_RDWR|os.O_CREATE|os.O_TRUNC, fileMode)
	if err != nil {
		return nil, unwritable(err)
	}
	return &Writer{File{Name: name}, handle}, nil
}

// Reopen goes on with a file where a checkpoint left it.
func (s *Store) Reopen(f File) (*Writer, error) { return s.open(f, os.O_RDWR) }

func (s *Store) open(f File, flag int) (*Writer, error) {
	handle, err := s.Disk.OpenFile(filepath.Join(s.folder, filepath.Base(f.Name)), flag, fileMode)
	if err != nil {
		return nil, s.Damaged(f.Name, err)
	}
	if info, err := handle.Stat(); err != nil || info.Size() < f.Size {
		return nil, s.Damaged(f.Name, errors.Join(errTruncated, err, handle.Close()))
	}
	return &Writer{f, handle}, nil
}

// Read returns a file's bytes, once they have proved to be those that were written.
func (s *Store) Read(f File) ([]byte, error) {
	if f.Name == "" {
		return nil, nil
	}
	opened, err := s.open(f, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	stored := column.Extend([]byte(nil), int(f.Size))
	_, err = io.ReadFull(io.NewSectionReader(opened.Handle, 0, f.Size), stored)
	if err = errors.Join(err, opened.Close()); err == nil && crc32.ChecksumIEEE(stored) != f.Sum {
		err = errChecksum
	}
	if err != nil {
		return nil, s.Damaged(f.Name, err)
	}
	return stored, nil
}

// Verify reads the last checkpoint's snapshots and journals. It finds no fault if a running job has replaced them meanwhile.
func (s *Store) Verify() error {
	for _, part := range s.Last.Parts {
		for _, f := range []File{part.Snapshot, part.Journal} {
			if _, damage := s.Read(f); damage == nil {
				continue
			} else if now, err := Inspect(s.folder, s.Disk); err != nil || now.Last.Serial == s.Last.Serial {
				return damage
			}
		}
	}
	return nil
}

// Append adds bytes.
func (w *Writer) Append(data []byte) error {
	_, err := w.Handle.WriteAt(data, w.Size)
	w.Size, w.Sum = w.Size+int64(len(data)), crc32.Update(w.Sum, crc32.IEEETable, data)
	return unwritable(err)
}

// Sync makes what has been added safe. It may be called while more is added.
func (w *Writer) Sync() error { return unwritable(w.Handle.Sync()) }

// Close ends the use of the file.
func (w *Writer) Close() error { return unwritable(w.Handle.Close()) }
