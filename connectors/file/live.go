package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	// heartbeat is how often a quiet partition confirms that it is read to its end.
	heartbeat = 100 * time.Millisecond
	// A live sample ends at sampleSize bytes, sampleGrace after its first rows, or after sampleWait.
	sampleSize  = 1 << 20
	sampleGrace = 250 * time.Millisecond
	sampleWait  = 2 * time.Second
)

// arrival is a chunk of a partition, news of where it stands, or what ended the input.
type arrival struct {
	partition int
	chunk     codec.Chunk
	err       error
	// place is where a followed partition stands afterwards. News has no chunk, and may name a file that is finished.
	place    *place
	news     bool
	finished *claim
}

// feed carries chunks from the goroutines that wait for them. It is a contract.Reader.
type feed struct {
	ctx  context.Context
	stop context.CancelFunc
	// arrivals has no buffer, so a partition that waits for input has had all its chunks taken.
	arrivals chan arrival

	mutex sync.Mutex
	// waiting says of each partition whether it has read all that there is.
	waiting []*atomic.Bool
	// first holds the first chunks, which are never released.
	first []codec.Chunk
	// marks says that pieces are marked, with each partition's place and the files that are finished.
	marks    bool
	places   []*place
	finished []*claim

	// The rest belongs to the goroutine that reads.
	decoder  *codec.Decoder
	sampled  []arrival
	caughtUp []int
	beat     *time.Ticker
	ended    error
}

func newFeed() *feed {
	f := &feed{arrivals: make(chan arrival), beat: time.NewTicker(heartbeat)}
	f.ctx, f.stop = context.WithCancel(context.Background())
	return f
}

func (f *feed) addPartition(start *place) (partition int, waiting *atomic.Bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.waiting, f.places = append(f.waiting, new(atomic.Bool)), append(f.places, start)
	return len(f.waiting) - 1, f.waiting[len(f.waiting)-1]
}

func (f *feed) send(a arrival) bool {
	select {
	case f.arrivals <- a:
		return true
	case <-f.ctx.Done():
		return false
	}
}

// pump sends the chunks that come after a line, each with the place after it, and returns what ended them.
func (f *feed) pump(partition int, splitter *codec.Splitter, afterLine int, after func() *place) error {
	for {
		chunk, err := splitter.Next()
		if err != nil {
			return err
		}
		if rest, wanted := chunk.After(afterLine); !wanted && afterLine > 0 {
			chunk.Release()
		} else if !f.send(arrival{partition: partition, chunk: rest, place: after()}) {
			return f.ctx.Err()
		}
	}
}

// infer surveys what arrives soon, and keeps it to be read.
func (f *feed) infer(ctx context.Context, o *origin) ([]lang.Column, error) {
	survey, size := codec.NewSurvey(o.settings), 0
	for i, a := range f.sampled {
		survey.Add(a.chunk, i)
	}
	waited, cancel := context.WithTimeout(ctx, sampleWait)
	defer cancel()
	for size < sampleSize && f.ended == nil && waited.Err() == nil {
		select {
		case a := <-f.arrivals:
			if f.ended = a.err; a.err != nil || a.news {
				break
			}
			if size == 0 && a.chunk.Size() > 0 {
				time.AfterFunc(sampleGrace, cancel)
			}
			survey.Add(a.chunk, len(f.sampled))
			f.sampled, size = append(f.sampled, a), size+a.chunk.Size()
		case <-waited.Done():
		}
	}
	if f.ended != nil && f.ended != io.EOF && len(f.sampled) == 0 {
		return nil, f.ended
	}
	columns, err := survey.Columns()
	if errors.Is(err, codec.ErrNoRows) && f.ended == nil {
		err = fmt.Errorf("after %v, %w", sampleWait, err)
	}
	return columns, o.inferenceError(ctx, err)
}

// open makes the feed answer a request.
func (f *feed) open(o *origin, request contract.Request) contract.Reader {
	for _, a := range f.sampled {
		f.first = append(f.first, a.chunk)
	}
	f.decoder = codec.NewDecoder(o.settings, request)
	f.decoder.FromStart = func(yield func(codec.Chunk) bool) {
		f.mutex.Lock()
		first := f.first
		f.mutex.Unlock()
		slices.Values(first)(yield)
	}
	return f
}

func (f *feed) Next(ctx context.Context) (contract.Piece, error) {
	p, err := f.next(ctx)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if p.Partitions = len(f.waiting); f.marks && err == nil {
		p.Mark = f.mark()
	}
	return p, err
}

func (f *feed) next(ctx context.Context) (contract.Piece, error) {
	for {
		switch {
		case len(f.sampled) > 0:
			a := f.sampled[0]
			f.sampled = f.sampled[1:]
			return f.piece(a, true), nil
		case len(f.caughtUp) > 0:
			partition := f.caughtUp[0]
			f.caughtUp = f.caughtUp[1:]
			return contract.Piece{Partition: partition, CaughtUp: true}, nil
		case f.ended != nil:
			return contract.Piece{}, f.ended
		}
		select {
		case a := <-f.arrivals:
			// News goes out with the next piece's mark.
			f.advance(a)
			if f.ended = a.err; a.err == nil && !a.news {
				return f.piece(a, f.keepIfFirst(a.chunk)), nil
			}
		case <-f.beat.C:
			f.findCaughtUp()
		case <-ctx.Done():
			return contract.Piece{}, ctx.Err()
		}
	}
}

// keepIfFirst keeps two chunks, since the first may be only a header.
func (f *feed) keepIfFirst(chunk codec.Chunk) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	keep := len(f.first) < 2
	if keep {
		f.first = append(f.first, chunk)
	}
	return keep
}

func (f *feed) piece(a arrival, kept bool) contract.Piece {
	p := piece(f.decoder, a.chunk)
	if p.Partition = a.partition; kept {
		p.Release = nil
	}
	return p
}

func (f *feed) findCaughtUp() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for partition, waiting := range f.waiting {
		if waiting.Load() {
			f.caughtUp = append(f.caughtUp, partition)
		}
	}
}

func (f *feed) Close() error {
	f.beat.Stop()
	f.stop()
	return nil
}

// pipeSource reads a pipe or a terminal, whose bytes come only once.
type pipeSource struct {
	*origin
	name string
	open func() (*os.File, error)
	// borrowed says that the file is not the source's to close.
	borrowed bool

	mutex  sync.Mutex
	feed   *feed
	opened bool
}

func (s *pipeSource) Traits() contract.Traits { return contract.Traits{} }

// watched is a reader that shows when it is blocked.
type watched struct {
	io.Reader
	waiting *atomic.Bool
}

func (w watched) Read(p []byte) (int, error) {
	w.waiting.Store(true)
	defer w.waiting.Store(false)
	return w.Reader.Read(p)
}

func (s *pipeSource) start(declared []string) *feed {
	if s.feed != nil {
		return s.feed
	}
	f := newFeed()
	partition, waiting := f.addPartition(nil)
	go func() {
		// Opening a named pipe blocks until it has a writer.
		waiting.Store(true)
		file, err := s.open()
		if err != nil {
			f.send(arrival{err: pathError(s.name, err)})
			return
		}
		if !s.borrowed {
			context.AfterFunc(f.ctx, func() { _ = file.Close() })
		}
		input := codec.Input{Reader: watched{file, waiting}, Name: s.name, Live: true, Declared: declared}
		f.send(arrival{err: f.pump(partition, s.split(input), 0, func() *place { return nil })})
	}()
	s.feed = f
	return f
}

func (s *pipeSource) Infer(ctx context.Context) ([]lang.Column, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.opened {
		return nil, s.usedError()
	}
	return s.start(nil).infer(ctx, s.origin)
}

func (s *pipeSource) Open(_ context.Context, request contract.Request) (contract.Reader, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.opened {
		return nil, s.usedError()
	}
	s.opened = true
	return s.start(declaredNames(request)).open(s.origin, request), nil
}

func (s *pipeSource) usedError() error {
	return errors.New(s.name + " is a pipe, and can be read only once")
}
