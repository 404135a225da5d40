package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
)

// mostWorkers is above the cores of any machine, and keeps a slip of the finger from taking all memory.
const mostWorkers = 1024

type formatFlags struct {
	Format *string `enum:"table,jsonl,csv,trace" placeholder:"FORMAT" help:"table, jsonl, csv or trace. The default is table on a terminal, and jsonl elsewhere."`
}

type runFlags struct {
	parameterFlags
	formatFlags
	Workers int `placeholder:"N" help:"How many cores to use. The default is all."`
	memoryFlags
}

func (f runFlags) Validate() error {
	if f.Workers < 0 || f.Workers > mostWorkers {
		return fmt.Errorf("--workers takes a number from 1 to %d", mostWorkers)
	}
	return f.parameterFlags.Validate()
}

func (f formatFlags) format() string {
	switch {
	case f.Format != nil:
		return *f.Format
	case display.IsTerminal(os.Stdout):
		return "table"
	}
	return "jsonl"
}

type checkpointFlags struct {
	CheckpointEvery *time.Duration `placeholder:"DURATION" help:"The time between checkpoints. The default is 1s, and less where instances share the work."`
}

// checkpointEvery returns 0 for the default.
func (f checkpointFlags) checkpointEvery() (time.Duration, error) {
	if f.CheckpointEvery == nil {
		return 0, nil
	} else if *f.CheckpointEvery <= 0 {
		return 0, usageError{errors.New("--checkpoint-every takes a time above 0, such as 1s")}
	}
	return *f.CheckpointEvery, nil
}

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

func readScripts(paths []string) ([]weir.Script, error) {
	var scripts []weir.Script
	for _, path := range paths {
		script, err := readScript(path)
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, script)
	}
	return scripts, nil
}

func readScript(path string) (weir.Script, error) {
	if path == "-" {
		text, err := io.ReadAll(os.Stdin)
		return weir.Script{Name: "stdin", Text: string(text)}, err
	}
	if isData(path) {
		return weir.Script{}, usageError{fmt.Errorf("%s is data, and not a script\n%s", path, queryHint(path))}
	}
	script, err := weir.ReadScript(path)
	if err != nil {
		return script, usageError{err}
	}
	return script, nil
}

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
