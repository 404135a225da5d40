package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/client"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/cmd/weir/server/wire"
)

// errReaderLeft ends a run whose output is no longer wanted, as after `| head`.
var errReaderLeft = errors.New("the output was closed")

// standardOutput tells its own broken pipe from that of a broker's connection.
type standardOutput struct{}

func (standardOutput) Write(p []byte) (int, error) {
	n, err := os.Stdout.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		err = errReaderLeft
	}
	return n, err
}

func (f clientFlags) run(scripts []weir.Script, options weir.Options, keep bool) error {
	server, err := f.dial()
	if err != nil {
		return err
	}
	ctx, stop := untilSignal()
	defer stop()
	// Without this a closed pipe ends the process before other destinations have their rows.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	r := &runner{format: f.format(), keep: keep, results: standardOutput{}, messages: os.Stderr, screen: statusScreen()}
	if r.screen != nil {
		if r.messages = r.screen; display.IsTerminal(os.Stdout) {
			r.results = r.screen
		}
	}
	r.badRows = &display.BadRows{Say: r.say}
	options.Parameters, options.Workers, options.MaxMemory = f.parameter, f.Workers, f.limitMemory()
	options.Stdout, options.Notify, options.BadRow = r.results, r.say, r.badRows.Add
	if server != nil {
		err = r.submit(ctx, server, options, scripts)
	} else {
		err = r.run(ctx, options, scripts)
	}
	if total := r.badRows.Summary(); total != "" {
		r.say(total)
	}
	if err != nil && !errors.Is(err, errReaderLeft) {
		return err
	}
	return exitStatus(weir.ExitStatus(nil, r.badRows.Count()))
}

// runner runs scripts to their end.
type runner struct {
	format            string
	keep              bool
	results, messages io.Writer
	badRows           *display.BadRows
	// screen is nil where there is no status line.
	screen *display.Screen
}

func (r *runner) say(message string) {
	// There is nowhere to report that standard error has failed.
	_, _ = fmt.Fprintln(r.messages, "weir: "+display.Message(message))
}

func (r *runner) run(ctx context.Context, options weir.Options, scripts []weir.Script) (err error) {
	session := weir.NewSession(options)
	defer func() { err = errors.Join(err, session.Close()) }()
	compiled, err := r.compile(ctx, session, scripts)
	if ctx.Err() != nil {
		r.say("stopped before anything ran")
		return nil
	} else if err != nil {
		return err
	} else if compiled.Idle() {
		r.say("there is no query to run; add a SELECT, a CREATE QUERY or an INSERT INTO 'address'")
	}
	printer, err := weir.NewPrinter(r.format, r.results)
	if err != nil {
		return err
	}
	execution, err := session.Prepare(printer, compiled.Queries...)
	if err != nil {
		return err
	}
	if err := r.execute(ctx, compiled, execution); err != nil {
		return err
	}
	if ctx.Err() != nil && r.screen != nil {
		// The terminal has echoed ^C.
		r.screen.EraseLine()
	}
	if ctx.Err() != nil && (options.State != nil || execution.Job == nil) {
		r.say("stopped; the next run goes on from the checkpoint")
	} else if ctx.Err() != nil && !execution.Endless() {
		r.say("stopped before the end of the input, so the result is not complete")
	}
	return nil
}

// beside runs a watcher until the function that it returns is called.
func beside(ctx context.Context, watch func(context.Context)) (stop func()) {
	watching, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { watch(watching) })
	return func() {
		cancel()
		watcher.Wait()
	}
}

func (r *runner) compile(ctx context.Context, session *weir.Session, scripts []weir.Script) (*weir.Compiled, error) {
	if r.screen != nil {
		defer beside(ctx, func(ctx context.Context) { showLooking(ctx, r.screen, session) })()
	}
	return session.Compile(ctx, scripts...)
}

func (r *runner) execute(ctx context.Context, compiled *weir.Compiled, execution *weir.Execution) error {
	defer beside(ctx, func(ctx context.Context) {
		if job := execution.Job; job != nil && r.screen != nil {
			showStatus(ctx, r.screen, job)
		} else if job != nil {
			explainSilence(ctx, job, r.say)
		}
	})()
	return compiled.Run(ctx, execution, r.printReport)
}

// printReport keeps reports out of a trace, which holds only rows that have a time.
func (r *runner) printReport(report *weir.Report) error {
	if r.format == "trace" {
		return display.WriteReport(r.messages, "table", report)
	}
	return display.WriteReport(r.results, r.format, report)
}

// submit is run on a server.
func (r *runner) submit(ctx context.Context, server *client.Client, options weir.Options, scripts []weir.Script) error {
	request, err := weir.Bundle(options.Parameters, scripts...)
	if err != nil {
		return err
	}
	printer, err := weir.NewPrinter(r.format, r.results)
	if err != nil {
		return err
	}
	request.Keep, printer.BadRow = r.keep, r.badRows.Add
	badRows, err := server.Run(ctx, request, weir.Output{Printer: printer, Report: r.printReport, Notify: r.say})
	r.badRows.CountUpTo(badRows)
	if ctx.Err() != nil {
		r.say("stopped; any named queries that the server has taken go on there")
		return nil
	}
	return wordedHere(err, options, scripts)
}

// wordedHere gives a fault that this machine finds too as a local run would. A server's hint for a missing
// parameter is for any client, and cannot know that this one sends the values of its own environment.
func wordedHere(err error, options weir.Options, scripts []weir.Script) error {
	if problem, ok := errors.AsType[*wire.Problem](err); ok && problem.Placed() {
		if _, local := weir.NewSession(options).Parse(scripts...); local != nil && wire.ProblemOf(local).Message == problem.Message {
			return local
		}
	}
	return err
}
