// Command weir runs continuous queries. Without arguments it starts the REPL.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
)

type commands struct {
	Repl    replCommand    `cmd:"" default:"withargs" help:"Start the REPL, or run piped input as a script (the default)."`
	Run     runCommand     `cmd:"" help:"Run scripts until their input ends, or a signal comes."`
	Serve   serveCommand   `cmd:"" help:"Run queries in a server, with a console in the browser."`
	Test    testCommand    `cmd:"" help:"Run each x.cql that has an x.golden, and compare its trace."`
	Check   checkCommand   `cmd:"" help:"Compile scripts without connecting to anything."`
	Fmt     fmtCommand     `cmd:"" help:"Print scripts in canonical form."`
	Cluster clusterCommand `cmd:"" help:"Show or remove what a script's application has on Kafka."`
	Version versionCommand `cmd:"" help:"Print the version."`

	ShowVersion kong.VersionFlag `name:"version" hidden:""`
}

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	parser := kong.Must(&commands{}, kong.Name("weir"), kong.Vars{"version": version()},
		kong.Description("Continuous queries over files, Kafka and JMS."), kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	// A shell that asks for completions sets COMP_LINE, and then this exits.
	kongplete.Complete(parser)
	if len(args) > 0 && args[0] == "help" {
		args = append(args[1:], "--help")
	}
	command, err := parser.Parse(args)
	if err != nil {
		return report(usageError{fmt.Errorf("%w\n%s", err, usageHint(args))})
	}
	return report(command.Run())
}

func usageHint(args []string) string {
	if len(args) > 0 && strings.HasSuffix(args[0], ".cql") {
		return "hint: to run a script, write weir run " + args[0]
	} else if len(args) > 0 && isData(args[0]) {
		return queryHint(args[0])
	}
	return "hint: weir --help lists the commands, and weir COMMAND --help their flags"
}

// usageError is a fault in the command line.
type usageError struct{ error }

// exitStatus ends a command that has said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// report prints an error, and returns the exit status for it.
func report(err error) int {
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	fmt.Fprintln(os.Stderr, display.ErrorText(err, "weir: "))
	if _, ok := errors.AsType[usageError](err); ok {
		return weir.StatusRefused
	}
	return weir.ExitStatus(err, 0)
}

// untilSignal ends at the first interrupt or termination, and leaves a second to end the process at once.
func untilSignal() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Println(version())
	return err
}

// release is set by the linker in a release's build.
var release string

func version() string {
	number := release
	if info, ok := debug.ReadBuildInfo(); ok && number == "" {
		number = info.Main.Version
	}
	return fmt.Sprintf("weir %s %s %s/%s", number, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
