package webhook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/runtime/contract"
)

// outbox is the rows that one address has yet to get. A block has each row's key and body as fields.
// The cursor's taken rows are the faults and those that are known to be held behind one.
type outbox struct {
	store  *store.Store
	name   string
	log    *store.Log
	cursor *store.Cursor
	// owner is nil where faults cannot be kept.
	owner *Outboxes

	// turn is held by an operator's command, and by a sink as it opens. life guards the start and end of a courier.
	turn chan struct{}
	life sync.Mutex

	mutex   sync.Mutex
	record  outboxRecord
	courier *courier
	faults  map[int64]*fault
	// holds has the faults of rows with a key.
	holds map[string]*fault
}

type outboxRecord struct {
	// Shown has no secret, and Endpoint is nil if it would have one.
	Shown    string
	Endpoint *contract.Endpoint
}

type row struct {
	number uint64
	// key is empty without the option.
	key  string
	body []byte
}

func newOutbox(s *store.Store, name string, owner *Outboxes) *outbox {
	log := s.Log(name)
	return &outbox{store: s, name: name, log: log, cursor: log.Lasting("", ""), owner: owner, turn: make(chan struct{}, 1),
		faults: map[int64]*fault{}, holds: map[string]*fault{}}
}

func rowsOf(blocks []store.Block) (rows []row) {
	for _, b := range blocks {
		rest, at := b.Data, b.First
		for number := range b.Wanted.All() {
			var key, body []byte
			for ; at <= number; at++ {
				key, rest = store.CutField(rest)
				body, rest = store.CutField(rest)
			}
			rows = append(rows, row{number, string(key), body})
		}
	}
	return rows
}

func only(number uint64) store.Spans { return store.Spans{{First: number, End: number + 1}} }

// idempotencyKey differs between stores, addresses and rows.
func (o *outbox) idempotencyKey(number uint64) string {
	return fmt.Sprintf("%s-%d", o.name[len(outboxPrefix):], number)
}

func (o *outbox) takeTurn(ctx context.Context) (release func(), err error) {
	select {
	case o.turn <- struct{}{}:
		return func() { <-o.turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// join returns the courier, which it starts unless one is running. Without settings it starts none, and may return nil.
func (o *outbox) join(s *settings, dial Dial) (*courier, error) {
	o.life.Lock()
	defer o.life.Unlock()
	o.mutex.Lock()
	defer o.mutex.Unlock()
	switch c := o.courier; {
	case c == nil && s == nil:
		return nil, nil
	case c == nil:
		client, err := newClient(s, dial)
		if err != nil {
			return nil, err
		}
		o.courier = newCourier(o, client)
	case s != nil && (c.client.endpoint.Address != s.endpoint.Address || !maps.Equal(c.client.endpoint.Options, s.endpoint.Options)):
		return nil, errors.New("a running query sends to this address with other options; give both the same")
	}
	o.courier.users++
	return o.courier, nil
}

// leave stops the courier with its last user.
func (o *outbox) leave(c *courier) error {
	o.life.Lock()
	defer o.life.Unlock()
	if c.users--; c.users == 0 {
		c.stop()
		o.mutex.Lock()
		o.courier = nil
		o.mutex.Unlock()
	}
	return o.store.Sync()
}
