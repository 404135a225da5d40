package weir

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// change is one request on its way into the catalog. Nothing of it can be seen before it is committed.
type change struct {
	*Engine
	ctx     context.Context
	request Request
	id      int64
	answer  Answer
	undo    []func()

	// next is the queries as they will be.
	next, added, dropped, resumed []*query
	// touched has the groups whose jobs must start again.
	touched map[int64]bool
	inserts []insertion
	// errands fill the answer's reports. The first few come before any query changes.
	errands []pendingErrand
	early   int
	// kept has the names whose statements Ensure has passed over, and renewed those that it has not.
	kept, renewed map[string]bool
	// detached has the sources that are read without their subscription.
	detached map[detachment]*plan.Source
	defines  bool
}

type pendingErrand struct {
	do     func(context.Context) (*Report, error)
	report int
}

func (e *Engine) newChange(ctx context.Context, request Request) *change {
	return &change{Engine: e, ctx: ctx, request: request, id: e.newID(), next: slices.Clone(e.snapshot()), touched: map[int64]bool{},
		kept: map[string]bool{}, renewed: map[string]bool{}, detached: map[detachment]*plan.Source{}}
}

// change compiles a request and, unless that is all it asks, commits it.
func (e *Engine) change(ctx context.Context, request Request) (*change, error) {
	statements, err := e.parse(request)
	if err == nil {
		err = e.lock(ctx)
	}
	if err != nil {
		return nil, err
	}
	defer e.unlock()
	e.tidy()
	e.badRows.flush()
	c := e.newChange(ctx, request)
	c.begin()
	defer c.finish()
	if err = c.compile(statements); err == nil {
		err = c.complete()
	}
	if err == nil {
		err = c.place()
	}
	if err == nil && !request.Check {
		if err = c.launch(); err == nil {
			return c, nil
		}
	}
	for _, undo := range slices.Backward(c.undo) {
		undo()
	}
	for _, q := range c.added {
		c.answer.Queries = append(c.answer.Queries, q.info)
	}
	e.mutex.Lock()
	e.untidy = e.untidy || len(c.touched) > 0 && !request.Check
	e.mutex.Unlock()
	e.tidy()
	return c, err
}

// begin notes how to take back what compiling does.
func (c *change) begin() {
	s, definitions, feeds, senders := c.session, slices.Clone(c.definitions.list), maps.Clone(c.feeds), c.senders
	virtual, moment := s.clock.virtualTime(), s.moment
	c.undo = append(c.undo, s.planner.Mark(), func() {
		c.definitions.list, c.feeds, c.senders, s.moment = definitions, feeds, senders, moment
		s.clock.set(virtual)
	})
	s.planner.ForgetAddresses()
	s.clock.newest = column.Dawn
	s.stage = func(source *plan.Source, rows *column.Batch, at lang.Span) {
		c.inserts = append(c.inserts, insertion{feed: c.feeds[source], rows: rows, virtual: s.clock.virtualTime(), place: at.Position()})
	}
}

func (c *change) finish() {
	c.session.stage = nil
	// A job that starts later makes its sources anew.
	clear(c.session.connectors.sources)
}

func (c *change) compile(statements []Statement) error {
	at := slices.IndexFunc(statements, Statement.advances)
	if at >= 0 && c.request.Restricted && c.session.clock.virtualTime() == column.Dawn {
		return lang.ErrorAt(statements[at], "this engine runs on the machine's clock, which a remote statement cannot move").
			WithHint("a script that declares all that it reads, and has an end, gets a clock of its own from weir run --connect")
	} else if at >= 0 || c.request.Virtual && !c.request.Restricted {
		c.session.clock.makeVirtual()
	}
	if c.request.Prune {
		drops, err := c.pruning(statements)
		if err != nil {
			return err
		}
		statements = slices.Concat(drops, statements)
	}
	for _, statement := range statements {
		if c.request.Ensure && c.has(statement) {
			continue
		}
		record := &stored{ID: c.newID(), Script: c.id, Restricted: c.request.Restricted, Browses: c.config.Browse}
		if err := c.apply(statement, record); err != nil {
			return err
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if most := c.config.MaxQueries; most > 0 && len(c.added) > 0 && len(c.next)+c.apart > most {
		return tooManyQueries(most)
	}
	return nil
}

func (c *change) later(do func(context.Context) (*Report, error)) {
	if len(c.added)+len(c.dropped)+len(c.touched) == 0 {
		c.early = len(c.errands) + 1
	}
	c.errands, c.answer.Reports = append(c.errands, pendingErrand{do, len(c.answer.Reports)}), append(c.answer.Reports, nil)
}

func (c *change) runErrands(ctx context.Context, count int) (err error) {
	for ; count > 0 && err == nil; count, c.errands = count-1, c.errands[1:] {
		c.answer.Reports[c.errands[0].report], err = c.errands[0].do(ctx)
	}
	return err
}

func (c *change) notice(format string, values ...any) {
	c.answer.Notices = append(c.answer.Notices, fmt.Sprintf(format, values...))
}
