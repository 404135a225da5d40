package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/offsetcommit"
	"github.com/segmentio/kafka-go/protocol/offsetfetch"

	"github.com/weir-cql/weir/connectors/remote"
	"github.com/weir-cql/weir/connectors/saved"
	"github.com/weir-cql/weir/runtime/contract"
)

// group has an application's offsets. They show its progress to Kafka's tools, and a durable one starts there unless it has a checkpoint.
type group struct {
	coordinator
	// only is the partition whose offset is this reader's to commit, or everyPartition.
	only   int
	outage *remote.Outage
	// application is the durable name, and note goes with each offset.
	application, note string

	mutex     sync.Mutex
	committed []int64
	at        time.Time
	// failing is when commits began to fail, and told says that the user knows.
	failing time.Time
	told    bool
}

const everyPartition = -1

const selectorNotePrefix = "weir selector "

func (s *source) newGroup(client *client, name string, notify contract.Notify) *group {
	return &group{coordinator: coordinator{client: client, kind: kafkago.CoordinatorKeyTypeConsumer, key: name}, only: s.only,
		application: s.durable, note: s.selectorNote,
		outage: newOutage(client.cluster, "broker", notify)}
}

// groupName gives each selector group offsets of its own.
func (s *source) groupName(selectorGroup string, recovery *contract.Recovery) string {
	if s.durable == "" && recovery != nil {
		return recovery.Application
	}
	return strings.TrimSuffix(s.durable+"."+selectorGroup, ".")
}

// position is an offset that has been committed, with its note.
type position struct {
	offset int64
	note   string
}

// positions returns those of a group on this one's cluster, by partition.
func (g *group) positions(ctx context.Context, name string, partitions int) (offsets map[int]position, err error) {
	owner := &g.coordinator
	if name != g.key {
		owner = &coordinator{client: g.client, kind: g.kind, key: name}
	}
	topic := offsetfetch.RequestTopic{Name: g.client.topic}
	for i := range partitions {
		topic.PartitionIndexes = append(topic.PartitionIndexes, int32(i))
	}
	offsets = map[int]position{}
	return offsets, askSoon(ctx, owner, &offsetfetch.Request{GroupID: name, Topics: []offsetfetch.RequestTopic{topic}},
		func(response *offsetfetch.Response) error {
			err := refused(response.ErrorCode, "")
			for _, t := range response.Topics {
				for _, p := range t.Partitions {
					if err = cmp.Or(err, refused(p.ErrorCode, "")); p.CommittedOffset >= 0 {
						offsets[int(p.PartitionIndex)] = position{p.CommittedOffset, p.Metadata}
					}
				}
			}
			return err
		})
}

// place returns the group's positions. A new one has the application's, which may have read all its selector groups as one so far.
func (g *group) place(ctx context.Context, partitions int) (committed map[int]position, isNew bool, err error) {
	committed, err = g.positions(ctx, g.key, partitions)
	if isNew = len(committed) == 0; err == nil && isNew && g.key != g.application {
		committed, err = g.positions(ctx, g.application, partitions)
	}
	return committed, isNew, err
}

// adoptSelector refuses a changed selector while messages are pending, since the old one may have taken some that the new one would skip.
func (g *group) adoptSelector(ctx context.Context, leaders []string) error {
	committed, err := g.positions(ctx, g.key, len(leaders))
	maps.DeleteFunc(committed, func(_ int, p position) bool {
		return p.note == g.note || !strings.HasPrefix(p.note, selectorNotePrefix)
	})
	if err != nil || len(committed) == 0 {
		return err
	}
	ends, err := g.client.offsets(ctx, leaders, latest)
	if err != nil {
		return err
	}
	offsets := make([]int64, len(leaders))
	for i, p := range committed {
		if offsets[i] = p.offset; p.offset < ends[i] {
			return fmt.Errorf("the subscription %s has messages pending under another selector; read them with that first, or start over with DROP SUBSCRIPTION %[1]s", g.application)
		}
	}
	for i := range committed {
		err = cmp.Or(err, g.commit(ctx, offsets, i))
	}
	return err
}

// subscribe moves the spans' starts to the group's offsets. A group without any gets those starts, all at once,
// so that a partition which it lacks later is known to be newer than the group.
func (g *group) subscribe(ctx context.Context, leaders []string, spans []span) error {
	committed, isNew, err := g.place(ctx, len(spans))
	if err != nil {
		return err
	}
	starts := make([]int64, len(spans))
	for i, s := range spans {
		starts[i] = s.from
	}
	if len(committed) > 0 {
		if starts, err = g.client.offsets(ctx, leaders, earliest); err != nil {
			return err
		}
	}
	for i := range spans {
		if p, known := committed[i]; known {
			starts[i] = p.offset
		}
		spans[i].from = starts[i]
	}
	if !isNew {
		return nil
	}
	if err = g.commit(ctx, starts, everyPartition); errors.Is(err, kafkago.UnknownMemberId) {
		return fmt.Errorf("other consumers are using the group %s; choose another durable name", g.key)
	}
	return err
}

// Acknowledge implements contract.Acknowledger.
func (r *reader) Acknowledge(ctx context.Context, data []byte) {
	g := r.group
	if g == nil {
		return
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	var m mark
	_, err := saved.Decode(data, markKind, &m)
	if err == nil && (!slices.Equal(m.Next, g.committed) || time.Since(g.at) > renewEvery) {
		err = g.commit(ctx, m.Next, g.only)
	}
	switch {
	case err == nil:
		g.failing, g.told = time.Time{}, false
	case ctx.Err() != nil || g.told:
	case passing(err) && g.failing.IsZero():
		g.failing = time.Now()
	case !passing(err) || time.Since(g.failing) > time.Minute:
		if g.told = true; errors.Is(err, kafkago.UnknownMemberId) {
			err = errors.New("other consumers are using it")
		}
		g.outage.Tell("cannot commit offsets to group %s, so its lag is out of date: %v", g.key, err)
	}
}

func (g *group) commit(ctx context.Context, offsets []int64, only int) error {
	topic := offsetcommit.RequestTopic{Name: g.client.topic}
	for i, offset := range offsets {
		if only == everyPartition || only == i {
			topic.Partitions = append(topic.Partitions,
				offsetcommit.RequestPartition{PartitionIndex: int32(i), CommittedOffset: offset, CommittedLeaderEpoch: -1, CommittedMetadata: g.note})
		}
	}
	request := &offsetcommit.Request{GroupID: g.key, GenerationID: -1, RetentionTimeMs: -1, Topics: []offsetcommit.RequestTopic{topic}}
	err := askSoon(ctx, &g.coordinator, request, func(response *offsetcommit.Response) (err error) {
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				err = cmp.Or(err, refused(p.ErrorCode, ""))
			}
		}
		return err
	})
	if err == nil {
		g.committed, g.at = offsets, time.Now()
	}
	return err
}

// Partitions implements contract.Partitioned.
func (s *source) Partitions(ctx context.Context) (partitions int, err error) {
	err = s.look(ctx, func(_ *client, _ []string, spans []span) error {
		partitions = len(spans)
		return nil
	})
	return partitions, err
}

// Lags implements contract.Partitioned.
func (s *source) Lags(ctx context.Context, selectorGroup string) (lags []int64, err error) {
	err = s.look(ctx, func(c *client, _ []string, spans []span) error {
		committed, _, err := s.newGroup(c, s.groupName(selectorGroup, nil), nil).place(ctx, len(spans))
		for i, p := range spans {
			lags = append(lags, p.to-max(p.from, committed[i].offset))
		}
		return err
	})
	return lags, err
}

// Only implements contract.Partitioned.
func (s *source) Only(partition int) contract.Source {
	narrowed := *s
	narrowed.only = partition
	return &narrowed
}

// look connects for one question about the topic as it is now.
func (s *source) look(ctx context.Context, question func(c *client, leaders []string, spans []span) error) error {
	c, err := s.cluster.newClient()
	if err != nil {
		return s.cluster.named(err)
	}
	defer c.close()
	leaders, spans, err := c.locate(ctx, s.start, latest)
	if err != nil {
		return err
	}
	return c.named(question(c, leaders, spans))
}

// SubscribeGroup makes a durable source's group, for one selector group or with none for all, so that its start is now and not when it is first read.
func (s *source) SubscribeGroup(ctx context.Context, selectorGroup string) error {
	return s.look(ctx, func(c *client, leaders []string, spans []span) error {
		return s.newGroup(c, s.groupName(selectorGroup, nil), nil).subscribe(ctx, leaders, spans)
	})
}
