package store

import (
	"fmt"
	"maps"
	"slices"
	"sort"
)

// Log is a sequence of messages, numbered from 0. It keeps each until no cursor waits for it.
type Log struct {
	store *Store
	name  string
	// Messages before next are committed, and those before visible are durable too.
	next, visible uint64
	extents       []*extent
	size          int64
	cursors       map[string]*Cursor
	active        *segment
	changed       chan struct{}
}

// extent is a run with its place in a log.
type extent struct {
	run
	first uint64
	// waits has an entry for each cursor that waits for some of the messages.
	waits map[*Cursor]*wait
}

type wait struct {
	// taken marks those of the waiting messages that a reader has in hand.
	waiting, taken flags
	count          int
}

func (e *extent) end() uint64 { return e.first + uint64(e.Count) }

// Log returns the log of a name. A new one is stored once it has had a message or a lasting cursor.
func (s *Store) Log(name string) *Log {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.log(name)
}

func (s *Store) log(name string) *Log {
	if s.logs[name] == nil {
		s.logs[name] = &Log{store: s, name: name, cursors: map[string]*Cursor{}}
	}
	return s.logs[name]
}

// Changed returns a channel that is closed when messages next come, return or go, or the store fails.
func (l *Log) Changed() <-chan struct{} {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.changed
}

// Wake closes the channel of Changed, for news that the log does not know of.
func (l *Log) Wake() {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	l.wake()
}

func (l *Log) reveal(end uint64) {
	l.visible = end
	l.wake()
}

func (l *Log) wake() {
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// End returns the number after that of the last visible message.
func (l *Log) End() uint64 {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	return l.visible
}

// Size returns the bytes of the blocks that some cursor waits for.
func (l *Log) Size() int64 {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	return l.size
}

// Receipt says what became of committed messages.
type Receipt struct {
	Span
	// Dropped says that there were some, and no cursor to keep them for.
	Dropped bool
}

// Append adds a block of messages, and returns once they are durable and visible.
func (l *Log) Append(block []byte, count int) (Receipt, error) {
	if err := l.store.Room(len(block)); err != nil {
		return Receipt{}, err
	}
	receipt, err := l.Add(block, count)
	if err != nil {
		return receipt, err
	}
	return receipt, l.store.Sync()
}

// Add is Append for a caller that calls Room and Sync itself.
func (l *Log) Add(block []byte, count int) (Receipt, error) {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	written, err := l.store.writeBlock(l, block, count)
	if err != nil {
		return Receipt{}, err
	}
	return l.commit([]run{written}), nil
}

// Next returns the number that the next message will have.
func (l *Log) Next() uint64 {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	return l.next
}

func (l *Log) commit(runs []run) Receipt {
	first := l.next
	for _, r := range runs {
		if len(l.cursors) == 0 {
			l.store.release(l, r)
		} else {
			l.keep(r)
		}
		l.next += uint64(r.Count)
	}
	l.store.grown[l] = true
	l.save()
	return Receipt{Span{first, l.next}, len(l.cursors) == 0 && l.next > first}
}

func (l *Log) keep(r run) {
	if last := len(l.extents) - 1; last < 0 || l.extents[last].end() != l.next || !l.extents[last].absorb(r) {
		l.extents = append(l.extents, &extent{run: r, first: l.next, waits: map[*Cursor]*wait{}})
	}
	e := l.extents[len(l.extents)-1]
	for _, c := range l.cursors {
		if e.waits[c] == nil {
			e.waits[c] = &wait{}
		}
		w := e.waits[c]
		w.waiting = w.waiting.with(e.Count-r.Count, e.Count)
		w.count += r.Count
		c.count += int64(r.Count)
	}
	l.size += r.Size
	l.saveExtent(e)
}

// find returns the index of the first extent that ends after a message.
func (l *Log) find(message uint64) int {
	return sort.Search(len(l.extents), func(i int) bool { return l.extents[i].end() > message })
}

// trim removes the extents that nobody waits for, from index from up to to.
func (l *Log) trim(from, to int) {
	kept := to
	for i := to - 1; i >= from; i-- {
		if e := l.extents[i]; len(e.waits) > 0 {
			kept--
			l.extents[kept] = e
		} else {
			l.size -= e.Size
			l.store.release(l, e.run)
			l.store.changed[l.extentKey(e)] = nil
		}
	}
	if kept == from {
		return
	}
	// The shorter side moves, since messages mostly leave near the front of a long log.
	if from < len(l.extents)-kept {
		copy(l.extents[kept-from:], l.extents[:from])
		clear(l.extents[:kept-from])
		l.extents = l.extents[kept-from:]
	} else {
		l.extents = slices.Delete(l.extents, from, kept)
	}
	l.wake()
}

// Cursor returns the cursor of a name, or nil.
func (l *Log) Cursor(name string) *Cursor {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	return l.cursors[name]
}

// Cursors lists the cursors in the order of their names.
func (l *Log) Cursors() (cursors []*Cursor) {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	for _, name := range slices.Sorted(maps.Keys(l.cursors)) {
		cursors = append(cursors, l.cursors[name])
	}
	return cursors
}

// Lasting returns the stored cursor of a name. A new one has the note, and waits for all later messages.
func (l *Log) Lasting(name, note string) *Cursor {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	if l.cursors[name] == nil {
		l.cursors[name] = &Cursor{log: l, id: newID(), name: name, note: note, lasting: true}
		l.save()
	}
	return l.cursors[name]
}

// Passing returns a new cursor that waits for all later messages, and is never stored.
func (l *Log) Passing(note string) *Cursor {
	l.store.mutex.Lock()
	defer l.store.mutex.Unlock()
	c := &Cursor{log: l, id: newID(), note: note}
	c.name = fmt.Sprint("\x00", c.id)
	l.cursors[c.name] = c
	return c
}
