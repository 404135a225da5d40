package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/client"
	"github.com/weir-cql/weir/cmd/weir/repl"
	"github.com/weir-cql/weir/cmd/weir/server/wire"
)

type connectFlags struct {
	Connect string `placeholder:"URL" help:"Work on this server. WEIR_TOKEN has its token."`
	CAFile  string `name:"ca-file" placeholder:"FILE" help:"With --connect, the certificates to trust, in PEM."`
}

// clientFlags are those of the commands that work here or on a server.
type clientFlags struct {
	runFlags
	connectFlags
}

// dial returns nil without --connect.
func (f clientFlags) dial() (*client.Client, error) {
	switch {
	case f.Connect == "" && f.CAFile != "":
		return nil, usageError{errors.New("--ca-file needs --connect")}
	case f.Connect == "":
		return nil, nil
	case f.Workers != 0 || f.MaxMemory != 0:
		return nil, usageError{errors.New("with --connect, --workers and --max-memory are for weir serve to set")}
	}
	c, err := client.New(f.Connect, os.Getenv(tokenVariable), f.CAFile)
	if err != nil {
		return nil, usageError{err}
	}
	return c, nil
}

// openClient finds a wrong address or token before the first prompt.
func (f clientFlags) openClient(ctx context.Context, _ func(string), _ io.Writer) (repl.Backend, func() error, error) {
	server, err := f.dial()
	if err != nil {
		return nil, nil, err
	}
	backend := client.Backend{Client: server, Parameters: f.parameter}
	_, err = backend.Catalog(ctx)
	return backend, server.Close, err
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
