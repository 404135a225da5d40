package jms

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/saved"
	"github.com/weir-cql/weir/runtime/contract"
)

const markKind = "jms source"

// mark is where a source stands. In a job that keeps its state, the ledger's ids follow it.
type mark struct {
	// Members has the addresses, and Next each one's position, or -1 before its first batch.
	Members []string `json:"members"`
	Next    []int64  `json:"next"`
	// Noted counts the entries that this run has added to its ledger.
	Noted       int64                       `json:"noted,omitempty"`
	Conventions map[string]codec.Convention `json:"conventions,omitempty"`
}

// reader turns the members' batches into pieces.
type reader struct {
	source  *Source
	request contract.Request
	decoder *codec.Decoder
	group   *group
	// ledger is nil where no message comes twice.
	ledger *ledger
	// mark's Next is replaced rather than changed.
	mark  mark
	given atomic.Int64
	// rest is what remains of a batch that is given a message at a time.
	rest *event

	mutex sync.Mutex
	// resumed is nil unless the reader is paused.
	resumed chan struct{}
}

func newReader(s *Source, request contract.Request) *reader {
	r := &reader{source: s, request: request}
	if s.traits.Selects {
		request.Selector = ""
	}
	r.decoder = codec.NewMessageDecoder(s.settings, request)
	r.group = newGroup(s, &r.request)
	for _, l := range r.group.links {
		r.mark.Members, r.mark.Next = append(r.mark.Members, l.outage.Address), append(r.mark.Next, unread)
	}
	if len(s.members) > 1 || !s.traits.Positioned {
		r.ledger = newLedger(len(s.members), r.group.links[0].outage.Tell)
	}
	return r
}

func (r *reader) recover(recovery contract.Recovery) error {
	var old mark
	ids, err := saved.Decode(recovery.Saved, markKind, &old)
	switch {
	case err != nil:
		return err
	case len(old.Members) != len(old.Next):
		return saved.ErrDamaged
	case recovery.Again:
		return errors.New("messages that have been acknowledged cannot be read again; start over with an empty state folder")
	}
	// An edit may have added, removed or moved members.
	places := make([]int, len(old.Members))
	for i, address := range old.Members {
		if places[i] = slices.Index(r.mark.Members, address); places[i] >= 0 {
			r.mark.Next[places[i]] = old.Next[i]
			r.group.links[places[i]].next = old.Next[i]
		}
	}
	r.decoder.Adopt(old.Conventions)
	if r.ledger == nil {
		return nil
	}
	return r.ledger.restore(ids, places)
}

func (r *reader) Next(ctx context.Context) (contract.Piece, error) {
	r.mutex.Lock()
	resumed := r.resumed
	r.mutex.Unlock()
	if resumed != nil {
		select {
		case <-resumed:
		case <-ctx.Done():
			return contract.Piece{}, ctx.Err()
		}
	}
	for {
		if r.rest != nil {
			return r.piece(r.single()), nil
		}
		e, err := r.group.next(ctx)
		if err != nil {
			return contract.Piece{}, err
		}
		if e.err == nil && r.request.Singly {
			r.rest = &e
		} else if e.err == nil {
			return r.piece(e), nil
		}
		if e.err != nil && r.ledger != nil && !errors.Is(e.err, io.EOF) {
			r.ledger.lost(e.member)
		}
	}
}

// single takes the first message off the rest.
func (r *reader) single() event {
	rest := r.rest
	if rest.batch.unpack(); len(rest.batch.Messages) <= 1 {
		r.rest = nil
		return *rest
	}
	first := rest.batch.Messages[:1:1]
	rest.batch.Messages = rest.batch.Messages[1:]
	return event{member: rest.member, batch: Batch{Messages: first, Next: first[0].Offset + 1}}
}

func (r *reader) piece(e event) contract.Piece {
	b := &e.batch
	if start := r.source.start; start != earliest && start != latest {
		b.unpack()
		b.Messages = slices.DeleteFunc(b.Messages, func(m codec.Message) bool { return m.Time < start })
	}
	var ids snapshot
	if r.ledger != nil {
		b.unpack()
		b.Messages, ids = r.ledger.sift(e.member, b.Messages, b.CaughtUp)
	}
	r.given.Add(int64(len(b.Messages)))
	if r.mark.Noted = ids.noted; b.Next != r.mark.Next[e.member] {
		r.mark.Next = slices.Clone(r.mark.Next)
		r.mark.Next[e.member] = b.Next
	}
	reached := r.mark
	piece := contract.Piece{CaughtUp: e.caughtUp, Urgent: b.Urgent, Release: b.Release, Mark: func() []byte {
		m := reached
		if r.request.Recovery == nil || !r.source.traits.Durable {
			return saved.Encode(markKind, m)
		}
		m.Conventions = r.decoder.Conventions()
		return ids.appendTo(saved.Encode(markKind, m))
	}}
	if b.Unpack != nil || len(b.Messages) > 0 {
		piece.Decode = func(into *contract.Rows) {
			b.unpack()
			r.decoder.DecodeMessages(b.Messages, into)
		}
	}
	return piece
}

// Acknowledge implements contract.Acknowledger.
func (r *reader) Acknowledge(ctx context.Context, data []byte) {
	var m mark
	if _, err := saved.Decode(data, markKind, &m); err != nil || len(m.Next) != len(r.group.links) {
		r.group.links[0].outage.Tell("cannot acknowledge messages: %v", saved.ErrDamaged)
		return
	}
	for i, l := range r.group.links {
		if !l.acknowledge(ctx, m.Next[i]) && r.ledger != nil {
			r.ledger.lost(i)
		}
	}
	if r.ledger != nil {
		r.ledger.acknowledged(m.Noted)
	}
}

// Pause implements contract.Pauser. The source has one partition.
func (r *reader) Pause(_ int, paused bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if paused && r.resumed == nil {
		r.resumed = make(chan struct{})
	} else if !paused && r.resumed != nil {
		close(r.resumed)
		r.resumed = nil
	}
}

// Measure implements contract.Measurer, in messages.
func (r *reader) Measure() (done, total int64) {
	for _, l := range r.group.links {
		if feed, ok := l.held().(contract.Measurer); ok {
			return feed.Measure()
		}
	}
	done = r.given.Load()
	return done, done
}

func (r *reader) Close() error { return r.group.release() }
