package weir

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/operator"
)

const (
	feedPrefix = "engine/feed/"
	clockKey   = "engine/clock"
	// errorsFeed is the id of the feed of bad rows.
	errorsFeed = 0
	// mostUnread is how many bytes of a feed a running query may have yet to read before its senders wait.
	mostUnread = 32 << 20
)

// intake gives rows their time and order, and makes them safe. Senders that come together share one write to the disk.
type intake struct {
	store *store.Store
	// closed ends the waits of senders.
	closed <-chan struct{}

	// syncing guards synced, which counts the rows that are known to be safe.
	syncing sync.Mutex
	synced  int64

	mutex sync.Mutex
	// issued is the clock as of the last block that has been added, and settled as of the last that readers can see.
	issued, settled tally
	// told is the latest time of the machine's that a reader has been given.
	told  int64
	feeds map[*feed]bool
}

// tally is where the intake stands.
type tally struct {
	// Stamp is the machine's time of the last block, Virtual the virtual clock's or column.Dawn, and Rows counts all rows so far.
	Stamp   int64 `cbor:"stamp"`
	Virtual int64 `cbor:"virtual"`
	Rows    int64 `cbor:"rows"`
}

func newIntake(s *store.Store, virtual bool) (*intake, error) {
	at, found, err := store.Get[tally](s, clockKey)
	if !found {
		at.Virtual = column.Dawn
	}
	if virtual {
		at.Virtual = max(at.Virtual, 0)
	}
	return &intake{store: s, issued: at, settled: at, feeds: map[*feed]bool{}}, err
}

func (in *intake) virtualTime() int64 {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	return in.settled.Virtual
}

// now returns the time that a stream without times of its own has reached. No row can come before it any more.
func (in *intake) now() int64 {
	if in.settled.Virtual != column.Dawn {
		return in.settled.Virtual
	} else if in.issued.Stamp == in.settled.Stamp {
		in.told = max(in.told, time.Now().UnixNano())
	}
	return max(in.told, in.settled.Stamp+1)
}

// insertion is the rows of one statement or one call.
type insertion struct {
	feed    *feed
	rows    *column.Batch
	virtual int64
	// place is the statement's, or empty.
	place string
	block []byte
}

// head starts a block, whose rows follow in the form of column.Coder.
type head struct {
	// stamp is the rows' time on the engine's clock, or column.Dawn for those of a query, which keep their own.
	stamp, virtual int64
	// first counts the engine's rows before these, and script is the request that inserted them, or 0.
	first, script int64
	place         string
	// newest has, for a table, the time that each stream with TIMESTAMP BY had reached.
	newest []int64
}

const headNumbers = 4

var coders = sync.Pool{New: func() any { return new(column.Coder) }}

func (h head) appendTo(block []byte) []byte {
	for _, n := range [headNumbers]int64{h.stamp, h.virtual, h.first, h.script} {
		block = binary.LittleEndian.AppendUint64(block, uint64(n))
	}
	return block
}

// encodeBlock leaves room for the head's numbers.
func encodeBlock(rows *column.Batch, place string) []byte {
	coder := coders.Get().(*column.Coder)
	defer coders.Put(coder)
	block := head{stamp: column.Dawn, virtual: column.Dawn}.appendTo(make([]byte, 0, 128+rows.Len()*(2+10*len(rows.Columns))))
	return coder.Append(store.AppendField(block, place), rows)
}

func decodeBlock(block []byte, rows *column.Batch) (h head, err error) {
	coder := coders.Get().(*column.Coder)
	defer coders.Put(coder)
	for _, n := range [headNumbers]*int64{&h.stamp, &h.virtual, &h.first, &h.script} {
		*n, block = int64(binary.LittleEndian.Uint64(block)), block[8:]
	}
	place, block := store.CutField(block)
	for block, err = coder.Decode(block, rows); len(block) >= 8; block = block[8:] {
		h.newest = append(h.newest, int64(binary.LittleEndian.Uint64(block)))
	}
	h.place = string(place)
	return h, err
}

// add puts rows in their feed's log. The caller holds the mutex.
func (in *intake) add(script int64, i *insertion) error {
	f, at := i.feed, &in.issued
	if f.cursor == nil {
		return errorOf(ErrNotFound, "`%s` has been dropped", f.source.Name)
	}
	h := head{stamp: max(i.virtual, at.Virtual), first: at.Rows, script: script}
	if h.virtual = h.stamp; h.virtual == column.Dawn {
		at.Stamp = max(at.Stamp+1, in.told, time.Now().UnixNano())
		h.stamp = at.Stamp
	}
	at.Rows += int64(i.rows.Len())
	h.appendTo(i.block[:0])
	if f.ownTime() {
		for _, step := range i.rows.Steps {
			f.issued = max(f.issued, step.Time)
		}
	} else if f.source.Table {
		for other := range in.feeds {
			if other.ownTime() {
				i.block = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(i.block, uint64(other.id)), uint64(other.issued))
			}
		}
	}
	receipt, err := f.log.Add(i.block, 1)
	if err != nil {
		return err
	} else if in.store.OnDisk() && f.ownTime() {
		store.Set(in.store, f.name(), f.issued)
	}
	for r := range f.readers {
		r.unread += int64(len(i.block))
	}
	f.remember(receipt.First, i.rows.Len())
	return nil
}

// send returns once some rows are safe, and their queries have been told.
func (in *intake) send(f *feed, rows *column.Batch) error {
	inserts := []insertion{{feed: f, rows: rows, virtual: column.Dawn, block: encodeBlock(rows, "")}}
	at, newest, err := in.addAll(0, inserts, column.Dawn)
	if err != nil {
		// The clock must not wait for rows that will never come.
		return cmp.Or(err, in.settle(nil, at, nil))
	}
	return in.settle(inserts, at, newest)
}

// commit is send for all the rows of a script, and for whatever else it stores.
func (in *intake) commit(script int64, inserts []insertion, virtual int64, also func()) (err error) {
	for i := range inserts {
		inserts[i].block = encodeBlock(inserts[i].rows, inserts[i].place)
	}
	var at tally
	var newest []int64
	if err := in.store.Together(func() error {
		also()
		at, newest, err = in.addAll(script, inserts, virtual)
		return err
	}); err != nil {
		return err
	}
	return in.settle(inserts, at, newest)
}

// addAll returns the clock after some rows, and the time that each one's feed has reached.
func (in *intake) addAll(script int64, inserts []insertion, virtual int64) (at tally, newest []int64, err error) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	for i := 0; i < len(inserts) && err == nil; i++ {
		err = in.add(script, &inserts[i])
		newest = append(newest, inserts[i].feed.issued)
	}
	if in.issued.Virtual = max(in.issued.Virtual, virtual); in.store.OnDisk() {
		store.Set(in.store, clockKey, in.issued)
	}
	return in.issued, newest, err
}

// sync returns at once if another sender's write has taken some rows along.
func (in *intake) sync(rows int64, always bool) error {
	in.syncing.Lock()
	defer in.syncing.Unlock()
	if in.synced >= rows && !always {
		return nil
	}
	in.mutex.Lock()
	issued := in.issued.Rows
	in.mutex.Unlock()
	err := in.store.Sync()
	if err == nil {
		in.synced = issued
	}
	return err
}

func (in *intake) settle(inserts []insertion, at tally, newest []int64) error {
	if err := in.sync(at.Rows, len(inserts) == 0); err != nil {
		return err
	}
	in.mutex.Lock()
	defer in.mutex.Unlock()
	advanced := at.Virtual > in.settled.Virtual
	in.settled = tally{max(in.settled.Stamp, at.Stamp), max(in.settled.Virtual, at.Virtual), max(in.settled.Rows, at.Rows)}
	for i := range inserts {
		f := inserts[i].feed
		f.newest, f.rows = max(f.newest, newest[i]), f.rows+int64(inserts[i].rows.Len())
		f.grown()
	}
	if advanced {
		for f := range in.feeds {
			f.grown()
		}
	}
	return nil
}

// seq returns the Seq of a row, by its number among all of the engine's. No gate hides it.
func seq(row int64) int64 { return operator.InsertedSeq(1, int(row)) }

// origin says where a block's row came from.
func (h head) origin(block uint64, row int) string {
	if h.place != "" {
		return h.place
	}
	return fmt.Sprintf("batch %d, row %d", block+1, row+1)
}

// reached returns how far some streams with TIMESTAMP BY had come when a table changed.
func (h head) reached(streams []*feed) int64 {
	time := column.Dawn
	for i := 0; i+1 < len(h.newest); i += 2 {
		if slices.ContainsFunc(streams, func(f *feed) bool { return f.id == h.newest[i] }) {
			time = max(time, h.newest[i+1])
		}
	}
	return time
}
