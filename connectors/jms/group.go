package jms

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/remote"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	// standbyEvery is how often a subscription that is taken is asked for.
	standbyEvery = 250 * time.Millisecond
	// A broker soon notices a killed reader, but takes longer over one that was cut off, as this one may have been.
	killedWait, cutOffWait = 4 * time.Second, 30 * time.Second
	// silentAfter is when a member that says nothing stops holding back the others.
	silentAfter = 2 * time.Second
)

// event is a member's batch, or the error that ended its feed.
type event struct {
	member int
	batch  Batch
	err    error
	// caughtUp is about all members.
	caughtUp bool
}

// group holds the members of a source together. It takes all that can be reached, in order, or none;
// and it takes back a lost member only while it holds another. So two processes never each read one.
type group struct {
	links   []*link
	sharing contract.Sharing
	// holding says that the members have been taken.
	holding, standingBy bool
	// takenSince is when they were first found taken, and patience how long a reader that must be alone waits.
	takenSince time.Time
	patience   time.Duration

	// With several members, each is read on a goroutine of its own.
	states []memberState
	events chan event
	cancel context.CancelFunc
	pumps  sync.WaitGroup
}

type memberState struct {
	up, caughtUp, ended bool
	// asked is when the member was asked for a batch that has not come, in Unix nanoseconds, or 0.
	asked atomic.Int64
}

func newGroup(s *Source, request *contract.Request) *group {
	g := &group{sharing: request.Sharing, patience: killedWait}
	if len(s.members) > 1 && (g.sharing == contract.Compete || g.sharing == contract.Browse && !s.traits.Queue) {
		g.sharing = contract.StandBy
	}
	for _, m := range s.members {
		g.links = append(g.links, &link{member: m, stop: s.stop, next: unread,
			reading: Reading{Sharing: g.sharing, Finite: s.stop != never, Latest: s.start == latest, Request: request,
				CSV: s.settings.Name == codec.CSV},
			outage: &remote.Outage{Address: m.Traits().Address, Server: "broker", Notify: request.Notify, Passing: Passing,
				GiveUpAfter: s.giveUpAfter}})
	}
	return g
}

// take tries once to hold the members. It returns the link that an error is about.
func (g *group) take(ctx context.Context) (*link, error) {
	var unreachable *link
	var cause error
	for _, l := range g.links {
		switch err := l.open(ctx); {
		case Passing(err) && unreachable == nil:
			unreachable, cause = l, err
		case err != nil && !Passing(err):
			_ = g.release()
			return l, err
		case err == nil:
			g.holding = true
		}
	}
	if !g.holding {
		return unreachable, cause
	}
	if g.standingBy {
		g.links[0].outage.Tell("no longer standing by: this process now reads it")
	}
	g.standingBy, g.takenSince, g.patience = false, time.Time{}, cutOffWait
	return nil, nil
}

// pause decides what follows a failure to take the members: a wait, or an error.
func (g *group) pause(l *link, err error) (time.Duration, error) {
	if !errors.Is(err, contract.ErrTaken) {
		wait, err := l.outage.Failed(0, err)
		return wait, Named(l.outage.Address, err)
	}
	if l.outage.Passed(0); g.takenSince.IsZero() {
		g.takenSince = time.Now()
	}
	if g.sharing == contract.Alone && time.Since(g.takenSince) > g.patience {
		return 0, Named(l.outage.Address, err)
	}
	if g.sharing != contract.Alone && !g.standingBy {
		g.standingBy = true
		l.outage.Tell("another process reads it, so this one stands by")
	}
	return standbyEvery, nil
}

// open makes the first contact, at which a broker that cannot be reached is likely a mistake.
func (g *group) open(ctx context.Context) error {
	for {
		l, err := g.take(ctx)
		if err == nil {
			return nil
		} else if !errors.Is(err, contract.ErrTaken) {
			return Named(l.outage.Address, err)
		}
		wait, err := g.pause(l, err)
		if err != nil || g.standingBy {
			return err
		}
		if err := remote.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// next returns the next event, through outages and while standing by.
func (g *group) next(ctx context.Context) (event, error) {
	for !g.holding {
		if l, err := g.take(ctx); err != nil {
			if err := g.wait(ctx, l, err); err != nil {
				return event{}, err
			}
		}
	}
	if len(g.links) > 1 {
		return g.merge(ctx)
	}
	l := g.links[0]
	batch, err := l.read(ctx)
	switch {
	case err == nil:
		return event{batch: batch, caughtUp: batch.CaughtUp}, nil
	case err == io.EOF || ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return event{}, err
	}
	_ = g.release()
	if fatal := g.wait(ctx, l, err); fatal != nil && ctx.Err() == nil {
		return event{}, fatal
	}
	return event{err: err}, nil
}

func (g *group) wait(ctx context.Context, l *link, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	wait, err := g.pause(l, cause)
	if err != nil {
		return err
	}
	return remote.Sleep(ctx, wait)
}

// merge returns the next event of any member.
func (g *group) merge(ctx context.Context) (event, error) {
	if g.events == nil {
		g.startPumps()
	}
	if !g.any(func(s *memberState) bool { return s.up && !s.ended }) {
		return event{}, io.EOF
	}
	var e event
	select {
	case e = <-g.events:
	case <-ctx.Done():
		return event{}, ctx.Err()
	}
	s := &g.states[e.member]
	s.ended, s.caughtUp = e.err == io.EOF, e.batch.CaughtUp
	if s.up = e.err == nil || s.ended; !s.up && !Passing(e.err) && !errors.Is(e.err, contract.ErrTaken) {
		return event{}, Named(g.links[e.member].outage.Address, e.err)
	}
	if !g.any(func(s *memberState) bool { return s.up }) {
		_ = g.release()
	}
	// A member with a backlog may have messages that the others missed.
	e.caughtUp = s.caughtUp && !g.any(func(s *memberState) bool {
		asked := s.asked.Load()
		return s.up && !s.caughtUp && !s.ended && (asked == 0 || time.Since(time.Unix(0, asked)) < silentAfter)
	})
	return e, nil
}

func (g *group) any(test func(*memberState) bool) bool {
	for i := range g.states {
		if test(&g.states[i]) {
			return true
		}
	}
	return false
}

func (g *group) startPumps() {
	ctx, cancel := context.WithCancel(context.Background())
	g.events, g.cancel, g.states = make(chan event), cancel, make([]memberState, len(g.links))
	for i, l := range g.links {
		g.states[i].up = l.held() != nil
		g.pumps.Go(func() { g.pump(ctx, i) })
	}
}

// pump hands on one member's batches, and opens it again when it is lost.
func (g *group) pump(ctx context.Context, member int) {
	l, asked := g.links[member], &g.states[member].asked
	for ctx.Err() == nil {
		e, before := event{member: member}, l.next
		if l.held() == nil {
			e.err = l.open(ctx)
		}
		if e.err == nil {
			asked.Store(time.Now().UnixNano())
			e.batch, e.err = l.read(ctx)
			asked.Store(0)
		}
		wait := time.Duration(0)
		if e.err != nil && e.err != io.EOF && ctx.Err() == nil {
			_ = l.drop()
			if wait = standbyEvery; Passing(e.err) {
				var fatal error
				if wait, fatal = l.outage.Failed(0, e.err); fatal != nil {
					// The limit is on an outage of all members, which next enforces.
					wait = standbyEvery
				}
			}
		}
		select {
		case g.events <- e:
		case <-ctx.Done():
			l.next, l.ended = before, false
			e.batch.release()
		}
		if e.err == io.EOF {
			return
		} else if wait > 0 {
			_ = remote.Sleep(ctx, wait)
		}
	}
}

// release lets go of all members, the last first, so that a standby that gets the first finds the others free.
func (g *group) release() error {
	if g.events != nil {
		g.cancel()
		g.pumps.Wait()
		g.events = nil
	}
	var err error
	for _, l := range slices.Backward(g.links) {
		err = errors.Join(err, l.drop())
	}
	g.holding = false
	return err
}
