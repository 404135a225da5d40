package cluster

import (
	"context"
	"errors"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/graph"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/order"
	"github.com/weir-cql/weir/runtime/state"
)

// combinedRows is how many rows are aggregated together, unless a checkpoint comes first.
const combinedRows = 1 << 16

// sender is the sink at the start of an edge.
type sender struct {
	edge *plan.Edge
	task contract.Task
	head
	receivers int

	writer contract.LogWriter
	// uncombined has the rows that wait to be aggregated.
	uncombined *column.Batch
}

// addressed is a record for one of the receivers.
type addressed struct {
	receiver int
	record   []byte
}

func (s *sender) Open(ctx context.Context, _ []contract.Shape, _ contract.Notify) (_ contract.Sink, err error) {
	if s.edge.Partial != nil {
		s.uncombined = column.NewBatch(s.edge.Partial.Nodes[0].Types())
	}
	s.writer, err = s.task.Writer(ctx, edgeLog(s.edge))
	return s, err
}

func (s *sender) Encode(parts []contract.Part) contract.Delivery {
	// An edge has one query.
	rows := parts[0].Batch
	if s.edge.Partial == nil {
		records := s.route(rows)
		return func(ctx context.Context) error { return s.write(ctx, records) }
	}
	rows = rows.Clone()
	return func(ctx context.Context) error {
		if s.uncombined.AppendRange(rows, 0, rows.Len()); s.uncombined.Len() < combinedRows {
			return nil
		}
		return s.combine(ctx)
	}
}

// combine sends one partial result for each pane and group. It has the time of the pane's newest
// row, so that it neither seems late nor has to wait for the pane's end.
func (s *sender) combine(ctx context.Context) error {
	if s.uncombined == nil || s.uncombined.Len() == 0 {
		return nil
	}
	defer s.uncombined.Reset()
	steps, newest := s.uncombined.Steps, map[int64]int64{}
	for row := 0; row < len(steps); {
		end, latest := s.edge.Pane.End(steps[row].Time), column.Dawn
		for first := s.edge.Pane.First(end); row < len(steps) && steps[row].Time >= first && steps[row].Time-first < s.edge.Pane.Length; row++ {
			latest, steps[row] = max(latest, steps[row].Time), column.Step{Time: end}
		}
		if before, seen := newest[end]; !seen || latest > before {
			newest[end] = latest
		}
	}
	var fault error
	partial, err := graph.New(s.edge.Partial, 1, func(f graph.Failure) { fault = errors.New(f.Reason) })
	if err != nil {
		return err
	}
	root := s.edge.Partial.Outputs[0].Node
	results := column.NewBatch(root.Types())
	partial.Listen(root, func(rows *column.Batch, _ operator.Progress) { results.AppendRange(rows, 0, rows.Len()) })
	partial.Push(s.edge.Partial.Nodes[0], order.Sorted(s.uncombined), operator.Progress{Until: column.Forever, Horizon: column.Forever})
	for _, crash := range partial.Crashes() {
		fault = crash.Err
	}
	for row := range results.Steps {
		results.Steps[row].Time = newest[results.Steps[row].Time]
	}
	if fault != nil {
		return fault
	}
	return s.write(ctx, s.route(results))
}

// route makes the records that take each row to its task.
func (s *sender) route(rows *column.Batch) (records []addressed) {
	var coder column.Coder
	if len(s.edge.Keys) == 0 || s.receivers == 1 {
		for _, record := range s.blocks(&coder, rows) {
			for receiver := range s.receivers {
				records = append(records, addressed{receiver, record})
			}
		}
		return records
	}
	keys, shares := state.NewKeys(s.edge.Keys), make([][]int32, s.receivers)
	keys.Read(rows)
	for row := range rows.Len() {
		receiver := keys.Group(row) * s.receivers / state.KeyGroups
		shares[receiver] = append(shares[receiver], int32(row))
	}
	share := column.NewBatch(rows.Types())
	for receiver, places := range shares {
		share.Reset()
		share.Gather(rows, places)
		for _, record := range s.blocks(&coder, share) {
			records = append(records, addressed{receiver, record})
		}
	}
	return records
}

// blocks encodes rows in records that are not too large.
func (s *sender) blocks(coder *column.Coder, rows *column.Batch) [][]byte {
	const mostRows = 8192
	if rows.Len() == 0 {
		return nil
	}
	if rows.Len() <= mostRows {
		if record := coder.Append(s.start(rowsRecord), rows); len(record) <= pieceSize || rows.Len() == 1 {
			return [][]byte{record}
		}
	}
	half := rows.Len() / 2
	return append(s.blocks(coder, new(column.Batch).View(rows, 0, half)), s.blocks(coder, new(column.Batch).View(rows, half, rows.Len()))...)
}

func (s *sender) write(ctx context.Context, records []addressed) error {
	for _, r := range records {
		if err := s.writer.Append(ctx, r.receiver, r.record); err != nil {
			return err
		}
	}
	return nil
}

// Advance implements contract.Relay.
func (s *sender) Advance(w contract.Watermark) contract.Delivery {
	return func(ctx context.Context) error {
		records := make([]addressed, s.receivers)
		for receiver := range records {
			records[receiver] = addressed{receiver, s.watermark(w)}
		}
		if err := s.combine(ctx); err != nil {
			return err
		}
		return s.write(ctx, records)
	}
}

// Flush implements contract.Flusher.
func (s *sender) Flush() func(context.Context) error { return s.writer.Seal() }

func (s *sender) Close(context.Context) error { return nil }
