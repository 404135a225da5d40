// Package store keeps the messages of the embedded broker and the rows that wait for webhooks.
//
// A Log is a numbered sequence of messages in blocks, and a Cursor is those that one subscriber
// still waits for. Changes are made in memory, and Sync makes all so far durable in one atomic step.
// Any goroutine may call any method. docs/embedded.md describes the files.
package store

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/weir-cql/weir/runtime/contract"
)

// MemoryLimit is the most bytes that a store without a folder holds.
const MemoryLimit = 1 << 30

// The errors that a caller may want to tell apart.
var (
	ErrDamaged = errors.New("it is damaged")
	ErrNewer   = errors.New("it was written by a newer weir")
	ErrClosed  = errors.New("the message store is closed")
	ErrFull    = errors.New("the messages that wait for subscribers have outgrown the 1 GiB that is kept in memory; --state keeps them on disk")
)

// Opener gives a process's one store. It opens and recovers it on its first call.
type Opener func() (*Store, error)

// Store is a set of logs and small values, in a folder or in memory.
type Store struct {
	folder string
	disk   contract.Disk
	lock   *flock.Flock
	id     string

	// syncing guards the ledger, and is taken before mutex.
	syncing sync.Mutex
	ledger  ledger

	mutex  sync.Mutex
	logs   map[string]*Log
	stages map[uint64]*stage
	values map[string][]byte
	// changed has what gives each record that the ledger lacks; nil removes the record.
	changed map[string]func() []byte
	// grown has the logs with messages that are not visible yet.
	grown map[*Log]bool
	segments
	// fault ends all work, since after a failed write nobody knows what the disk holds.
	fault error
}

// InMemory returns an empty store that ends with the process.
func InMemory() *Store {
	return &Store{id: rand.Text()[:16], logs: map[string]*Log{}, stages: map[uint64]*stage{}, values: map[string][]byte{},
		changed: map[string]func() []byte{}, grown: map[*Log]bool{},
		segments: segments{unsynced: map[*segment]bool{}, memoryLimit: MemoryLimit}}
}

// Exists reports whether a folder has a store, or the remains of one.
func Exists(folder string) bool {
	_, err := os.Stat(folder)
	return !errors.Is(err, os.ErrNotExist)
}

// Open opens the store that has a folder to itself, or makes it. Recover is to be called next.
func Open(folder string, disk contract.Disk) (*Store, error) {
	s := InMemory()
	s.folder, s.disk = folder, disk
	s.ledger = ledger{path: filepath.Join(folder, ledgerFile), disk: disk, records: map[string][]byte{}}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	s.lock = flock.New(filepath.Join(folder, "lock"))
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s is in use by another weir", folder)
	}
	if err := s.load(); err != nil {
		return nil, errors.Join(err, s.lock.Unlock())
	}
	return s, nil
}

// ID tells the store from all others.
func (s *Store) ID() string { return s.id }

// OnDisk reports whether the store outlasts the process.
func (s *Store) OnDisk() bool { return s.disk != nil }

// Sync makes every change so far durable, and then its messages visible. Concurrent calls share their writes.
func (s *Store) Sync() error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.mutex.Lock()
	if s.fault != nil {
		defer s.mutex.Unlock()
		return s.fault
	}
	if !s.OnDisk() {
		defer s.mutex.Unlock()
		for log := range s.grown {
			log.reveal(log.next)
		}
		clear(s.grown)
		clear(s.changed)
		s.unused = nil
		return nil
	}
	records, ends := map[string][]byte{}, map[*Log]uint64{}
	for key, encode := range s.changed {
		if records[key] = nil; encode != nil {
			records[key] = encode()
		}
	}
	for log := range s.grown {
		ends[log] = log.next
	}
	unsynced, unused := slices.Collect(maps.Keys(s.unsynced)), s.unused
	s.changed, s.unused = map[string]func() []byte{}, nil
	clear(s.grown)
	clear(s.unsynced)
	s.mutex.Unlock()

	err := s.write(unsynced, records, unused)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err != nil {
		return s.fail(err)
	}
	for log, end := range ends {
		log.reveal(end)
	}
	return nil
}

// Together makes changes of which a Sync takes all or none. If they fail halfway, the store takes no more.
func (s *Store) Together(change func() error) error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	if err := change(); err != nil {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		return s.fail(err)
	}
	return nil
}

// write keeps the order that a crash needs: the ledger never names a block that is not safe, or a file that is gone.
func (s *Store) write(unsynced []*segment, records map[string][]byte, unused []*segment) error {
	if err := s.syncSegments(unsynced); err != nil {
		return err
	}
	if err := s.ledger.apply(records); err != nil {
		return err
	}
	for _, g := range unused {
		if err := s.disk.Remove(s.pathOf(g.number)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) fail(err error) error {
	if s.fault == nil {
		s.fault = err
	}
	for _, log := range s.logs {
		log.wake()
	}
	return s.fault
}

// Close syncs the store and gives up its folder.
func (s *Store) Close() error {
	s.mutex.Lock()
	for _, log := range s.logs {
		s.seal(log)
	}
	s.mutex.Unlock()
	err := s.Sync()
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if errors.Is(s.fail(ErrClosed), err) && errors.Is(err, ErrClosed) {
		return nil
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Unlock())
	}
	return err
}

// Get decodes a value, and reports whether there is one.
func Get[T any](s *Store, key string) (value T, found bool, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if data, found := s.values[key]; found {
		return value, true, s.ledger.named(decode(data, &value))
	}
	return value, false, nil
}

// Set stores a small value, which is plain data.
func Set[T any](s *Store, key string, value T) {
	data := encode(value)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !slices.Equal(s.values[key], data) {
		s.values[key], s.changed[valuePrefix+key] = data, func() []byte { return data }
	}
}

// Delete removes a value.
func (s *Store) Delete(key string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.values, key)
	s.changed[valuePrefix+key] = nil
}

// Keys lists the keys of the values that start with a prefix, in order.
func (s *Store) Keys(prefix string) []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return keysWith(s.values, prefix)
}

// Logs lists the names of the logs that start with a prefix, in order.
func (s *Store) Logs(prefix string) []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return keysWith(s.logs, prefix)
}

func keysWith[T any](all map[string]T, prefix string) (keys []string) {
	for key := range all {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// newID is random, so that an old checkpoint never names something newer by chance.
func newID() uint64 {
	var id [8]byte
	_, _ = rand.Read(id[:]) // it never fails
	return binary.LittleEndian.Uint64(id[:]) | 1
}
