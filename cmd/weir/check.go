package main

import (
	"context"
	"io"

	"github.com/weir-cql/weir"
)

type checkCommand struct {
	Scripts []string `arg:"" name:"script" help:"Scripts, each compiled on its own. - is standard input."`
	parameterFlags
}

func (c *checkCommand) Run() error { return forEachScript(c.Scripts, c.check) }

func (c *checkCommand) check(script weir.Script) error {
	session := weir.NewSession(weir.Options{Mode: weir.Offline, Parameters: c.parameter})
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

// forEachScript reports the error of every script, and ends with the highest status.
func forEachScript(paths []string, do func(weir.Script) error) error {
	worst := weir.StatusDone
	for _, path := range paths {
		script, err := readScript(path)
		if err == nil {
			err = do(script)
		}
		worst = max(worst, report(err))
	}
	return exitStatus(worst)
}
