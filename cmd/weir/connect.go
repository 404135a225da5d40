package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/weir-cql/weir/cmd/weir/client"
	"github.com/weir-cql/weir/cmd/weir/repl"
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
