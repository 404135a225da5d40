package embedded

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

// blockSize is where a block ends, so that a reader's pieces stay small.
const blockSize = 256 << 10

// Destination publishes to a topic or a queue. It is a contract.Resumable.
type Destination struct {
	broker     *Broker
	address    string
	output     *jms.Output
	publishers atomic.Pointer[Publishers]
}

// NewDestination checks an address and its options. It does not open the store.
func NewDestination(broker *Broker, endpoint contract.Endpoint) (*Destination, error) {
	address, err := checkAddress(endpoint.Address)
	if err != nil {
		return nil, err
	}
	options := option.New(endpoint.Options)
	d := &Destination{broker: broker, address: address, output: jms.ReadOutput(options)}
	if err := options.Err(); err != nil {
		return nil, err
	}
	return d, nil
}

// CheckColumns returns an *option.Error if rows with these columns cannot be sent.
func (d *Destination) CheckColumns(columns []lang.Column) error {
	return d.output.CheckColumns(columns)
}

// Open returns a sink whose rows are visible as they are delivered.
func (d *Destination) Open(_ context.Context, shapes []contract.Shape, notify contract.Notify) (contract.Sink, error) {
	s, err := d.open(shapes, notify)
	if err != nil {
		return nil, jms.Named(d.address, err)
	}
	return s, nil
}

// Resume returns a sink whose rows are visible once their checkpoint is safe.
func (d *Destination) Resume(ctx context.Context, shapes []contract.Shape, notify contract.Notify, key string,
	recovery contract.Recovery) (contract.Committer, error) {
	s, err := d.open(shapes, notify)
	if err != nil {
		return nil, jms.Named(d.address, err)
	}
	if s.writer, err = s.channel.log.Resume(key, recovery); err != nil {
		_ = s.Close(ctx) // it has nothing to lose
		return nil, jms.Named(d.address, err)
	}
	return committer{s}, nil
}

func (d *Destination) open(shapes []contract.Shape, notify contract.Notify) (_ *sink, err error) {
	s := &sink{destination: d, publishers: d.publishers.Load(), notify: notify}
	var columns []lang.Column
	for _, shape := range shapes {
		encoder, err := d.output.NewEncoder(shape)
		if err != nil {
			return nil, err
		}
		s.encoders, columns = append(s.encoders, encoder), union(columns, columnsOf(shape))
	}
	if s.channel, err = d.broker.channel(d.address); err != nil {
		return nil, err
	}
	if d.output.Format.Name == codec.CSV {
		columns = nil
	}
	store.Set(s.channel.store, columnsKey(d.address), columns)
	s.channel.addSender()
	s.publishers.open(d)
	return s, nil
}

// addSender makes a queue, if need be, and keeps it from being dropped.
func (c *channel) addSender() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.sinks++; isQueue(c.address) {
		c.log.Lasting("", "")
	}
}

func (c *channel) removeSender() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.sinks--
}

// sink never waits for a subscriber, which may be in its own job.
type sink struct {
	destination *Destination
	publishers  *Publishers
	channel     *channel
	encoders    []*jms.Encoder
	notify      contract.Notify
	// writer is nil without checkpoints.
	writer *store.Writer
	// messageSize is a guess from the last block.
	messageSize  atomic.Int64
	told, closed sync.Once

	mutex sync.Mutex
	// staged and committed count deliveries.
	staged, committed int
	finished          bool
}

func (s *sink) Encode(parts []contract.Part) contract.Delivery {
	var drafts []draft
	var properties []codec.Property
	for _, part := range parts {
		encoder, rows := s.encoders[part.Shape], part.Batch.Len()
		for row := 0; row < rows; {
			d := newDraft(min((rows-row)*int(s.messageSize.Load()), blockSize) + 1024)
			appendBody := func(dst []byte) []byte { return encoder.AppendRow(dst, part.Batch, row) }
			for ; row < rows && len(d.data) < blockSize; row++ {
				properties = encoder.AppendProperties(properties[:0], part.Batch, row)
				if id := encoder.ID(part.Batch, row); id != "" {
					properties = append(properties, textProperty(jms.MessageID, id))
				}
				d.add(appendBody, properties)
			}
			s.messageSize.Store(int64(len(d.data)/d.count + 4))
			drafts = append(drafts, d)
		}
	}
	return func(context.Context) error {
		for _, d := range drafts {
			if err := s.deliver(d); err != nil {
				return jms.Named(s.channel.address, err)
			}
		}
		return nil
	}
}

func (s *sink) deliver(d draft) error {
	if s.writer != nil {
		s.update(func() { s.staged++ })
		return s.writer.Stage(d.stamped(), d.count)
	}
	receipt, err := s.channel.log.Append(d.stamped(), d.count)
	if err != nil {
		return err
	}
	return s.published(receipt)
}

func (s *sink) published(receipt store.Receipt) error {
	if receipt.Dropped && s.notify != nil {
		s.told.Do(func() {
			s.notify(s.channel.address + " has no subscriber, so its messages are not kept; use a queue, or first subscribe WITH (durable = 'name')")
		})
	}
	return s.channel.siftUnread(receipt.Span)
}

// update makes a change, and tells the job's subscribers if the sink is at its end.
func (s *sink) update(change func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if change(); s.finished && s.committed == s.staged {
		s.publishers.set(s.destination, ended, s.channel.log)
	} else if s.finished {
		s.publishers.set(s.destination, committing, s.channel.log)
	}
}

// Finish implements contract.Finisher.
func (s *sink) Finish() { s.update(func() { s.finished = true }) }

func (s *sink) Close(context.Context) error {
	s.closed.Do(func() {
		if s.writer != nil {
			s.writer.Close()
		}
		s.channel.removeSender()
		s.publishers.set(s.destination, ended, s.channel.log)
	})
	return jms.Named(s.channel.address, s.channel.store.Sync())
}

type committer struct{ *sink }

func (c committer) Prepare(context.Context) (contract.Pending, error) {
	c.mutex.Lock()
	staged := c.staged
	c.mutex.Unlock()
	return c.writer.Prepare(func(receipt store.Receipt) error {
		c.update(func() { c.committed = staged })
		return jms.Named(c.channel.address, c.published(receipt))
	}), nil
}
