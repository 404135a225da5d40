package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
	"github.com/weir-cql/weir/runtime/state"
)

// share is a task's rows of a relation that has no address. Every instance keeps them, since the task's next owner may have followers.
// They are a file of changes that is committed with the task's checkpoints, so that a checkpoint costs only what has changed.
type share struct {
	shelf *shelf
	file  string
	types []lang.Type
	// sink has the relation as its shape of some number.
	sink  *common
	shape int

	// waiting has the changes that were delivered since the last cut.
	waiting []byte
	// netted is the file's size when it last had only the present rows, and shown is the changes that the sink has had.
	netted int64
	shown  content
}

func shareFile(query, fingerprint string) string {
	return fmt.Sprintf("share-%016x", xxh3.HashString(query+"\n"+fingerprint))
}

// findShares gives each relation the rows that go with its state, and lets go of those whose state is gone.
func (t *task) findShares(shelf *shelf, outputs []*plan.Output, match checkpoint.Match) error {
	saved := map[string]content{}
	for _, name := range shelf.Names() {
		saved[name] = shelf.content(name)
	}
	for _, part := range match.Aside {
		for _, q := range part.Queries {
			if file := shareFile(q.Name, q.Fingerprint); slices.Contains(shelf.Names(), file) {
				shelf.shares = append(shelf.shares, file)
			}
		}
	}
	t.shares = map[string]*share{}
	for i, output := range outputs {
		if !output.Changes || output.Destination != nil || output.Edge != nil {
			continue
		}
		_, key, err := t.config.Job.Destination(output, nil)
		if err != nil {
			return err
		}
		s := &share{shelf: shelf, file: shareFile(output.Name, output.Fingerprint), types: output.Node.Types(), sink: t.commons.sinks[key]}
		former := ""
		if v := match.Verdicts[i]; v.Fate == checkpoint.Kept {
			former = shareFile(v.Saved.Name, v.Saved.Fingerprint)
		}
		if _, exists := saved[former]; former != s.file || !exists {
			shelf.replace(s.file, saved[former])
		}
		s.shape, t.shares[output.Name], shelf.shares = s.sink.indexOf(engine.ShapeOf(output)), s, append(shelf.shares, s.file)
	}
	return nil
}

// keep adds changes to the file, which is written afresh once it has twice the size that it then had.
func (s *share) keep(changes []byte) error {
	if s.shelf.extend(s.file, changes) <= 2*s.netted+leastGrowth {
		return nil
	}
	rows, err := s.net(s.shelf.content(s.file))
	if err == nil {
		s.shelf.replace(s.file, content{})
		s.netted = s.shelf.extend(s.file, new(column.Coder).Append(nil, rows))
	}
	return err
}

// noteShown says that the sink has had all that the file has.
func (s *share) noteShown(context.Context) error {
	s.shown = s.shelf.content(s.file)
	return nil
}

// net returns the rows that some changes leave, in order of arrival.
func (s *share) net(file content) (_ *column.Batch, err error) {
	var coder column.Coder
	var block column.Batch
	rows := state.NewBag(s.types, nil, false)
	for changes := file.appendTo(make([]byte, 0, file.size()), 0, endless); len(changes) > 0; {
		if changes, err = coder.Decode(changes, &block); err != nil {
			return nil, err
		}
		rows.Read(&block)
		for row := range block.Len() {
			rows.Apply(row, block.Sign(row))
		}
	}
	left := rows.Save()
	left.Ranks = nil
	return left, nil
}

// send has all the rows that are shown enter the sink, or leave it.
func (s *share) send(ctx context.Context, sign int8) error {
	rows, err := s.net(s.shown)
	if err != nil || rows.Len() == 0 {
		return err
	}
	rows.Signs = slices.Repeat([]int8{sign}, rows.Len())
	return s.sink.deliver(ctx, []contract.Delivery{s.sink.sink.Encode([]contract.Part{{Shape: s.shape, Batch: rows}})})
}

// showShares starts a task's part in the relations that are followed.
func (t *task) showShares(ctx context.Context) error {
	for _, s := range t.shares {
		if err := errors.Join(s.noteShown(ctx), s.send(ctx, column.Enter)); err != nil {
			return err
		}
	}
	return nil
}

// withdrawShares ends that part, unless the whole instance is stopping.
func (t *task) withdrawShares() error {
	if t.attending.Err() != nil {
		return nil
	}
	for _, s := range t.shares {
		if err := s.send(t.attending, column.Leave); err != nil {
			return err
		}
	}
	return nil
}
