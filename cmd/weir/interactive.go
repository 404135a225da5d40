package main

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/cmd/weir/repl"
)

type replCommand struct {
	clientFlags
	State string `placeholder:"DIR" help:"The folder that keeps the catalog, the queries and the embedded broker."`
}

const (
	// replHistory is how many of the rows inserted into a stream a later query still gets.
	replHistory = 100_000
	// lastRowsWait is how long leaving waits for the queries to take the last of those.
	lastRowsWait = 2 * time.Second
)

func (c *replCommand) Run() error {
	if c.Connect != "" && c.State != "" {
		return usageError{errors.New("--state does not go with --connect; the server keeps the state")}
	} else if display.IsTerminal(os.Stdin) && c.connectFlags != (connectFlags{}) {
		return repl.Run(c.openClient, c.format())
	} else if display.IsTerminal(os.Stdin) {
		return repl.Run(c.openEngine, c.format())
	}
	scripts, err := readScripts([]string{"-"})
	if err != nil {
		return err
	}
	return c.run(scripts, weir.Options{State: stateFlags{State: c.State}.state()}, false)
}

func (c *replCommand) openEngine(ctx context.Context, notify func(string), stdout io.Writer) (repl.Backend, func() error, error) {
	engine, err := weir.Open(ctx, weir.Config{State: c.State, Parameters: c.parameter, Workers: c.Workers, MaxMemory: c.limitMemory(),
		History: replHistory, Browse: true, Notify: notify, Stdout: stdout})
	return repl.Local{Engine: engine}, func() error {
		ctx, stop := context.WithTimeout(context.Background(), lastRowsWait)
		defer stop()
		// A query that is still behind is stopped where it is.
		_ = engine.Flush(ctx)
		return engine.Close()
	}, err
}
