package embedded

import (
	"maps"
	"sync"

	"github.com/weir-cql/weir/connectors/store"
)

// Publishers is those of a job, which its sources may wait for: see Source.Await. The zero value is ready.
type Publishers struct {
	mutex sync.Mutex
	left  map[*Destination]publisherState
	// opened has the addresses that have had a sink.
	opened map[string]bool
}

type publisherState uint8

const (
	sending publisherState = iota
	// A committing publisher has sent all its rows, and needs a checkpoint.
	committing
	ended
)

// Announce is called before the job starts. The publishers of an address are the sinks that are opened from its announced
// destinations, of which some may stay unused. Each ends with its Finish and, under state, the commit of its last rows; or with its Close.
func (p *Publishers) Announce(d *Destination) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.left == nil {
		p.left, p.opened = map[*Destination]publisherState{}, map[string]bool{}
	}
	if d.publishers.Store(p); !p.opened[d.address] {
		p.left[d] = sending
	}
}

// open lets sinks stand for their address from now on. A job opens all of its sinks before any finishes.
func (p *Publishers) open(d *Destination) {
	if p == nil {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !p.opened[d.address] {
		maps.DeleteFunc(p.left, func(other *Destination, _ publisherState) bool { return other.address == d.address })
	}
	p.left[d], p.opened[d.address] = sending, true
}

// Withdraw ends a publisher whose sink may never be opened.
func (p *Publishers) Withdraw(d *Destination) { p.set(d, ended, nil) }

func (p *Publishers) set(d *Destination, state publisherState, log *store.Log) {
	if p == nil {
		return
	}
	p.mutex.Lock()
	if _, left := p.left[d]; left && state != ended {
		p.left[d] = state
	} else {
		delete(p.left, d)
	}
	p.mutex.Unlock()
	if log != nil {
		log.Wake()
	}
}

// state reports whether an address has a publisher left, and whether all that are left only need a checkpoint.
func (p *Publishers) state(address string) (left, onlyCommitting bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for d, state := range p.left {
		if d.address == address && state == sending {
			return true, false
		}
		left = left || d.address == address
	}
	return left, left
}

func (p *Publishers) awaitsCommit(address string) bool {
	_, onlyCommitting := p.state(address)
	return onlyCommitting
}
