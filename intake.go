package weir

import (
	"cmp"
	"encoding/binary"
	"sync"
	"time"

	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/runtime/column"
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
	store  *store.Store
	onDisk bool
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
	// block is where small sends are encoded.
	block []byte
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
	return &intake{store: s, onDisk: s.OnDisk(), issued: at, settled: at, feeds: map[*feed]bool{}}, err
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

// issue numbers some rows, and gives them their time.
func (in *intake) issue(rows int, virtual int64) head {
	at := &in.issued
	h := head{stamp: max(virtual, at.Virtual), first: at.Rows}
	if h.virtual = h.stamp; h.virtual == column.Dawn {
		at.Stamp = max(at.Stamp+1, in.told, time.Now().UnixNano())
		h.stamp = at.Stamp
	}
	at.Rows += int64(rows)
	return h
}

// add puts rows in their feed's log. The caller holds the mutex.
func (in *intake) add(script int64, i *insertion) error {
	f := i.feed
	if err := f.logUnlogged(); err != nil {
		return err
	} else if err := f.admit(len(i.block)); err != nil {
		return err
	}
	h := in.issue(i.rows.Len(), i.virtual)
	h.script = script
	h.appendTo(i.block[:0])
	if f.noteTimes(i.rows); f.source.Table && !f.ownTime() {
		for other := range in.feeds {
			if other.ownTime() {
				i.block = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(i.block, uint64(other.id)), uint64(other.issued))
			}
		}
	}
	return f.logBlock(i.block, i.rows.Len())
}

var sentBlocks = sync.Pool{New: func() any { return new([]byte) }}

// send returns once some rows are safe, and their queries have been told. It keeps nothing of the batch.
func (in *intake) send(f *feed, rows *column.Batch) error {
	// A history is made of whole blocks, and a table's block says how far the streams had come.
	if rows.Len() <= smallSend && f.history == 0 && !f.source.Table {
		return in.sendSmall(f, rows)
	}
	block := sentBlocks.Get().(*[]byte)
	defer sentBlocks.Put(block)
	*block = appendBlock((*block)[:0], undated, rows)
	inserts := []insertion{{feed: f, rows: rows, virtual: column.Dawn, block: *block}}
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
		inserts[i].block = appendBlock(nil, head{place: inserts[i].place}, inserts[i].rows)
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
	if err == nil && virtual > in.issued.Virtual {
		// The rows of a block share one virtual time.
		err = in.logAllUnlogged()
	}
	in.issued.Virtual = max(in.issued.Virtual, virtual)
	in.storeClock()
	return in.issued, newest, err
}

func (in *intake) storeClock() {
	if in.onDisk {
		store.Set(in.store, clockKey, in.issued)
	}
}

// sync returns at once if another sender's write has taken some rows along.
func (in *intake) sync(rows int64, always bool) error {
	in.syncing.Lock()
	defer in.syncing.Unlock()
	if in.synced >= rows && !always {
		return nil
	}
	in.mutex.Lock()
	issued, err := in.issued.Rows, in.logAllUnlogged()
	in.mutex.Unlock()
	if err = cmp.Or(err, in.store.Sync()); err == nil {
		in.synced = issued
	}
	return err
}

func (in *intake) settle(inserts []insertion, at tally, newest []int64) error {
	if err := in.sync(at.Rows, len(inserts) == 0); err != nil {
		return err
	}
	in.show(inserts, at, newest)
	for i := range inserts {
		inserts[i].feed.sumUp()
	}
	return nil
}

// show lets readers see rows that are safe.
func (in *intake) show(inserts []insertion, at tally, newest []int64) {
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
}
