package amqp

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"math"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/connectors/saved"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	stateKind = "amqp destination"
	// duplicateID is the property by which Artemis drops a message that it has had.
	duplicateID = "_AMQ_DUPL_ID"
	// serialDigits is the length of a message's number in its id, and of the hash of its content.
	serialDigits = 16
)

type destination struct {
	*jms.Output
	place       *place
	giveUpAfter time.Duration
}

// NewDestination returns the destination for an address such as amqp://host:5672/queue/name.
func NewDestination(endpoint contract.Endpoint) (contract.Destination, error) {
	options := option.New(endpoint.Options)
	p, err := readPlace(endpoint, options)
	if err != nil {
		return nil, err
	}
	d := &destination{place: p, Output: jms.ReadOutput(options), giveUpAfter: options.Duration("give_up_after", 0)}
	if err := options.Err(); err != nil {
		return nil, err
	}
	return d, nil
}

// numbering is what makes the ids of a sink's messages. It is the sink's saved state.
type numbering struct {
	Series string `json:"series"`
	Next   uint64 `json:"next"`
}

func (d *destination) Open(ctx context.Context, shapes []contract.Shape, notify contract.Notify) (contract.Sink, error) {
	return d.Resume(ctx, shapes, notify, "", contract.Recovery{})
}

// Resume implements contract.Resumable. Rows that are sent again after a crash get the ids that they had.
func (d *destination) Resume(ctx context.Context, shapes []contract.Shape, notify contract.Notify, _ string, recovery contract.Recovery) (contract.Committer, error) {
	s := &sink{asMap: d.Format.Name == "", numbering: numbering{Series: rand.Text()[:serialDigits]}}
	if recovery.Saved != nil {
		if _, err := saved.Decode(recovery.Saved, stateKind, &s.numbering); err != nil {
			return nil, jms.Named(d.place.String(), err)
		}
	}
	s.prefix = "ID:weir-" + s.Series + "-"
	for _, shape := range shapes {
		e, err := d.NewEncoder(shape)
		if err != nil {
			return nil, jms.Named(d.place.String(), err)
		}
		s.encoders = append(s.encoders, e)
	}
	var err error
	if s.producer, err = startProducer(ctx, d, notify); err != nil {
		return nil, err
	}
	return s, nil
}

// Repeats implements contract.Repeater.
func (d *destination) Repeats() string {
	return "an AMQP broker cannot take a message back, though a repeat has the same message id"
}

type sink struct {
	*producer
	numbering
	prefix   string
	encoders []*jms.Encoder
	asMap    bool
}

// outgoing is an encoded message, with the places that are filled in when it is delivered.
type outgoing struct {
	payload []byte
	created int
	// serials is where its number goes. They are 0 if its row gives it an id.
	serials [2]int
}

func (s *sink) Encode(parts []contract.Part) contract.Delivery {
	var messages []outgoing
	w := &messageWriter{sink: s}
	for _, part := range parts {
		for row := range part.Batch.Len() {
			messages = append(messages, w.write(s.encoders[part.Shape], part.Batch, row))
		}
	}
	return func(ctx context.Context) error {
		now, payloads := uint64(time.Now().UnixMilli()), make([][]byte, len(messages))
		for i, m := range messages {
			binary.BigEndian.PutUint64(m.payload[m.created:], now)
			if payloads[i] = m.payload; m.serials[0] != 0 {
				putHex(m.payload[m.serials[0]:], s.Next)
				putHex(m.payload[m.serials[1]:], s.Next)
			}
			s.Next++
		}
		return s.enqueue(ctx, payloads)
	}
}

func putHex(dst []byte, n uint64) {
	var word [8]byte
	binary.BigEndian.PutUint64(word[:], n)
	hex.Encode(dst, word[:])
}

// Prepare implements contract.Committer.
func (s *sink) Prepare(context.Context) (contract.Pending, error) {
	return contract.Pending{State: saved.Encode(stateKind, s.numbering), Flush: s.Flush()}, nil
}

// messageWriter has the memory that one call of Encode uses.
type messageWriter struct {
	*sink
	block, content, text, id []byte
	named                    []codec.Property
}

func (w *messageWriter) write(e *jms.Encoder, batch *column.Batch, row int) outgoing {
	subject, correlation, group, priority, count := lang.Value{Null: true}, lang.Value{Null: true}, lang.Value{Null: true}, byte(jms.DefaultPriority), 0
	w.content, w.named = w.content[:0], e.AppendProperties(w.named[:0], batch, row)
	for _, p := range w.named {
		switch p.Name {
		case jms.Type:
			subject = p.Value
		case jms.CorrelationID:
			correlation = p.Value
		case jms.GroupID:
			group = p.Value
		case jms.Priority:
			priority = byte(p.Value.Int)
		default:
			w.content, count = appendEntry(w.content, p), count+2
		}
	}
	bodyAt := len(w.content)
	w.content = w.appendBody(w.content, e, batch, row)

	// The hash keeps a broker from dropping another row that has the number after a crash.
	id := e.ID(batch, row)
	numbered := id == ""
	if numbered {
		w.id = append(append(w.id[:0], w.prefix...), "0000000000000000-0000000000000000"...)
		putHex(w.id[len(w.prefix):], xxh3.Hash(w.content))
		id = column.Borrow(w.id)
	}

	if room := len(w.content) + 2*len(id) + 512; cap(w.block) < room {
		w.block = make([]byte, 0, max(room, min(batch.Len()*room, blockSize)))
	}
	var m outgoing
	dst, at := openCompound(appendDescriptor(w.block, headerSection), listCode)
	dst = append(dst, trueCode, ubyteCode, priority)
	closeCompound(dst, at, 2)

	dst, at = openCompound(appendDescriptor(dst, propertiesSection), listCode)
	dst = appendSized(dst, stringCode, id)
	m.serials[0] = len(dst) - serialDigits
	dst = append(appendTyped(append(dst, nullCode, nullCode), lang.Varchar, subject), nullCode)
	dst = append(appendTyped(dst, lang.Varchar, correlation), nullCode, nullCode, nullCode)
	m.created = len(dst) + 1
	dst = appendTyped(appendWord(dst, timestampCode, 0), lang.Varchar, group)
	closeCompound(dst, at, groupField+1)

	dst, at = openCompound(appendDescriptor(dst, applicationSection), mapCode)
	dst = appendSized(appendSized(dst, stringCode, duplicateID), stringCode, id)
	if m.serials[1] = len(dst) - serialDigits; !numbered {
		m.serials = [2]int{}
	}
	dst = append(dst, w.content[:bodyAt]...)
	closeCompound(dst, at, count+2)

	m.payload = append(dst, w.content[bodyAt:]...)
	w.block = m.payload[len(m.payload):]
	return m
}

func (w *messageWriter) appendBody(dst []byte, e *jms.Encoder, batch *column.Batch, row int) []byte {
	if dst = appendDescriptor(dst, valueSection); !w.asMap {
		w.text = e.AppendRow(w.text[:0], batch, row)
		return appendSized(dst, stringCode, column.Borrow(w.text))
	}
	w.named = e.AppendEntries(w.named[:0], batch, row)
	dst, at := openCompound(dst, mapCode)
	for _, p := range w.named {
		dst = appendEntry(dst, p)
	}
	closeCompound(dst, at, 2*len(w.named))
	return dst
}

func appendEntry(dst []byte, p codec.Property) encoded {
	return appendTyped(appendSized(dst, stringCode, p.Name), p.Kind, p.Value)
}

func appendTyped(dst []byte, kind lang.Kind, v lang.Value) encoded {
	switch {
	case v.Null:
		return append(dst, nullCode)
	case kind == lang.Boolean:
		return appendBool(dst, v.Int != 0)
	case kind == lang.BigInt:
		return appendWord(dst, longCode, uint64(v.Int))
	case kind == lang.Double:
		return appendWord(dst, doubleCode, math.Float64bits(v.Float))
	}
	return appendSized(dst, stringCode, v.Text)
}
