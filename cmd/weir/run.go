package main

import (
	"errors"
	"os"
	"runtime/pprof"

	"github.com/alecthomas/kong"

	"github.com/weir-cql/weir"
)

type runCommand struct {
	Scripts []string `arg:"" optional:"" name:"script" help:"Scripts, which run as one. - is standard input."`
	Execute texts    `short:"e" placeholder:"TEXT" help:"Statements to run, after any scripts."`
	clientFlags
	Keep bool `help:"With --connect, leave all of the script in the server's catalog, and print only its bare queries."`
	stateFlags
	checkpointFlags
	Group      string `placeholder:"NAME" help:"Read only this selector group. Further instances with the same group are its standbys."`
	Cpuprofile string `hidden:""`
}

// texts are a flag's values, which may start with -- as a comment does.
type texts []string

func (t *texts) Decode(ctx *kong.DecodeContext) error {
	token := ctx.Scan.Pop()
	if token.IsEOL() {
		return errors.New("expected statements")
	}
	*t = append(*t, token.String())
	return nil
}

func (c *runCommand) Run() (err error) {
	scripts, err := readScripts(c.Scripts)
	if err != nil {
		return err
	}
	for _, text := range c.Execute {
		scripts = append(scripts, weir.Script{Name: "-e", Text: text})
	}
	if len(scripts) == 0 {
		return usageError{errors.New("nothing to run: name a script, or give statements with -e 'SELECT ...'")}
	}
	if c.Cpuprofile != "" {
		profile, err := os.Create(c.Cpuprofile)
		if err != nil {
			return err
		}
		defer func() { _ = profile.Close() }()
		if err := pprof.StartCPUProfile(profile); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	options := weir.Options{State: c.state(), Reset: c.Reset, Group: c.Group}
	if options.CheckpointEvery, err = c.checkpointEvery(); err != nil {
		return err
	} else if c.Connect != "" && (c.State != "" || c.Reset != nil || c.Group != "" || c.CheckpointEvery != nil) {
		return usageError{errors.New("--state, --reset, --group and --checkpoint-every do not go with --connect; the server keeps the state")}
	} else if c.Keep && c.Connect == "" {
		return usageError{errors.New("--keep needs --connect")}
	}
	return c.run(scripts, options, c.Keep)
}
