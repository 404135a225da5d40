package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/order"
	"github.com/weir-cql/weir/runtime/sieve"
)

// input is a source, read once for all the scans of it.
type input struct {
	job     *Job
	source  *plan.Source
	cohort  int
	from    contract.Source
	request contract.Request
	lanes   []*lane
	live    bool
	// sorted says that the whole input is put in order before any of it is used, unless a trial finds that it is.
	sorted bool

	reader contract.Reader
	pieces chan *piece
	spare  sync.Pool
	ended  bool
	served time.Time
	// mark is where the source stands after the pieces taken so far, and given counts their rows.
	mark  func() []byte
	given int64
	// saved, if set, is told of each mark that is safe.
	saved func(mark []byte)
	// read counts the rows decoded, and bad the others. taken is this run's part of given.
	read, bad, taken atomic.Int64
	sorting          atomic.Bool
}

// piece is a source's piece on its way to the graph. Its rows may be used once done is closed.
type piece struct {
	contract.Piece
	rows    contract.Rows
	arrived time.Time
	done    chan struct{}
	blocks  []order.Block
	// rejected has the rows that a lane has reported, and whether the run then went on.
	rejected map[int]bool
	// err ends the input: io.EOF, or a fault.
	err error
}

func (j *Job) planInputs() {
	for _, n := range j.config.Plan.Nodes {
		scan, ok := n.Op.(*plan.Scan)
		if !ok {
			continue
		}
		source, from := scan.Source, j.config.Sources[scan.Source]
		if source.Kind == plan.ErrorSource && from == nil {
			j.faults.listen(n)
			continue
		}
		if source.Kind == plan.UnitSource {
			from = unit(source.At)
		}
		at := slices.IndexFunc(j.inputs, func(in *input) bool {
			return in.source == source && (in.cohort == scan.Cohort || source.Traits.Consumed)
		})
		if at < 0 {
			from, saved := j.tenancy(source, scan.Cohort, from)
			at, j.inputs = len(j.inputs), append(j.inputs, j.newInput(source, from))
			j.inputs[at].cohort, j.inputs[at].saved = scan.Cohort, saved
		}
		j.inputs[at].addLane(n, scan.Order)
	}
	j.groupLanes()
}

// fileReadAhead is how many pieces of files may be decoded ahead, so that the workers stay busy while a large window closes.
const fileReadAhead = 48

func (j *Job) newInput(source *plan.Source, from contract.Source) *input {
	depth := j.workers.depth()
	if traits := from.Traits(); traits.Finite && !traits.Remote && source.Kind == plan.AddressSource {
		depth = max(depth, fileReadAhead/len(j.config.Sources))
	}
	in := &input{job: j, source: source, from: from, live: !from.Traits().Finite, pieces: make(chan *piece, depth),
		request: contract.Request{Columns: source.Columns, Used: make([]bool, source.Width()), Inferred: source.Inferred,
			Selection:  contract.Selection{Selector: source.Selector, Groups: source.Groups, OnlyGroup: source.OnlyGroup, Properties: source.Properties},
			TimeColumn: source.TimeColumn, Table: source.Table, KeyColumns: source.KeyColumns, Notify: j.config.Notify}}
	if source.Kind == plan.FeedSource && sieve.Needed(in.request.Selection) {
		in.from = sieve.Sifted(from)
	}
	in.request.Singly = source.Traits.Consumed &&
		slices.ContainsFunc(j.config.Plan.Outputs, func(o *plan.Output) bool { return o.Limited() && slices.Contains(o.Sources(), source) })
	if !in.live {
		in.request.Notify = j.tellOnce
	}
	j.live = j.live || in.live
	return in
}

func (in *input) addLane(scan *plan.Node, wanted plan.Order) {
	for i, c := range scan.Columns {
		in.request.Used[i] = in.request.Used[i] || c.Type.Kind != lang.Null
	}
	l := newLane(in, scan, wanted)
	in.sorted = in.sorted || l.mode == presorted && !in.source.Untimed() && !in.source.Table
	in.lanes, in.job.lanes = append(in.lanes, l), append(in.job.lanes, l)
}

// behind reports whether an input should be read before another.
func (in *input) behind(other *input) bool { return in.position() < other.position() }

func (in *input) position() int64 {
	position := column.Forever
	for _, l := range in.lanes {
		position = min(position, l.position())
	}
	return position
}

func (in *input) open(ctx context.Context, readers *sync.WaitGroup) (err error) {
	if in.ended {
		return in.checkUnchanged(ctx)
	}
	reader, err := in.from.Open(ctx, in.request)
	if err != nil {
		return err
	}
	in.job.mutex.Lock()
	in.reader = reader
	trial := in.job.trial
	in.job.mutex.Unlock()
	if placed, ok := reader.(contract.Placed); ok && in.live && in.mark == nil && in.request.Recovery != nil {
		start := placed.Start()
		in.mark = func() []byte { return start }
	}
	given := in.given
	readers.Go(func() {
		if in.sorted && trial == nil {
			in.sortAll(ctx, given)
		} else {
			in.decodeAll(ctx, in.pieces, nil)
		}
	})
	return nil
}

// close may fail, which loses nothing: all that was wanted has been read.
func (in *input) close() { _ = in.reader.Close() }

func (in *input) newPiece() *piece {
	p, _ := in.spare.Get().(*piece)
	if p == nil {
		p = &piece{rows: contract.Rows{Batch: column.NewBatch(in.request.Types())}}
	}
	p.rows.Batch.Reset()
	*p = piece{done: make(chan struct{}), rows: contract.Rows{Batch: p.rows.Batch, MessageTimes: p.rows.MessageTimes[:0]}}
	return p
}

func (in *input) recycle(p *piece) {
	if p.Release != nil {
		p.Release()
	}
	in.spare.Put(p)
}

// decodeAll reads to the end, queues each piece, and has a worker decode it and then do more with it.
func (in *input) decodeAll(ctx context.Context, queue chan<- *piece, then func(*piece)) {
	var decoding sync.WaitGroup
	defer func() {
		decoding.Wait()
		if _, lasts := in.reader.(contract.Acknowledger); !lasts {
			in.close()
		}
	}()
	for {
		p := in.newPiece()
		p.Piece, p.err = in.reader.Next(ctx)
		p.arrived = time.Now()
		last := p.err != nil
		if last || p.Decode == nil {
			close(p.done)
		} else {
			decoding.Add(1)
			in.job.workers.start(p.done, func() {
				defer decoding.Done()
				p.Decode(&p.rows)
				if in.read.Add(int64(p.rows.Batch.Len())); then != nil {
					then(p)
				}
			})
		}
		if !in.offer(ctx, queue, p) || last {
			return
		}
	}
}

func (in *input) offer(ctx context.Context, queue chan<- *piece, p *piece) bool {
	select {
	case queue <- p:
	case <-ctx.Done():
		return false
	}
	in.job.nudge()
	return true
}

// nudge ends the job's wait for input.
func (j *Job) nudge() {
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

// await returns a queue's next piece once it is decoded, or nil if ctx ends.
func await(ctx context.Context, queue <-chan *piece) *piece {
	select {
	case p := <-queue:
		<-p.done
		return p
	case <-ctx.Done():
		return nil
	}
}

func poll(ctx context.Context, queue <-chan *piece) *piece {
	if len(queue) == 0 {
		return nil
	}
	return await(ctx, queue)
}

// take puts a piece through the graph, as far as its rows are known to be in order.
func (in *input) take(p *piece) {
	defer in.recycle(p)
	in.served = time.Now()
	if p.Mark != nil {
		in.mark = p.Mark
	}
	in.taken.Add(int64(p.rows.Batch.Len()))
	if in.given += int64(p.rows.Batch.Len()); in.job.keeper != nil && (p.Decode != nil || p.err != nil || p.Urgent) {
		in.job.keeper.changed = true
	}
	in.job.urgent = in.job.urgent || p.Urgent
	defer in.job.receipts.add(in, p)
	switch {
	case errors.Is(p.err, io.EOF):
		in.ended = true
		for _, l := range in.lanes {
			l.end()
		}
	case errors.Is(p.err, context.Canceled):
	case p.err != nil:
		in.job.abort(in.job.blameSource(in.source, fmt.Errorf("%s: %w", in.source.Name, p.err)))
	case in.sorted && in.job.trial != nil && !in.continues(p.rows.Batch):
		in.job.abort(errDistrust)
	default:
		for _, bad := range p.rows.Bad {
			at := in.lanes[0].newest
			if bad.Before > 0 && bad.Before <= p.rows.Batch.Len() {
				at = p.rows.Batch.Steps[bad.Before-1].Time
			}
			if !in.reject(bad, at) {
				p.rows.Batch.Truncate(min(bad.Before, p.rows.Batch.Len()))
				break
			}
		}
		for _, l := range in.lanes {
			l.take(p)
		}
	}
}

// reject reports a bad row, and whether the run goes on.
func (in *input) reject(bad contract.BadRow, at int64) bool {
	in.bad.Add(1)
	return in.job.faults.report(in.source, bad, at)
}
