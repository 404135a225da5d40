package weir

import (
	"context"

	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// pipeScheme starts the made-up address of an INSERT that adds to a feed.
const pipeScheme = "stream"

// pipe adds a query's rows to a feed, with each checkpoint.
type pipe struct {
	feed   *feed
	writer *store.Writer
	rows   int64
}

func (p *pipe) Open(context.Context, []contract.Shape, contract.Notify) (contract.Sink, error) {
	return nil, refuse("an INSERT into %s needs checkpoints", p.feed.source.Name)
}

func (p *pipe) Resume(_ context.Context, _ []contract.Shape, _ contract.Notify, key string, recovery contract.Recovery) (_ contract.Committer, err error) {
	p.writer, err = p.feed.store.Log(p.feed.name()).Resume(key, recovery)
	return p, err
}

func (p *pipe) Encode(parts []contract.Part) contract.Delivery {
	rows := joined(parts)
	for i := range rows.Steps {
		rows.Steps[i].Seq = 0
	}
	block := appendBlock(nil, undated, rows)
	return func(context.Context) error {
		p.rows += int64(rows.Len())
		return p.writer.Stage(block, 1)
	}
}

func (p *pipe) Prepare(context.Context) (contract.Pending, error) {
	// What was sent to the feed before these rows were made comes before them.
	p.feed.mutex.Lock()
	err := p.feed.logUnlogged()
	p.feed.mutex.Unlock()
	if err != nil {
		return contract.Pending{}, err
	}
	rows := p.rows
	p.rows = 0
	return p.writer.Prepare(func(store.Receipt) error {
		defer p.feed.sumUp()
		p.feed.mutex.Lock()
		defer p.feed.mutex.Unlock()
		p.feed.rows += rows
		p.feed.grown()
		return nil
	}), nil
}

func (p *pipe) Close(context.Context) error {
	p.writer.Close()
	return nil
}

// joined copies the parts of one query.
func joined(parts []contract.Part) *column.Batch {
	rows := column.NewBatch(parts[0].Batch.Types())
	for _, part := range parts {
		rows.AppendRange(part.Batch, 0, part.Batch.Len())
	}
	return rows
}
