package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/describegroups"
	"github.com/segmentio/kafka-go/protocol/joingroup"
	"github.com/segmentio/kafka-go/protocol/syncgroup"

	"github.com/weir-cql/weir/connectors/remote"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	// sessionTimeout is the shortest that a broker allows by default. It is how long a dead instance keeps its tasks.
	sessionTimeout = 6 * time.Second
	// heartbeatEvery is how soon an instance learns that tasks are to be shared out again.
	heartbeatEvery = 100 * time.Millisecond
	groupProtocol  = "weir"
)

// membership is one instance's place in the application's group.
type membership struct {
	*coordinator
	member     contract.Member
	id         string
	generation int32
	timeout    time.Duration
}

func (h *hub) Attend(ctx context.Context, member contract.Member) error {
	m := &membership{coordinator: h.groupCoordinator(h.prefix), member: member, timeout: sessionTimeout}
	defer m.leave(ctx)
	outage := newOutage(h.client.cluster, "broker", h.notify)
	for joined := false; ctx.Err() == nil; {
		wait, asked := heartbeatEvery, time.Now()
		var err error
		if joined {
			err = ask(ctx, m.coordinator, m.heartbeatRequest(), (*flexibleReply).code)
		} else {
			err = m.join(ctx)
		}
		switch {
		case err == nil:
			outage.Passed(wholeTopic)
			joined = !member.Confirmed(asked)
		case ctx.Err() != nil:
		case errors.Is(err, kafkago.UnknownMemberId):
			m.id, joined = "", false
		case hasCode(err, kafkago.RebalanceInProgress, kafkago.IllegalGeneration, kafkago.MemberIDRequired):
			joined = false
		case errors.Is(err, kafkago.InvalidSessionTimeout) && m.timeout < time.Minute:
			m.timeout *= 2
		case errors.Is(err, kafkago.FencedInstanceID):
			return h.client.named(errors.New("another instance has been started from a copy of this state folder, and has taken this one's place"))
		default:
			if wait, err = outage.Failed(wholeTopic, err); err != nil {
				return h.client.named(fmt.Errorf("cannot take part in the group %s: %w", m.key, err))
			}
			_ = remote.Sleep(ctx, wait)
			continue
		}
		if joined {
			_ = remote.Sleep(ctx, wait)
		}
	}
	return nil
}

// join waits for all members to have joined, and gets this one's assignment.
func (m *membership) join(ctx context.Context) error {
	var joined *joingroup.Response
	err := ask(ctx, m.coordinator, &joingroup.Request{GroupID: m.key, MemberID: m.id, GroupInstanceID: m.member.Identity(), ProtocolType: groupProtocol,
		SessionTimeoutMS: int32(m.timeout.Milliseconds()), RebalanceTimeoutMS: int32(sessionTimeout.Milliseconds()),
		Protocols: []joingroup.RequestProtocol{{Name: groupProtocol, Metadata: m.member.Describe()}}},
		func(r *joingroup.Response) error {
			joined, m.id = r, cmp.Or(r.MemberID, m.id)
			return refused(r.ErrorCode, "")
		})
	if err != nil {
		return err
	}
	m.generation = joined.GenerationID
	request := &syncgroup.Request{GroupID: m.key, GenerationID: m.generation, MemberID: m.id, GroupInstanceID: m.member.Identity(),
		ProtocolType: groupProtocol, ProtocolName: groupProtocol}
	if joined.LeaderID == m.id && len(joined.Members) > 0 {
		var descriptions [][]byte
		for _, other := range joined.Members {
			descriptions = append(descriptions, other.Metadata)
		}
		for i, assignment := range m.member.Assign(descriptions) {
			request.Assignments = append(request.Assignments, syncgroup.RequestAssignment{MemberID: joined.Members[i].MemberID, Assignment: assignment})
		}
	}
	return ask(ctx, m.coordinator, request, func(r *syncgroup.Response) error {
		if r.ErrorCode == 0 {
			m.member.Assigned(r.Assignments)
		}
		return refused(r.ErrorCode, "")
	})
}

// appendMember adds the member's id, and its lasting one or null.
func (m *membership) appendMember(body []byte) []byte {
	if body = appendCompact(body, m.id); m.member.Identity() == "" {
		return append(body, 0)
	}
	return appendCompact(body, m.member.Identity())
}

// heartbeatRequest is Heartbeat 4. kafka-go misreads the reply to its own.
func (m *membership) heartbeatRequest() *flexibleRequest {
	return &flexibleRequest{protocol.Heartbeat, 4, append(m.appendMember(be.AppendUint32(appendCompact(nil, m.key), uint32(m.generation))), 0)}
}

// code reads a reply that starts with the throttle time and an error code.
func (r *flexibleReply) code() error {
	r.skip(4)
	return refused(int16(r.number(2)), "")
}

// leave spares the others the wait for a timeout, if it can. Its request is LeaveGroup 4.
func (m *membership) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if m.id != "" {
		body := append(m.appendMember(append(appendCompact(nil, m.key), 2)), 0, 0)
		_ = ask(ctx, m.coordinator, &flexibleRequest{protocol.LeaveGroup, 4, body}, (*flexibleReply).code)
	}
}

func (h *hub) Members(ctx context.Context) (members []contract.Attendee, err error) {
	err = askSoon(ctx, h.groupCoordinator(h.prefix), &describegroups.Request{Groups: []string{h.prefix}}, func(r *describegroups.Response) error {
		if len(r.Groups) != 1 {
			return errNotKafka
		}
		for _, m := range r.Groups[0].Members {
			members = append(members, contract.Attendee{Description: m.MemberMetadata, Assignment: m.MemberAssignment})
		}
		return refused(r.Groups[0].ErrorCode, "")
	})
	return members, h.client.advised(err)
}
