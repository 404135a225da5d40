package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/registry"
	"github.com/weir-cql/weir/lang"
)

const (
	sampleWait = 2 * time.Second
	// A sample has about sampleSize messages from each end of what will be read, and at most sampleBytes.
	sampleSize, sampleBytes = 2000, 64 << 20
)

func (s *source) Infer(ctx context.Context) ([]lang.Column, error) {
	schemas, err := s.schemas(ctx)
	if err != nil {
		return nil, err
	}
	messages, err := s.sample(ctx, s.stop == never && (schemas == nil || !schemas.HasSchema()))
	if err != nil {
		return nil, err
	}
	values := codec.SelectSample(s.settings, messages)
	var columns []lang.Column
	switch {
	case schemas != nil:
		columns, err = schemas.Columns(ctx, s.settings, values)
	case values != nil && registry.Framed(values[0]):
		err = errors.New("the messages seem to have a registered schema: add registry = 'http://host:8081'")
	default:
		columns, err = codec.InferMessages(s.settings, values)
	}
	if errors.Is(err, codec.ErrNoRows) {
		err = fmt.Errorf("%w: the topic has no message with a value, so declare the columns", err)
	}
	return columns, s.cluster.named(err)
}

// sample returns some of the oldest and the newest messages that the source would read. If
// there are none it takes others from the topic, or else may wait for the first to come.
func (s *source) sample(ctx context.Context, wait bool) ([]codec.Message, error) {
	client, err := s.cluster.newClient()
	if err != nil {
		return nil, s.cluster.named(err)
	}
	defer client.close()
	stop := s.stop
	if stop == never {
		stop = latest
	}
	leaders, spans, err := client.locate(ctx, s.start, stop)
	fromStart := s.start != latest && slices.ContainsFunc(spans, func(s span) bool { return s.from < s.to })
	if err == nil && !fromStart {
		leaders, spans, err = client.locate(ctx, earliest, latest)
	}
	if err != nil {
		return nil, err
	}

	share := int64(max(sampleSize/len(spans), 20))
	var oldest, newest, between, coming []span
	for _, all := range spans {
		first := span{all.from, all.from}
		if fromStart {
			first.to = min(all.from+share, all.to)
		}
		last := span{max(first.to, all.to-share), all.to}
		oldest, newest = append(oldest, first), append(newest, last)
		between, coming = append(between, span{first.to, last.from}), append(coming, span{all.to, endless})
	}
	limited, cancel := context.WithTimeout(ctx, sampleWait)
	defer cancel()
	taken := &sampler{client: client, leaders: leaders}
	err = taken.read(limited, oldest, false)
	if err == nil {
		err = taken.read(limited, newest, false)
	}
	// Compaction or aborted transactions may have left both ends empty.
	if err == nil && taken.messages == nil {
		err = taken.read(limited, between, true)
	}
	if err == nil && taken.messages == nil && wait {
		err = taken.read(limited, coming, true)
	}
	if limited.Err() != nil {
		err = ctx.Err()
	}
	return taken.messages, err
}

type sampler struct {
	client   *client
	leaders  []string
	messages []codec.Message
	size     int
}

// read takes the messages with a value in some spans, or only those of the first chunk that has any.
func (s *sampler) read(ctx context.Context, spans []span, firstOnly bool) error {
	c := newConsumer(s.client, s.leaders, spans, manner{finite: spans[0].to != endless}, nil)
	defer c.close()
	for s.size < sampleBytes && (!firstOnly || s.messages == nil) {
		e, err := c.next(ctx)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		} else if e.chunk == nil {
			continue
		}
		// The chunk is not released, since the messages borrow its memory.
		e.chunk.headers = true
		for _, m := range e.chunk.unpack() {
			if m.Value != nil {
				s.messages = append(s.messages, m)
			}
		}
		s.size += len(e.chunk.batches) + len(e.chunk.expanded)
	}
	return nil
}
