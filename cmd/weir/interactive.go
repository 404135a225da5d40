package main

import (
	"os"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/cmd/weir/repl"
)

type replCommand struct{ runFlags }

func (c *replCommand) Run() error {
	if display.IsTerminal(os.Stdin) {
		return repl.Run(weir.Options{Parameters: c.parameter, Workers: c.Workers, MaxMemory: c.limitMemory(), Browse: true}, c.format())
	}
	scripts, err := readScripts([]string{"-"})
	if err != nil {
		return err
	}
	return c.run(scripts, weir.Options{})
}
