package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The ledger's keys.
const (
	idKey        = "id"
	logPrefix    = "log/"
	extentPrefix = "extent/"
	stagePrefix  = "stage/"
	valuePrefix  = "value/"
)

type logRecord struct {
	Next    uint64
	Cursors []cursorRecord
}

type cursorRecord struct {
	ID         uint64
	Name, Note string
}

type extentRecord struct {
	Log   string
	First uint64
	Run   run
	// Waiting is by the ID of a cursor.
	Waiting map[uint64]flags
}

func (l *Log) save() {
	if !l.store.OnDisk() {
		return
	}
	l.store.changed[logPrefix+l.name] = func() []byte {
		record := logRecord{Next: l.next}
		for _, c := range l.cursors {
			if c.lasting {
				record.Cursors = append(record.Cursors, cursorRecord{c.id, c.name, c.note})
			}
		}
		return encode(record)
	}
}

func (l *Log) extentKey(e *extent) string {
	return extentPrefix + strconv.FormatUint(e.first, 10) + "/" + l.name
}

func (l *Log) saveExtent(e *extent) {
	if !l.store.OnDisk() {
		return
	}
	l.store.changed[l.extentKey(e)] = func() []byte {
		record := extentRecord{l.name, e.first, e.run, map[uint64]flags{}}
		for c, w := range e.waits {
			if c.lasting {
				record.Waiting[c.id] = w.waiting
			}
		}
		return encode(record)
	}
}

// load reads the folder. It changes nothing there, unless the store is new.
func (s *Store) load() error {
	files, err := s.listSegments()
	if err != nil {
		return err
	}
	data, err := os.ReadFile(s.ledger.path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && len(files) == 0:
		s.ledger.stale = true
		if err := s.ledger.apply(map[string][]byte{idKey: []byte(s.id)}); err != nil {
			return err
		}
		return s.disk.SyncFolder(filepath.Dir(s.folder))
	case missing:
		return s.ledger.named(fmt.Errorf("%w: the file is missing", ErrDamaged))
	case err != nil:
		return err
	}
	if err = s.ledger.parse(data); err == nil {
		err = s.restore()
	}
	if err != nil {
		return s.ledger.named(err)
	}
	return s.claim(files)
}

func (s *Store) listSegments() (map[uint64]*segment, error) {
	entries, err := os.ReadDir(s.folder)
	files := map[uint64]*segment{}
	for _, entry := range entries {
		digits, ours := strings.CutPrefix(entry.Name(), segmentPrefix)
		if number, notNumber := strconv.ParseUint(digits, 10, 64); ours && notNumber == nil {
			info, err := entry.Info()
			if err != nil {
				return nil, err
			}
			files[number], s.lastSegment = &segment{number: number, size: info.Size(), named: true}, max(s.lastSegment, number)
		}
	}
	return files, err
}

func (s *Store) restore() error {
	s.id = string(s.ledger.records[idKey])
	cursors := map[uint64]*Cursor{}
	for _, key := range keysWith(s.ledger.records, logPrefix) {
		var record logRecord
		if err := decode(s.ledger.records[key], &record); err != nil {
			return err
		}
		l := s.log(key[len(logPrefix):])
		l.next, l.visible = record.Next, record.Next
		for _, c := range record.Cursors {
			cursors[c.ID] = &Cursor{log: l, id: c.ID, name: c.Name, note: c.Note, lasting: true}
			l.cursors[c.Name] = cursors[c.ID]
		}
	}
	for key, data := range s.ledger.records {
		var err error
		switch {
		case strings.HasPrefix(key, valuePrefix):
			s.values[key[len(valuePrefix):]] = data
		case strings.HasPrefix(key, extentPrefix):
			err = s.restoreExtent(data, cursors)
		case strings.HasPrefix(key, stagePrefix):
			staged := &stage{}
			err = decode(data, staged)
			s.stages[staged.ID] = staged
		}
		if err != nil {
			return err
		}
	}
	for _, l := range s.logs {
		slices.SortFunc(l.extents, func(a, b *extent) int { return cmp.Compare(a.first, b.first) })
	}
	return nil
}

func (s *Store) restoreExtent(data []byte, cursors map[uint64]*Cursor) error {
	var record extentRecord
	if err := decode(data, &record); err != nil {
		return err
	}
	l, e := s.log(record.Log), &extent{run: record.Run, first: record.First, waits: map[*Cursor]*wait{}}
	for id, waiting := range record.Waiting {
		c := cursors[id]
		if c == nil {
			return ErrDamaged
		}
		e.waits[c] = &wait{waiting: waiting, count: waiting.count()}
		c.count += int64(e.waits[c].count)
	}
	l.extents, l.size = append(l.extents, e), l.size+e.Size
	return nil
}

// claim ties each run to its file, and marks the other files for removal.
func (s *Store) claim(files map[uint64]*segment) error {
	var runs []*run
	for _, l := range s.logs {
		for _, e := range l.extents {
			runs = append(runs, &e.run)
		}
	}
	for _, staged := range s.stages {
		for i := range staged.Runs {
			runs = append(runs, &staged.Runs[i])
		}
	}
	for _, r := range runs {
		if r.segment = files[r.Segment]; r.segment == nil || r.segment.size < r.Offset+r.Size {
			return fmt.Errorf("%s: %w: the file is missing or cut short", s.pathOf(r.Segment), ErrDamaged)
		}
		r.segment.used += r.Size
	}
	for _, g := range files {
		s.discardIfUnused(g)
	}
	return nil
}
