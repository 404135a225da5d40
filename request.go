package weir

import (
	"context"
	"errors"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/contract"
)

// Request is scripts, which run as one.
type Request struct {
	Scripts []Script `json:"scripts"`
	// Included, as Bundle makes it, stands in for the file of each INCLUDE in turn.
	Included []Script `json:"included,omitempty"`
	// Parameters gives the value of ${name}, ahead of the engine's own. They are stored with the statements that use them.
	Parameters map[string]string `json:"parameters,omitempty"`
	// Restricted holds the statements to the engine's Access. A server sets it, whatever its client says.
	Restricted bool `json:"-"`
	// Check only compiles, and changes nothing.
	Check bool `json:"check,omitempty"`
	// Ensure passes over the statements that the catalog has word for word, and those that fill their tables and
	// streams with VALUES. It is for a script that is run at every start.
	Ensure bool `json:"ensure,omitempty"`
	// Prune, with Ensure, first drops what an edit has changed, and the queries that the script no longer has.
	// It takes every stored statement that was not Restricted to be that script's.
	Prune bool `json:"-"`
	// Keep makes Run apply the scripts to the catalog, unless they need a clock of their own, and print only their bare queries.
	Keep bool `json:"-"`
	// Attach, if set, follows each new query from its first row; see QueryInfo.Ticket.
	Attach *Following `json:"attach,omitempty"`
	// Trace asks for whole instants, and for finite input in order of time.
	Trace bool `json:"trace,omitempty"`
	// Virtual moves to the virtual clock, as an AT among the statements does.
	Virtual bool `json:"virtual,omitempty"`

	recording *Recording
}

// Answer is what a request has left.
type Answer struct {
	// Reports answer SHOW, DESCRIBE, EXPLAIN, WHY, RETRY and ABORT, in order.
	Reports []*Report `json:"reports"`
	// Queries have been started. A bare SELECT is to be followed within a minute, and lives as long as its follower.
	Queries []QueryInfo `json:"queries"`
	// Notices say what may surprise, such as that another query has been paused too.
	Notices []string `json:"notices"`
}

// QueryInfo is what does not change about a query.
type QueryInfo struct {
	// Name is q1, q2, ... for a bare SELECT, and insert1, insert2, ... for an INSERT.
	Name      string   `json:"name"`
	Statement string   `json:"statement"`
	Columns   []Column `json:"columns"`
	Bare      bool     `json:"bare"`
	// Destination is where an INSERT's rows go. Its followers get none of them, but hear of its end.
	Destination string `json:"destination,omitempty"`
	// Live says that its input may never end.
	Live bool `json:"live"`
	// Shape describes its chunks to a codec, and Order is what a relation is sorted by.
	Shape contract.Shape    `json:"shape"`
	Order []plan.SortColumn `json:"order,omitempty"`
	// Ticket, in an Answer, claims the follower that has been attached since before the first row.
	Ticket string `json:"ticket,omitempty"`
}

// Column is a column with its type as CREATE STREAM writes it.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func described(columns []lang.Column) []Column {
	all := make([]Column, len(columns))
	for i, c := range columns {
		all[i] = Column{c.Name, c.Type.String()}
	}
	return all
}

// Exec runs some statements, all or none.
func (e *Engine) Exec(ctx context.Context, statements string) (*Answer, error) {
	return e.Do(ctx, Request{Scripts: []Script{{Name: "input", Text: statements}}})
}

// Select runs statements that end in a query, and follows that from its first row, missing none.
func (e *Engine) Select(ctx context.Context, statements string) (*Follower, error) {
	answer, err := e.Do(ctx, Request{Scripts: []Script{{Name: "input", Text: statements}}, Attach: &Following{Wait: true}})
	if err != nil {
		return nil, err
	} else if len(answer.Queries) == 0 {
		return nil, errors.New("the statements have no query")
	}
	last := len(answer.Queries) - 1
	e.abandon(answer.Queries[:last])
	return e.Follow(answer.Queries[last].Name, Following{Ticket: answer.Queries[last].Ticket})
}

// Do runs a request's statements. If one does not compile, or a source or destination cannot be opened, the catalog,
// its rows and its queries are as before. An error in a script is a *lang.Diagnostic, and ExitStatus classes any.
// Work on brokers and faults, such as DROP SUBSCRIPTION, is not taken back; if it fails last, there is an answer too.
func (e *Engine) Do(ctx context.Context, request Request) (answer *Answer, err error) {
	ctx, leave, err := e.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	defer func() {
		if ctx.Err() != nil && err != nil {
			err = context.Cause(ctx)
		} else if request.Restricted {
			err = e.secrets.scrubError(err)
		}
	}()
	c, err := e.change(ctx, request)
	if err != nil {
		return nil, err
	}
	for _, q := range c.added {
		// As in SQL, an INSERT of VALUES returns when it is done.
		if q.sendsValues() && !request.Check && e.stateOf(q) != Paused {
			err = errors.Join(err, q.hub.wait(ctx))
		}
	}
	if err == nil && !request.Check {
		err = c.runErrands(ctx, len(c.errands))
	}
	c.answer.Reports = slices.DeleteFunc(c.answer.Reports, func(r *Report) bool { return r == nil })
	if request.Restricted {
		e.secrets.scrubAnswer(&c.answer)
	}
	if err != nil {
		e.abandon(c.answer.Queries)
	}
	return &c.answer, err
}

// Bundle makes a request that needs nothing more from this machine: it has the scripts' included files, and the values of
// the parameters that they use. A parameter without one is left for the engine to fill in, or to miss.
func Bundle(parameters func(name string) (string, bool), scripts ...Script) (Request, error) {
	request := Request{Parameters: map[string]string{}}
	parser := scriptParser{parameters: func(name string) (string, bool) {
		value, found := parameters(name)
		if !found {
			return "1", true
		}
		request.Parameters[name] = value
		return value, true
	}}
	if parser.parseAll(scripts) != nil {
		// The first fault may be a missing parameter.
		return request, (&scriptParser{parameters: parameters}).parseAll(scripts)
	}
	portable := func(scripts []Script) (moved []Script) {
		for _, script := range scripts {
			moved = append(moved, Script{script.Name, script.Text, absolute("", script.Folder)})
		}
		return moved
	}
	request.Scripts, request.Included = portable(scripts), portable(parser.included)
	return request, nil
}
