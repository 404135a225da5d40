package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
)

type clusterCommand struct {
	Show   clusterShowCommand   `cmd:"" default:"withargs" help:"List the instances of a script's application (the default)."`
	Remove clusterRemoveCommand `cmd:"" help:"Delete the internal topics, checkpoints and offsets of a script's application."`
}

type applicationFlags struct {
	Scripts []string `arg:"" name:"script" help:"The application's scripts. None of their queries is run."`
	parameterFlags
}

// with compiles the scripts, and hands their session to a function.
func (f applicationFlags) with(use func(context.Context, *weir.Session) error) error {
	scripts, err := readScripts(f.Scripts)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal()
	defer stop()
	// Any group will do: a script without a durable name has an application only when it is run by groups.
	session := weir.NewSession(weir.Options{Parameters: f.parameter, Notify: note, Group: "any"})
	if _, err = session.Compile(ctx, scripts...); err == nil {
		err = use(ctx, session)
	}
	return errors.Join(err, session.Close())
}

type clusterShowCommand struct {
	applicationFlags
	formatFlags
}

func (c *clusterShowCommand) Run() error {
	return c.with(func(ctx context.Context, session *weir.Session) error {
		report, err := session.ShowCluster(ctx)
		if err != nil {
			return err
		}
		return display.WriteReport(os.Stdout, strings.Replace(c.format(), "trace", "table", 1), report)
	})
}

type clusterRemoveCommand struct{ applicationFlags }

func (c *clusterRemoveCommand) Run() error {
	return c.with(func(ctx context.Context, session *weir.Session) error {
		names, err := session.RemoveCluster(ctx)
		for _, name := range names {
			note("removed all that the application " + name + " had on Kafka")
		}
		return err
	})
}
