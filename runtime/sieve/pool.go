package sieve

import (
	"sync"

	"github.com/weir-cql/weir/runtime/contract"
)

// Pool lends sieves of one selection to any number of goroutines.
type Pool struct{ free sync.Pool }

// NewPool compiles a selection.
func NewPool(selection contract.Selection) (*Pool, error) {
	first, err := New(selection)
	if err != nil {
		return nil, err
	}
	p := &Pool{free: sync.Pool{New: func() any {
		another, _ := New(selection) // it has compiled once
		return another
	}}}
	p.Put(first)
	return p, nil
}

// Get lends a sieve.
func (p *Pool) Get() *Sieve { return p.free.Get().(*Sieve) }

// Put takes one back.
func (p *Pool) Put(s *Sieve) { p.free.Put(s) }
