package jms

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/saved"
)

const (
	// remembered is how many acknowledged messages of each member are still recognised, since a sender may send one again.
	remembered = 32_768
	// mostAwaited limits the older ids that are kept for a member that has yet to deliver them.
	mostAwaited = 1_000_000
	// redeliveryWait is longer than a broker keeps messages for a connection that is dead.
	redeliveryWait = time.Minute
)

// id is the hash of a message's id.
type id = xxh3.Uint128

// memberSet has a bit for each member that has delivered a message.
type memberSet uint32

// anonymous marks a message without an id. Its id is a hash of its content, whose last 32 bits
// count the equal messages before it.
const anonymous memberSet = 1 << mostMembers

type entry struct {
	id   id
	from memberSet
	// number counts the entries before it.
	number int64
}

// ledger recognises a message that has been used. Its lists are only added to or replaced, so that a
// snapshot costs nothing until it is saved.
type ledger struct {
	members int
	tell    func(format string, values ...any)

	mutex sync.Mutex
	// latest has each id's newest entry. Any other in the lists is stale.
	latest map[id]sighting
	// recent ends with the entries that are not acknowledged. Awaited has older ones that may still come.
	recent, awaited []entry
	noted           int64
	stale           int
	// doubts has, for each member, which entries it may deliver again.
	doubts []doubt
	// equals counts, for each content and member, the messages without an id.
	equals map[id][]uint32
	told   bool
}

type sighting struct {
	from    memberSet
	awaited bool
	number  int64
}

// doubt lasts from the loss of a connection until its messages must have come again.
type doubt struct {
	before int64
	// back is when the member was next heard of.
	back time.Time
}

func newLedger(members int, tell func(string, ...any)) *ledger {
	return &ledger{members: members, tell: tell, latest: map[id]sighting{}, doubts: make([]doubt, members), equals: map[id][]uint32{}}
}

// sift returns, in the memory of the messages, those that are new.
func (l *ledger) sift(member int, messages []codec.Message, caughtUp bool) ([]codec.Message, snapshot) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	fresh := messages[:0]
	for i := range messages {
		m, isNew := &messages[i], true
		if m.ID != "" {
			isNew = l.note(xxh3.HashString128(m.ID), 1<<member)
		} else if l.members > 1 {
			isNew = l.note(l.nextEqual(contentOf(m), member), 1<<member|anonymous)
		}
		if isNew {
			fresh = append(fresh, *m)
		}
	}
	switch d := &l.doubts[member]; {
	case d.before == 0:
	case d.back.IsZero():
		d.back = time.Now()
	case caughtUp && time.Since(d.back) > redeliveryWait:
		*d = doubt{}
		l.sweep()
	}
	return fresh, snapshot{l.awaited, l.recent, l.noted}
}

// note records a delivery, and reports whether it is the message's first.
func (l *ledger) note(key id, from memberSet) bool {
	old, known := l.latest[key]
	if old.awaited {
		l.stale++
	}
	l.latest[key] = sighting{from: from | old.from, number: l.noted}
	l.recent = append(l.recent, entry{key, from | old.from, l.noted})
	l.noted++
	return !known
}

// contentOf hashes what all copies of a message have in common. Brokers add properties of their own, and reorder them.
func contentOf(m *codec.Message) id {
	var seed uint64
	for _, p := range m.Properties {
		if !strings.HasPrefix(p.Name, "JMS") && !strings.HasPrefix(p.Name, "_") || p.Name == Type || p.Name == CorrelationID {
			seed += xxh3.HashStringSeed(p.Name, xxh3.HashStringSeed(p.Value.Text, uint64(p.Value.Int)^math.Float64bits(p.Value.Float)))
		}
	}
	content, _ := splitEqual(xxh3.Hash128Seed(m.Value, seed))
	return content
}

func splitEqual(key id) (content id, count uint32) {
	return id{Hi: key.Hi, Lo: key.Lo &^ math.MaxUint32}, uint32(key.Lo)
}

// nextEqual makes one member's nth message with some content the copy of another's nth.
func (l *ledger) nextEqual(content id, member int) id {
	counts := l.equals[content]
	if counts == nil {
		counts = make([]uint32, l.members)
		l.equals[content] = counts
	}
	content.Lo |= uint64(counts[member])
	counts[member]++
	return content
}

// lost notes that a member may deliver again whatever it has delivered lately.
func (l *ledger) lost(member int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if d := &l.doubts[member]; d.before == 0 || !d.back.IsZero() {
		*d = doubt{before: l.noted}
	}
}

// acknowledged lets go of old entries, now that the brokers have been told of the first so many.
func (l *ledger) acknowledged(count int64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for count = min(count, l.noted); len(l.recent) > 0 && l.recent[0].number < count-int64(remembered*l.members); l.recent = l.recent[1:] {
		switch e := l.recent[0]; {
		case l.isStale(e):
		case l.mayCome(e):
			l.awaited, l.latest[e.id] = append(l.awaited, e), sighting{e.from, true, e.number}
		default:
			l.forget(e)
		}
	}
	if l.stale > len(l.awaited)/8 {
		l.sweep()
	}
	for ; len(l.awaited)-l.stale > mostAwaited; l.awaited = l.awaited[1:] {
		if e := l.awaited[0]; l.isStale(e) {
			l.stale--
		} else if l.forget(e); !l.told && !l.isComplete(e) {
			l.told = true
			l.tell("a member lacks more than %d messages, so if it delivers the oldest of them they will be handled twice", mostAwaited)
		}
	}
}

func (l *ledger) isStale(e entry) bool {
	newest, known := l.latest[e.id]
	return !known || newest.number != e.number
}

func (l *ledger) isComplete(e entry) bool { return e.from&^anonymous == 1<<l.members-1 }

func (l *ledger) mayCome(e entry) bool {
	return !l.isComplete(e) || slices.ContainsFunc(l.doubts, func(d doubt) bool { return e.number < d.before })
}

func (l *ledger) forget(e entry) {
	delete(l.latest, e.id)
	if content, count := splitEqual(e.id); e.from&anonymous != 0 && l.equals[content] != nil && slices.Max(l.equals[content]) == count+1 {
		delete(l.equals, content)
	}
}

// sweep replaces awaited with those of its entries that may still come.
func (l *ledger) sweep() {
	var kept []entry
	for _, e := range l.awaited {
		if l.isStale(e) {
			continue
		} else if l.mayCome(e) {
			kept = append(kept, e)
		} else {
			l.forget(e)
		}
	}
	l.awaited, l.stale = kept, 0
}

// snapshot is a ledger as it stood after some batch.
type snapshot struct {
	awaited, recent []entry
	noted           int64
}

const idSize = 16

// appendTo adds each entry: its id, and its members as a varint.
func (s snapshot) appendTo(dst []byte) []byte {
	dst = slices.Grow(dst, (len(s.awaited)+len(s.recent))*(idSize+1))
	for _, list := range [][]entry{s.awaited, s.recent} {
		for _, e := range list {
			dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, e.id.Hi), e.id.Lo)
			dst = binary.AppendUvarint(dst, uint64(e.from))
		}
	}
	return dst
}

// restore reads a snapshot. Places has the index now of each member then, or -1.
func (l *ledger) restore(data []byte, places []int) error {
	for len(data) > 0 {
		then, size := binary.Uvarint(data[min(idSize, len(data)):])
		if size <= 0 {
			return saved.ErrDamaged
		}
		key, from := id{Hi: binary.BigEndian.Uint64(data), Lo: binary.BigEndian.Uint64(data[8:])}, memberSet(then)&anonymous
		for i, place := range places {
			if place >= 0 && then&(1<<i) != 0 {
				from |= 1 << place
			}
		}
		if l.note(key, from); from&anonymous != 0 {
			l.restoreEqual(key, from)
		}
		data = data[idSize+size:]
	}
	for member := range l.doubts {
		l.lost(member)
	}
	return nil
}

func (l *ledger) restoreEqual(key id, from memberSet) {
	content, count := splitEqual(key)
	if l.equals[content] == nil {
		l.equals[content] = slices.Repeat([]uint32{count}, l.members)
	}
	for member, counts := 0, l.equals[content]; member < l.members; member++ {
		if from&(1<<member) != 0 {
			counts[member] = max(counts[member], count+1)
		}
	}
}
