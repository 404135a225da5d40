package weir

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-cql/weir/runtime/contract"
)

// memoryHub stands in for Kafka on a simulated clock, so that thousands of plans can be run. cmd/weir has the tests on a real broker.
type memoryHub struct {
	mutex  sync.Mutex
	logs   map[string][]*memoryLog
	epochs map[*memoryLog]int
	// seen has when each member was last heard of, and assigned what it has yet to be told.
	seen     map[contract.Member]time.Time
	assigned map[contract.Member][]byte
}

type memoryLog struct {
	first   int64
	records []contract.LogRecord
}

func newMemoryHub() *memoryHub {
	return &memoryHub{logs: map[string][]*memoryLog{resultLog: {{}}}, epochs: map[*memoryLog]int{},
		seen: map[contract.Member]time.Time{}, assigned: map[contract.Member][]byte{}}
}

const (
	resultLog = "results"
	hubTick   = 100 * time.Millisecond
)

var errDeposed = errors.New("another owner has the task")

// hubLink is one instance's connection, over which nothing passes while it is cut.
type hubLink struct {
	*memoryHub
	contract.Hub
	cut atomic.Bool
}

// use runs a step on the hub, once the link lets it.
func (h *hubLink) use(ctx context.Context, step func() error) error {
	for h.cut.Load() && ctx.Err() == nil {
		time.Sleep(hubTick)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return step()
}

func (h *hubLink) Attend(ctx context.Context, member contract.Member) error {
	for news := false; ctx.Err() == nil; time.Sleep(hubTick) {
		_ = h.use(ctx, func() error {
			count, known := len(h.seen), !h.seen[member].IsZero()
			h.seen[member] = time.Now()
			maps.DeleteFunc(h.seen, func(_ contract.Member, at time.Time) bool { return time.Since(at) > 3*time.Second })
			if news || !known || len(h.seen) != count {
				members, descriptions := slices.Collect(maps.Keys(h.seen)), [][]byte{}
				for _, m := range members {
					descriptions = append(descriptions, m.Describe())
				}
				for i, assignment := range member.Assign(descriptions) {
					h.assigned[members[i]] = assignment
				}
			}
			if assignment := h.assigned[member]; assignment != nil {
				member.Assigned(assignment)
				delete(h.assigned, member)
			}
			news = member.Confirmed(time.Now())
			return nil
		})
	}
	return nil
}

func (h *hubLink) Passing(err error) bool { return errors.Is(err, errDeposed) }

func (h *hubLink) Provide(ctx context.Context, log string, partitions int) (count int, err error) {
	err = h.use(ctx, func() error {
		for len(h.logs[log]) < partitions {
			h.logs[log] = append(h.logs[log], &memoryLog{})
		}
		count = len(h.logs[log])
		return nil
	})
	return count, err
}

func (h *hubLink) Logs(ctx context.Context) (map[string]int, error) {
	sizes := map[string]int{}
	return sizes, h.use(ctx, func() error {
		for log, partitions := range h.logs {
			sizes[log] = len(partitions)
		}
		return nil
	})
}

func (h *hubLink) Span(ctx context.Context, log string, partition int) (first, end int64, err error) {
	err = h.use(ctx, func() error {
		first, end = h.logs[log][partition].first, int64(len(h.logs[log][partition].records))
		return nil
	})
	return first, end, err
}

func (h *hubLink) Trim(ctx context.Context, log string, partition int, before int64) error {
	return h.use(ctx, func() error {
		h.logs[log][partition].first = max(h.logs[log][partition].first, before)
		return nil
	})
}

func (h *hubLink) Follow(_ context.Context, log string, partition int, from int64) (contract.LogReader, error) {
	return &memoryReader{h, log, partition, from}, nil
}

type memoryReader struct {
	link      *hubLink
	log       string
	partition int
	next      int64
}

func (r *memoryReader) Next(ctx context.Context) (records []contract.LogRecord, reached int64, err error) {
	time.Sleep(hubTick)
	err = r.link.use(ctx, func() error {
		log := r.link.logs[r.log][r.partition]
		records, r.next = log.records[max(r.next, log.first):], int64(len(log.records))
		return nil
	})
	return records, r.next, err
}

func (*memoryReader) Close() {}

func (h *hubLink) Take(ctx context.Context, log string, partition int) (contract.Task, error) {
	t := &memoryTask{link: h}
	return t, h.use(ctx, func() error {
		t.id = h.logs[log][partition]
		h.epochs[t.id]++
		t.epoch = h.epochs[t.id]
		return nil
	})
}

type memoryTask struct {
	link  *hubLink
	id    *memoryLog
	epoch int
	open  []written
}

type written struct {
	log       string
	partition int
	value     []byte
}

func (t *memoryTask) Commit(ctx context.Context) error {
	return t.link.use(ctx, func() error {
		if t.link.epochs[t.id] != t.epoch {
			return errDeposed
		}
		for _, w := range t.open {
			log := t.link.logs[w.log][w.partition]
			log.records = append(log.records, contract.LogRecord{Offset: int64(len(log.records)), Value: w.value})
		}
		t.open = nil
		return nil
	})
}

func (*memoryTask) Close() {}

func (t *memoryTask) Writer(_ context.Context, log string) (contract.LogWriter, error) {
	return &memoryWriter{task: t, log: log}, nil
}

func (t *memoryTask) Adopt(context.Context, contract.Destination) (contract.Destination, bool, error) {
	return &lineSink{writer: &memoryWriter{task: t, log: resultLog}}, true, nil
}

type memoryWriter struct {
	task    *memoryTask
	log     string
	waiting []written
}

func (w *memoryWriter) Append(_ context.Context, partition int, value []byte) error {
	w.waiting = append(w.waiting, written{w.log, partition, value})
	return nil
}

func (w *memoryWriter) Seal() func(context.Context) error {
	sealed := w.waiting
	w.waiting = nil
	return func(context.Context) error {
		w.task.open = append(w.task.open, sealed...)
		return nil
	}
}
