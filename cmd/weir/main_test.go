package main

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	. "github.com/weir-cql/weir/connectors/testkit"
)

// TestMain puts this binary on the PATH as weir.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"weir": main}) }

func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "waitfor": waitFor}})
}

// exits runs a program, and checks its exact status: exits 2 weir run.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		status = exit.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("the status is %d, want %s", status, args[0])
	}
}

// waitFor waits until a file has something in it.
func waitFor(ts *testscript.TestScript, _ bool, args []string) {
	if !Within(Patience, func() bool {
		info, err := os.Stat(ts.MkAbs(args[0]))
		return err == nil && info.Size() > 0
	}) {
		ts.Fatalf("%s stays empty", args[0])
	}
}
