package weir

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/contract"
)

// Output is where Run sends what weir run would print. Any goroutine may call its functions, which may be nil.
type Output struct {
	Printer Printer
	Report  func(*Report) error
	Notify  func(message string)
	// Applied is called once the scripts have been accepted, before any row, with the queries that the catalog has got.
	Applied func([]QueryInfo)
}

// Run does with scripts what weir run does, and returns the number of bad rows; ExitStatus gives the status.
//
// Scripts that declare all that they read, bring their own input and have an end run apart: on an empty catalog, with a clock of their
// own and with no checkpoints. They share only the embedded broker. Any others go to the engine's catalog as with Do. Their queries
// are then printed until they end or ctx does, unless all are named and wait only for events to be sent. Named ones go on afterwards.
func (e *Engine) Run(ctx context.Context, request Request, out Output) (badRows int64, err error) {
	ctx, leave, err := e.enter(ctx)
	if err != nil {
		return 0, err
	}
	defer leave()
	p := &printing{Engine: e, Output: out}
	defer func() {
		if badRows = p.bad.Load(); errors.Is(context.Cause(ctx), ErrClosed) {
			err = ErrClosed
		} else if request.Restricted {
			err = e.secrets.scrubError(err)
		}
	}()
	statements, err := e.parse(request)
	if err != nil {
		return 0, err
	}
	if request.Keep && (request.Ensure || !slices.ContainsFunc(statements, Statement.advances)) {
		return 0, p.runInCatalog(ctx, request)
	}
	s := p.sessionApart()
	compiled, err := p.compileApart(ctx, s, statements)
	if err != nil && request.Restricted && slices.ContainsFunc(statements, Statement.advances) && !e.explains(err) {
		// The catalog would refuse the first AT, which hides the real fault.
		return 0, err
	} else if err != nil || !p.standsAlone(s, compiled, statements) {
		return 0, p.runInCatalog(ctx, request)
	}
	if err := e.countApart(len(compiled.Queries)); err != nil {
		return 0, err
	}
	defer func() { _ = e.countApart(-len(compiled.Queries)) }() // fewer are never too many
	p.release()
	execution, err := s.Prepare(Printer{Destination: out.Printer.Destination, Trace: out.Printer.Trace, BadRow: p.badRow}, compiled.Queries...)
	if err != nil {
		return 0, err
	}
	if request.Keep {
		p.tell("this script moves time, so it runs apart on a clock of its own, and nothing of it is kept")
	}
	p.applied(nil)
	return 0, compiled.Run(ctx, execution, p.report)
}

func (p *printing) applied(queries []QueryInfo) {
	if p.Applied != nil {
		p.Applied(queries)
	}
}

// countApart adds to the queries that run apart.
func (e *Engine) countApart(more int) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if most := e.config.MaxQueries; most > 0 && more > 0 && len(e.queries)+e.apart+more > most {
		return tooManyQueries(most)
	}
	e.apart += more
	return nil
}

// printing is one call of Run.
type printing struct {
	*Engine
	Output
	bad atomic.Int64

	mutex sync.Mutex
	// held has the notices of compiling, until it is known to count.
	held     []string
	released bool
}

func (p *printing) tell(message string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !p.released {
		p.held = append(p.held, message)
	} else if p.Notify != nil {
		p.Notify(p.secrets.scrub(message))
	}
}

func (p *printing) release() {
	p.mutex.Lock()
	held := p.held
	p.held, p.released = nil, true
	p.mutex.Unlock()
	for _, message := range held {
		p.tell(message)
	}
}

func (p *printing) report(report *Report) error {
	if p.secrets.scrubReport(report); p.Report == nil {
		return nil
	}
	return p.Report(report)
}

func (p *printing) badRow(bad BadRow) {
	if p.bad.Add(1); p.Printer.BadRow != nil {
		p.Printer.BadRow(p.secrets.scrubRow(bad))
	}
}

func (p *printing) sessionApart() *Session {
	own := p.session.options
	s := NewSession(Options{Workers: own.Workers, MaxMemory: own.MaxMemory, Stdin: own.Stdin, Stdout: own.Stdout, Notify: p.tell})
	s.connectors.local, s.connectors.host = p.session.connectors.local, p.Engine
	return s
}

// explains reports whether an error points at something that the catalog has.
func (e *Engine) explains(err error) bool {
	d, placed := errors.AsType[*lang.Diagnostic](err)
	return placed && slices.ContainsFunc(e.Catalog(), func(entry Entry) bool { return namesIn(d.Span.Source())[strings.ToLower(entry.Name)] })
}

func (p *printing) compileApart(ctx context.Context, s *Session, statements []Statement) (*Compiled, error) {
	// Open has found them right.
	_ = s.register(p.config.Functions)
	s.noteClock(statements)
	return s.compile(ctx, statements)
}

// standsAlone reports whether some statements are complete in themselves, and have an end.
func (p *printing) standsAlone(s *Session, compiled *Compiled, statements []Statement) bool {
	outputs := s.outputsOf(compiled.Queries)
	if len(outputs) == 0 && len(compiled.explained) == len(compiled.Reports) {
		// A query is explained where it would run.
		outputs = compiled.explained
	}
	if len(outputs) == 0 || len(compiled.before)+len(compiled.after) > 0 {
		return false
	}
	waits, inserts := false, slices.ContainsFunc(statements, Statement.advances)
	for _, source := range sourcesRead(outputs) {
		published := slices.ContainsFunc(outputs, func(o *plan.Output) bool {
			return o.Destination != nil && o.Destination.Address == source.Endpoint.Address
		})
		limited := !slices.ContainsFunc(outputs, func(o *plan.Output) bool { return !o.Limited() && slices.Contains(o.Sources(), source) })
		if liveAddress(source) && !limited && (!published || !isEmbedded(source.Endpoint.Address)) {
			return false
		} else if source.Kind == plan.FeedSource && !source.Table {
			waits, inserts = true, inserts || s.feeds[source] != nil
		}
	}
	return inserts || !waits
}

func (p *printing) runInCatalog(ctx context.Context, request Request) error {
	p.held = nil
	p.release()
	request.Attach, request.Trace = &Following{}, p.Printer.Trace
	answer, err := p.Do(ctx, request)
	if answer == nil {
		return err
	}
	defer p.abandon(answer.Queries)
	for _, notice := range answer.Notices {
		p.tell(notice)
	}
	for _, report := range answer.Reports {
		err = errors.Join(err, p.report(report))
	}
	if err != nil {
		return err
	}
	p.applied(answer.Queries)
	var printed []QueryInfo
	for _, info := range answer.Queries {
		if request.Keep && !info.Bare {
			p.abandon([]QueryInfo{info})
		} else {
			printed = append(printed, info)
		}
	}
	if !slices.ContainsFunc(printed, p.hasOwnInput) {
		return nil
	}
	return p.print(ctx, printed)
}

// hasOwnInput reports whether weir run would wait for a query, or its caller is its only reader.
func (p *printing) hasOwnInput(info QueryInfo) bool {
	q, err := p.find(info.Name)
	return err == nil && (q.bare || slices.ContainsFunc(q.sources, func(s *plan.Source) bool { return s.Kind == plan.AddressSource && !s.Table }))
}

// print passes on the rows of some queries until all have ended, or ctx has.
func (p *printing) print(stopped context.Context, queries []QueryInfo) (err error) {
	var shapes []contract.Shape
	bare := 0
	for i := range queries {
		info := &queries[i]
		if info.Bare {
			// A script numbers its own, whatever others the engine has had.
			bare++
			info.Shape.Query = "q" + strconv.Itoa(bare)
		}
		if info.Destination == "" {
			shapes = append(shapes, info.Shape)
		}
	}
	var sink contract.Sink
	if shapes != nil {
		if sink, err = p.Printer.Open(stopped, shapes, p.tell); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, sink.Close(context.WithoutCancel(stopped))) }()
	}
	ctx, stop := context.WithCancelCause(stopped)
	defer stop(nil)
	var following sync.WaitGroup
	var writing sync.Mutex
	for _, info := range queries {
		f, shape := p.claim(info.Ticket), slices.IndexFunc(shapes, func(s contract.Shape) bool { return s.Query == info.Shape.Query })
		following.Go(func() {
			told := int64(0)
			err := f.Each(ctx, func(c *Chunk) error {
				if c.BadRow != nil {
					told++
					bad := *c.BadRow
					if bad.Query == info.Name && info.Bare {
						bad.Query = info.Shape.Query
					}
					p.badRow(bad)
				}
				if c.Rows.Len() == 0 {
					return nil
				}
				delivery := sink.Encode([]contract.Part{{Shape: shape, Batch: c.Rows}})
				writing.Lock()
				defer writing.Unlock()
				return delivery(ctx)
			})
			if p.bad.Add(f.hub.badRows.Load() - told); err != nil {
				stop(err)
			}
		})
	}
	if following.Wait(); stopped.Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}
