package kafka

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/connectors/registry"
	"github.com/weir-cql/weir/runtime/contract"
)

// never is the stop of a live source.
const never = -3

type source struct {
	cluster  *cluster
	settings codec.Settings
	// registry is nil for plain JSON and CSV.
	registry *registry.Config
	// start and stop are earliest, latest or a time in milliseconds.
	start, stop int64
	// durable names the consumer group, unless it is empty.
	durable string
	// selectorNote stands for the selector, beside the group's offsets.
	selectorNote string
	// only is the one partition that is read, or everyPartition.
	only int
}

// NewSource returns the source for an address such as kafka://host:9092/topic.
func NewSource(endpoint contract.Endpoint) (contract.Source, error) {
	options := option.New(endpoint.Options)
	cluster, err := readTopic(endpoint, options)
	if err != nil {
		return nil, err
	}
	s := &source{cluster: cluster, settings: codec.ReadSettings(options, "", registry.Avro, registry.Protobuf),
		start: readPosition(options, "start", earliest, "'earliest', 'latest'"),
		stop:  readPosition(options, "stop", never, "'latest'"), durable: options.Text("durable", ""), only: everyPartition}
	s.settings.ReadSelector(options)
	s.selectorNote = fmt.Sprintf("%s%.8x", selectorNotePrefix, sha256.Sum256([]byte(options.Text("selector", ""))))
	s.registry = registry.ReadConfig(options, s.settings.Name, endpoint.Folder, cluster.topic)
	if s.stop == earliest {
		options.Reject("stop", "'latest' or a time such as '2026-01-01 09:00:00'", "")
	}
	if s.stop >= 0 && s.start > s.stop {
		options.Fail("stop", "option stop is before start", "")
	}
	if err := options.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

func readPosition(options *option.Set, name string, fallback int64, words string) int64 {
	nanos, given := options.Position(name, words)
	switch {
	case !given:
		return fallback
	case nanos == option.Earliest:
		return earliest
	case nanos == option.Latest:
		return latest
	}
	// Rounding up keeps out a message that is less than a millisecond too early.
	return int64((uint64(nanos) + nanosPerMilli - 1) / nanosPerMilli)
}

func (s *source) Traits() contract.Traits {
	return contract.Traits{Finite: s.stop != never, Timed: true, Remote: true, Repeatable: true, Messages: true, Resumable: true, Consumed: s.durable != ""}
}

// locate finds the topic's leaders, and each partition's offsets at two times.
func (c *client) locate(ctx context.Context, start, stop int64) (leaders []string, spans []span, err error) {
	err = c.settle(ctx, false, func(found []string) error {
		starts, err := c.offsets(ctx, found, start)
		if err != nil {
			return err
		}
		leaders, spans = found, make([]span, len(found))
		for i := range spans {
			spans[i] = span{starts[i], endless}
		}
		if stop == never {
			return nil
		}
		stops, err := c.offsets(ctx, found, stop)
		for i := range stops {
			spans[i].to = stops[i]
		}
		return err
	})
	return leaders, spans, c.advised(err)
}

// schemas returns nil for a source without a registry.
func (s *source) schemas(ctx context.Context) (*registry.Decoder, error) {
	if s.registry == nil {
		return nil, nil
	}
	decoder, err := s.registry.NewDecoder(ctx)
	return decoder, s.cluster.named(err)
}

func (s *source) Open(ctx context.Context, request contract.Request) (contract.Reader, error) {
	schemas, err := s.schemas(ctx)
	if err != nil {
		return nil, err
	}
	client, err := s.cluster.newClient()
	if err != nil {
		return nil, s.cluster.named(err)
	}
	group := s.newGroup(client, s.groupName(request.OnlyGroup, request.Recovery), request.Notify)
	leaders, spans, from, err := s.position(ctx, client, group, request.Recovery)
	if err != nil {
		client.close()
		return nil, err
	}
	how := manner{finite: s.stop != never, fixed: s.only != everyPartition, strict: from != nil}
	r := &reader{consumer: newConsumer(client, leaders, spans, how, request.Notify), mark: from, alone: how.fixed,
		singly:  request.Singly,
		decoder: codec.NewMessageDecoder(s.settings, request),
		schemas: schemas, registryOutage: newOutage(s.cluster, "schema registry", request.Notify)}
	if r.decoder.FieldsAreProperties = true; from != nil {
		r.decoder.Adopt(from.Conventions)
		r.group = group
	}
	if now := time.Now().UnixMilli(); max(s.start, s.stop) > now {
		r.consumer.outage.Tell("a start or stop in the future is taken as 'latest'")
	}
	return r, nil
}

// position returns what a reader is to read, and its first mark if it needs any.
func (s *source) position(ctx context.Context, client *client, group *group, recovery *contract.Recovery) (leaders []string, spans []span, from *mark, err error) {
	if leaders, spans, err = client.locate(ctx, s.start, s.stop); err != nil || recovery == nil && s.durable == "" {
		return leaders, spans, nil, err
	}
	if recovery == nil {
		recovery = &contract.Recovery{}
	}
	if s.durable != "" {
		err = group.adoptSelector(ctx, leaders)
	}
	if err == nil && s.durable != "" && (recovery.Saved == nil || s.only != everyPartition) {
		err = group.subscribe(ctx, leaders, spans)
	}
	subscribed := spans
	if err == nil {
		from, spans, err = s.recover(ctx, client, *recovery, spans)
	}
	switch {
	case err != nil || s.only == everyPartition:
	case s.only >= len(spans):
		err = errNoLeader
	default:
		// The application may have run on one machine since the task's checkpoint.
		spans[s.only].from = max(spans[s.only].from, subscribed[s.only].from)
		spans = onlyOne(spans, s.only)
	}
	return leaders, spans, from, client.named(err)
}
