package jms

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	// mostMembers is the number of bits in a memberSet, less that of anonymous.
	mostMembers = 31
	sampleSize  = 1000
	sampleWait  = 2 * time.Second
)

// The values of start and stop that are not times.
const (
	earliest = option.Earliest
	latest   = option.Latest
	never    = math.MaxInt64
)

// Source reads one member, or the several members of a replicated topic.
type Source struct {
	members  []Member
	traits   Traits
	settings codec.Settings
	// start and stop are in nanoseconds.
	start, stop int64
	giveUpAfter time.Duration
}

// NewSource reads the options of the format, start and stop, and for a remote broker give_up_after.
// It then calls options.Err, so the caller reads its own options first.
func NewSource(members []Member, options *option.Set) (*Source, error) {
	s := &Source{members: members, traits: members[0].Traits(), settings: codec.ReadSettings(options, ""), stop: never}
	s.start, _ = options.Position("start", "'earliest', 'latest'")
	if stop, given := options.Position("stop", "'latest'"); given {
		s.stop = stop
	}
	if s.traits.Remote {
		s.giveUpAfter = options.Duration("give_up_after", 0)
	}
	switch timed := s.start != earliest && s.start != latest; {
	case s.stop == earliest:
		options.Reject("stop", "'latest' or a time such as '2026-01-01 09:00:00'", "")
	case s.traits.Queue && s.start != earliest, s.traits.Durable && timed:
		options.Fail("start", "this start would discard messages that the broker keeps for its reader",
			"use start = 'earliest', and WHERE to leave out old rows")
	case timed && s.start > s.stop:
		options.Fail("stop", "option stop is before start", "")
	}
	if len(members) > mostMembers {
		return nil, fmt.Errorf("a replicated topic has at most %d members", mostMembers)
	}
	if err := options.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

// Traits implements contract.Source.
func (s *Source) Traits() contract.Traits {
	return contract.Traits{Finite: s.stop != never, Timed: true, Remote: s.traits.Remote, Messages: true, Consumed: true,
		Resumable: s.traits.Durable}
}

// Infer samples the first member that has messages.
func (s *Source) Infer(ctx context.Context) ([]lang.Column, error) {
	var values [][]byte
	var failure error
	reached := false
	for _, m := range s.members {
		limited, cancel := context.WithTimeout(ctx, sampleWait)
		messages, err := m.Sample(limited, sampleSize, s.stop == never && !reached)
		cancel()
		if reached = reached || err == nil; err != nil {
			failure = Named(m.Traits().Address, err)
		}
		for _, message := range messages {
			if message.Fault == nil {
				values = append(values, message.Value)
			}
		}
		if values != nil {
			break
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if !reached {
		return nil, failure
	}
	columns, err := codec.InferMessages(s.settings, values)
	if errors.Is(err, codec.ErrNoRows) {
		err = fmt.Errorf("%w: no message is waiting, so declare the columns", err)
	}
	return columns, Named(s.traits.Address, err)
}

// Named starts an error, if there is one, with its address.
func Named(address string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", address, err)
}

// Open fails unless some member can be reached. A standby's reader opens at once, and waits in Next.
func (s *Source) Open(ctx context.Context, request contract.Request) (contract.Reader, error) {
	r := newReader(s, request)
	if recovery := request.Recovery; recovery != nil && recovery.Saved != nil && s.traits.Durable {
		if err := r.recover(*recovery); err != nil {
			return nil, Named(s.traits.Address, err)
		}
	}
	if err := r.group.open(ctx); err != nil {
		return nil, err
	}
	return r, nil
}
