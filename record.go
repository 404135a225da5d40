package weir

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/engine"
)

// MostRecorded is the number of input rows at which a recording is full.
const MostRecorded = 20_000

// Recording is a job that keeps its query's input and output, to make a test of them.
type Recording struct {
	*Job
	// Full is closed when the job should be stopped.
	Full chan struct{}
	// Parameters are the engine's, which a replay needs too.
	Parameters func(name string) (string, bool)

	// name is what the test calls the query, and done is closed when the job has ended.
	name        string
	done        <-chan struct{}
	definitions Definitions
	statement   Statement
	tapes       []*tape
	output      *column.Batch
	rows        int
}

// tape is the rows of one source, with the times that they were given.
type tape struct {
	source *plan.Source
	// name is what the test calls the source.
	name string
	// width leaves out the message columns, if nothing reads them.
	width int
	rows  *column.Batch
}

// Record runs a query once more, given by its name or as a SELECT, as a bare query that keeps its input and output.
// The recording ends with that query's follower.
func (e *Engine) Record(ctx context.Context, query string, how Following) (*Recording, QueryInfo, error) {
	r, script := &Recording{Full: make(chan struct{}), Parameters: e.config.Parameters}, Script{Name: "input", Text: query}
	request := Request{Attach: &how, recording: r}
	if q, err := e.find(query); err == nil && q.Destination != nil {
		return nil, QueryInfo{}, errors.New("only a query that prints can be recorded; record the SELECT alone")
	} else if err == nil {
		r.name, request.Parameters = q.Name, q.record.Parameters
		script.Text, script.Folder = q.statement.Statement.(*lang.CreateQuery).Query.Source(), q.statement.Folder
	}
	request.Scripts = []Script{script}
	statements, err := e.parse(request)
	if err != nil {
		return nil, QueryInfo{}, err
	} else if len(statements) != 1 || !isBare(statements[0].Statement) {
		return nil, QueryInfo{}, errors.New("a recording takes the name of a query, or one SELECT")
	}
	answer, err := e.Do(ctx, request)
	if err != nil {
		return nil, QueryInfo{}, err
	}
	return r, answer.Queries[0], nil
}

// prepare makes the recording's job.
func (r *Recording) prepare(s *Session, printer Printer, q *query) (*Job, error) {
	graph := s.finish(printer, s.outputsOf([]*Query{q.Query}))
	r.name, r.done, r.definitions = cmp.Or(r.name, q.Name), s.run.done, Definitions{slices.Clone(s.run.group.engine.definitions.list)}
	r.statement, r.output = q.statement, column.NewBatch(graph.Outputs[0].Node.Types())
	for _, n := range graph.Nodes {
		scan, ok := n.Op.(*plan.Scan)
		switch {
		case !ok || scan.Source.Kind == plan.UnitSource || scan.Source.Table && scan.Source.Kind == plan.FeedSource:
		case scan.Source.Kind == plan.ErrorSource:
			return nil, errors.New("a query over errors cannot be recorded, because a recording keeps no bad row")
		default:
			r.tapes = append(r.tapes, newTape(n, scan.Source))
		}
	}
	sources, err := s.sourcesOf(graph, nil)
	if err != nil {
		return nil, err
	}
	if r.Job, err = s.jobOf(printer, graph, settled(sources), nil); err != nil {
		return nil, err
	}
	for _, t := range r.tapes {
		r.Listen(scanOf(graph.Nodes, t.source), func(rows *column.Batch) {
			t.rows.AppendRange(rows, 0, rows.Len())
			if r.rows += rows.Len(); r.rows >= MostRecorded && r.rows-rows.Len() < MostRecorded {
				close(r.Full)
			}
		})
	}
	r.Listen(graph.Outputs[0].Node, func(rows *column.Batch) { r.output.AppendRange(rows, 0, rows.Len()) })
	return r.Job, nil
}

// newTape has the scan read all columns, so that the test outlasts edits of the query.
func newTape(scan *plan.Node, source *plan.Source) *tape {
	t := &tape{source: source, name: source.Name, width: len(source.Columns)}
	if own := t.width - messageColumns; source.Traits.Messages &&
		!slices.ContainsFunc(scan.Columns[own:t.width], func(c lang.Column) bool { return c.Type.Kind != lang.Null }) {
		t.width = own
	}
	copy(scan.Columns, source.Columns[:t.width])
	t.rows = column.NewBatch(scan.Types())
	return t
}

// messageColumns counts the key, the partition and the offset, which end the columns of a source of messages.
const messageColumns = 3

// until returns the first instant that the query did not complete.
func (r *Recording) until() int64 {
	if output := r.Plan().Outputs[0]; output.Order != plan.AsTheyCome {
		return r.Node(output.Node).Until
	}
	return column.Forever
}

// Trace returns what the query gave in the instants that it completed. It waits for the job's end.
func (r *Recording) Trace() (string, error) {
	<-r.done
	output := new(*r.Plan().Outputs[0])
	output.Name = r.name
	var picks []int32
	for row, step := range r.output.Steps {
		if step.Time < r.until() {
			picks = append(picks, int32(row))
		}
	}
	slices.SortStableFunc(picks, func(a, b int32) int { return r.output.Steps[a].Compare(r.output.Steps[b]) })
	rows := column.NewBatch(r.output.Types())
	rows.Gather(r.output, picks)
	var trace strings.Builder
	sink := codec.NewSink(codec.Format{Name: codec.Trace}, &trace, []contract.Shape{engine.ShapeOf(output)}, false)
	err := sink.Encode([]contract.Part{{Batch: rows}})(context.Background())
	return trace.String(), err
}

// scanOf returns the first of some nodes that reads a source, or nil.
func scanOf(nodes []*plan.Node, source *plan.Source) *plan.Node {
	for _, n := range nodes {
		if scan, ok := n.Op.(*plan.Scan); ok && scan.Source == source {
			return n
		}
	}
	return nil
}
