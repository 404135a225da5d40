package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
)

type checkCommand struct {
	Scripts []string `arg:"" name:"script" help:"Scripts, each compiled on its own, or with --state as one. - is standard input."`
	parameterFlags
	stateFlags
}

func (c *checkCommand) Run() error {
	state := c.state()
	switch {
	case state == nil && len(c.Reset) > 0:
		return usageError{errors.New("--reset needs --state")}
	case state == nil:
		return forEachScript(c.Scripts, c.check)
	}
	scripts, err := readScripts(c.Scripts)
	if err != nil {
		return err
	}
	session := weir.NewSession(weir.Options{Mode: weir.Rehearsal, Parameters: c.parameter, State: state, Reset: c.Reset})
	compiled, err := session.Compile(context.Background(), scripts...)
	if err != nil {
		return err
	}
	fates, err := session.CheckState(compiled.Queries...)
	if fates != nil {
		err = errors.Join(display.WriteReport(os.Stdout, "table", fates), err)
	}
	return err
}

func (c *checkCommand) check(script weir.Script) error {
	session := weir.NewSession(weir.Options{Mode: weir.Offline, Parameters: c.parameter, Notify: note})
	compiled, err := session.Compile(context.Background(), script)
	if err != nil {
		return err
	}
	printer, err := weir.NewPrinter("trace", io.Discard)
	if err == nil {
		_, err = session.NewJob(printer, compiled.Queries...)
	}
	return err
}

func note(message string) { fmt.Fprintln(os.Stderr, "weir: "+display.Message(message)) }
