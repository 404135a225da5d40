package cluster

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/backlog"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
)

// commons is the sinks that a process opens once for all its tasks: standard output or a query's followers,
// files and webhooks. No transaction covers them, so they get each row at least once.
type commons struct{ sinks map[string]*common }

type common struct {
	destination contract.Destination
	shapes      []contract.Shape
	// prompt sinks are quick, so their rows can wait until just before the commit, which all but rules out repeats.
	prompt bool

	mutex sync.Mutex
	sink  contract.Sink
}

// OnSharedBroker reports whether an address is the same place for all instances, so that each task can use it by itself.
func OnSharedBroker(address string) bool {
	return slices.Contains([]string{"kafka", "amqp", "amqps"}, plan.Scheme(address))
}

func openCommons(ctx context.Context, instances []*Instance) (*commons, error) {
	c, config := &commons{sinks: map[string]*common{}}, instances[0].config
	var stages []*plan.Stage
	for _, in := range instances {
		stages = append(stages, in.config.Stages...)
	}
	var err error
	add := func(output *plan.Output, to *plan.Endpoint, shape contract.Shape) {
		if to != nil && OnSharedBroker(to.Address) || err != nil {
			return
		}
		destination, key, fault := config.Job.Destination(output, to)
		if err = fault; c.sinks[key] == nil {
			c.sinks[key] = &common{destination: destination, prompt: to == nil || plan.Scheme(to.Address) == ""}
		}
		if s := c.sinks[key]; s.indexOf(shape) < 0 {
			s.shapes = append(s.shapes, shape)
		}
	}
	for _, stage := range stages {
		for _, output := range stage.Outputs {
			if output.Edge == nil {
				add(output, output.Destination, engine.ShapeOf(output))
			}
			for _, source := range output.Sources() {
				if source.DeadLetter != nil {
					add(nil, source.DeadLetter, engine.DeadLetterShape(source.DeadLetter))
				}
			}
		}
	}
	for _, s := range c.sinks {
		if err == nil {
			s.sink, err = s.destination.Open(ctx, s.shapes, config.Notify)
		}
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (s *common) indexOf(shape contract.Shape) int {
	return slices.IndexFunc(s.shapes, func(other contract.Shape) bool { return reflect.DeepEqual(shape, other) })
}

func (c *commons) close() (err error) {
	ctx, stop := context.WithTimeout(context.Background(), lastCommitGrace)
	defer stop()
	for _, s := range c.sinks {
		if s.sink != nil {
			err = errors.Join(err, s.sink.Close(ctx))
		}
	}
	return err
}

// deliver takes turns with the other tasks.
func (s *common) deliver(ctx context.Context, deliveries []contract.Delivery) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, delivery := range deliveries {
		if err := delivery(ctx); err != nil {
			return err
		}
	}
	return nil
}

// commonDestination is one task's way to a common sink.
type commonDestination struct {
	*common
	task *task
}

func (d *commonDestination) Open(_ context.Context, shapes []contract.Shape, _ contract.Notify) (contract.Sink, error) {
	s := &commonSink{commonDestination: d}
	for _, shape := range shapes {
		share := d.task.shares[shape.Query]
		if share != nil && share.sink != d.common {
			share = nil
		}
		s.places, s.shares = append(s.places, d.indexOf(shape)), append(s.shares, share)
	}
	return s, nil
}

type commonSink struct {
	*commonDestination
	// places has the common sink's index of each of the task's shapes, and shares its share or nil.
	places []int
	shares []*share
	held   backlog.Backlog[contract.Delivery]
}

// cellSize is a guess at the bytes of one value in a row.
const cellSize = 16

func (s *commonSink) Encode(parts []contract.Part) contract.Delivery {
	placed, size := slices.Clone(parts), 0
	var coder column.Coder
	changes := map[*share][]byte{}
	for i, part := range parts {
		if share := s.shares[part.Shape]; share != nil {
			changes[share] = coder.Append(changes[share], part.Batch)
		}
		placed[i].Shape, size = s.places[part.Shape], size+part.Batch.Len()*len(part.Batch.Columns)*cellSize
	}
	delivery := s.sink.Encode(placed)
	return func(ctx context.Context) error {
		for share, encoded := range changes {
			share.waiting = append(share.waiting, encoded...)
		}
		if s.prompt {
			return s.held.Add(ctx, delivery, size)
		}
		return s.deliver(ctx, []contract.Delivery{delivery})
	}
}

func (s *commonSink) Flush() func(context.Context) error {
	if s.prompt {
		return s.sendAtCommit()
	}
	flusher, ok := s.sink.(contract.Flusher)
	if !ok {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return flusher.Flush()
}

// sendAtCommit returns what adds the changes so far to the shares, and has the task's next commit send the rows.
func (s *commonSink) sendAtCommit() func(context.Context) error {
	send, sealed := s.held.Seal(s.deliver), map[*share][]byte{}
	for _, share := range s.shares {
		if share != nil {
			sealed[share], share.waiting = share.waiting, nil
		}
	}
	return func(context.Context) error {
		s.task.beforeCommit = append(s.task.beforeCommit, send)
		for share, changes := range sealed {
			if err := share.keep(changes); err != nil {
				return err
			}
			s.task.beforeCommit = append(s.task.beforeCommit, share.noteShown)
		}
		return nil
	}
}

func (s *commonSink) Close(context.Context) error { return nil }
