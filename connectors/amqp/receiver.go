package amqp

import (
	"context"
	"time"
)

const (
	// A receiver asks for up to mostCredit messages at a time, and for about creditBytes.
	firstCredit, mostCredit, creditBytes = 64, 4096, 16 << 20
	// quietWait is the silence after which the broker is asked whether it has more.
	quietWait = 50 * time.Millisecond
	// askAgain is when that question is repeated, with fresh credit. On a busy machine Artemis may miss it,
	// or lose count of a credit and then have nothing to answer for.
	askAgain = time.Second
	// mostRepeats is how often, before the link counts as lost. A broker that is stuck may still send heartbeats.
	mostRepeats = 15
	blockSize   = 256 << 10
)

// receiver is a link that takes messages. Its counts start at 0.
type receiver struct {
	link
	// waiting has the messages that have come and are not taken, and block the memory of the next.
	waiting [][]byte
	block   []byte
	partial bool
	// ids has the delivery id of each message from settled up to received.
	ids                      []uint32
	received, taken, settled int64
	receivedBytes            int64

	// draining says that the broker has been asked to use up its credit, and empties counts how
	// often in a row it has had nothing.
	draining  bool
	drainFrom int64
	empties   int
	// askAt is when it is next asked, unless a message comes, and asked when it last was.
	askAt, asked time.Time
	// repeats counts the questions that have been asked again since the broker last answered.
	repeats int
}

func (c *connection) receive(ctx context.Context, t terms) (*receiver, error) {
	r := &receiver{askAt: time.Now().Add(quietWait)}
	r.transferred, t.target = r.add, described(targetTerminus)
	return r, c.attach(ctx, &r.link, t)
}

func (r *receiver) add(f *fields, payload []byte) {
	if !r.partial {
		r.ids = append(r.ids, uint32(f[1].uint()))
	}
	if len(r.block)+len(payload) > cap(r.block) {
		r.block = append(make([]byte, 0, max(blockSize, 2*(len(r.block)+len(payload)))), r.block...)
	}
	r.block = append(r.block, payload...)
	more, aborted := f[5].bool(), f[9].bool()
	if r.partial = more && !aborted; r.partial {
		return
	}
	size := len(r.block)
	if r.count++; aborted {
		r.ids = r.ids[:len(r.ids)-1]
	} else {
		r.waiting, r.received, r.receivedBytes = append(r.waiting, r.block[:size:size]), r.received+1, r.receivedBytes+int64(size)
	}
	r.block = r.block[size:]
}

// flow is the frame that gives the broker the present credit. It needs the mutex.
func (r *receiver) flow(drain bool) encoded {
	return described(flowFrame, number(r.nextIn), number(sessionWindow), number(0), number(sessionWindow),
		number(0), number(r.count), number(r.limit-r.count), null, boolean(drain))
}

// grant lets the broker send more messages, but none past a count. It reports whether it may send any.
func (r *receiver) grant(upTo int64, drain bool) (bool, error) {
	r.mutex.Lock()
	size := int64(firstCredit)
	if r.received > 0 {
		size = min(max(creditBytes*r.received/(r.receivedBytes+1), 2), mostCredit)
	}
	wanted, credit := min(upTo, r.taken+size)-r.received, max(int64(int32(r.limit-r.count)), 0)
	switch {
	case r.draining && credit > 0 && time.Since(r.asked) >= askAgain:
		r.limit, r.repeats = r.count+uint32(max(wanted, credit)), r.repeats+1
	case r.draining || wanted <= 0 || credit > wanted/2 && !drain:
		defer r.mutex.Unlock()
		return r.draining || credit > 0, nil
	default:
		r.limit, r.draining, r.drainFrom = r.count+uint32(max(wanted, credit)), drain, r.received
	}
	r.asked = time.Now()
	frame := r.flow(r.draining)
	r.mutex.Unlock()
	return true, r.tell(frame)
}

// fill waits until more than some number of messages have come, and asks for none past upTo. It reports
// whether the broker has confirmed that it has none instead; if it can be sent none, it soon reports false.
func (r *receiver) fill(ctx context.Context, beyond, upTo int64) (empty bool, err error) {
	for {
		wait := time.Until(r.askAt)
		open, err := r.grant(upTo, wait <= 0)
		if err != nil {
			return false, err
		} else if wait <= 0 {
			wait = quietWait
		}
		came, drained := false, false
		_, err = r.await(ctx, time.After(wait), func() bool {
			came, drained = r.received > beyond, r.draining && !before(r.count, r.limit)
			r.draining, empty = r.draining && !drained, drained && r.received == r.drainFrom
			return came || drained
		})
		if came || drained {
			r.repeats = 0
		}
		switch {
		case err != nil:
			return false, err
		case r.repeats > mostRepeats:
			return false, unreachable("the broker neither sends messages nor says that it has none")
		case came || !open:
			r.empties, r.askAt = 0, time.Now().Add(quietWait)
			return false, nil
		case empty && r.empties > 0:
			r.askAt = time.Now().Add(3 * quietWait)
			return true, nil
		case empty:
			// A broker that is fetching from its disk may have nothing at hand, so it is asked twice.
			r.empties, r.askAt = 1, time.Now().Add(quietWait)
		}
	}
}

// take returns the waiting messages, and how many came before them.
func (r *receiver) take() (payloads [][]byte, earlier int64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	payloads, earlier = r.waiting, r.taken
	r.waiting, r.taken = nil, r.received
	return payloads, earlier
}

// settle gives the messages up to a count an outcome.
func (r *receiver) settle(upTo int64, outcome byte) error {
	r.mutex.Lock()
	ids := r.ids[:max(min(upTo, r.received)-r.settled, 0)]
	r.ids, r.settled = r.ids[len(ids):], r.settled+int64(len(ids))
	r.mutex.Unlock()
	var frames []encoded
	for len(ids) > 0 {
		n := 1
		for n < min(len(ids), mostCredit) && ids[n] == ids[n-1]+1 {
			n++
		}
		frames = append(frames, described(dispositionFrame, boolean(true), number(ids[0]), number(ids[n-1]), boolean(true), described(outcome)))
		ids = ids[n:]
	}
	if frames == nil {
		return nil
	}
	return r.tell(frames...)
}

// counts returns how many messages have come and how many are settled.
func (r *receiver) counts() (received, settled int64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.received, r.settled
}

// peek returns the first messages without taking them. With wait it waits for one, until ctx ends.
func (r *receiver) peek(ctx context.Context, most int, wait bool) ([][]byte, error) {
	for {
		received, _ := r.counts()
		if received >= int64(most) {
			break
		}
		empty, err := r.fill(ctx, received, int64(most))
		if now, _ := r.counts(); ctx.Err() != nil || err == nil && now == received && (!empty || !wait || now > 0) {
			break
		} else if err != nil {
			return nil, err
		} else if wait && now > 0 && now-received < firstCredit/2 {
			// A trickle never ends.
			break
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.waiting[:min(most, len(r.waiting))], nil
}

// exhaust counts all messages, and settles none.
func (r *receiver) exhaust(ctx context.Context, most int64) (int64, error) {
	for r.taken < most {
		if empty, err := r.fill(ctx, r.taken, most); empty || err != nil {
			return r.taken, err
		}
		r.take()
	}
	return r.taken, nil
}
