package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/cmd/weir/golden"
)

type testCommand struct {
	Paths   []string       `arg:"" optional:"" name:"path" default:"." help:"Scripts, or folders to search. The default is the working directory."`
	Update  bool           `help:"Write each trace to its golden file. A script named here needs none yet."`
	Only    *regexp.Regexp `name:"run" placeholder:"REGEXP" help:"Run only the scripts whose path matches."`
	Junit   string         `placeholder:"FILE" help:"Also write the results as JUnit XML."`
	Verbose bool           `short:"v" help:"List the tests that pass too."`
	parameterFlags
}

func (c *testCommand) Run() error {
	scripts, err := golden.Find(c.Paths, c.Update)
	if err != nil {
		return usageError{err}
	}
	if len(scripts) == 0 {
		return usageError{errors.New("no tests found: a test is x.cql beside x.golden, which weir test --update x.cql writes")}
	}
	if scripts = slices.DeleteFunc(scripts, func(path string) bool { return c.Only != nil && !c.Only.MatchString(path) }); len(scripts) == 0 {
		return usageError{fmt.Errorf("no test's path matches %s", c.Only)}
	}
	ctx, stop := untilSignal()
	defer stop()
	var results []golden.Result
	counts := map[golden.Verdict]int{}
	for result := range (golden.Runner{Update: c.Update, Parameters: c.parameter}).RunAll(ctx, scripts) {
		results = append(results, result)
		if counts[result.Verdict]++; result.Verdict != golden.Passed || c.Verbose {
			fmt.Print(result.Text(display.StyleOf(os.Stdout)))
		}
	}
	summary := fmt.Sprintf("%d passed, %d failed", counts[golden.Passed], counts[golden.Failed])
	if c.Update {
		summary += fmt.Sprintf(", %d updated", counts[golden.Updated])
	}
	fmt.Println(summary)
	if c.Junit != "" {
		if err := golden.WriteJUnit(c.Junit, results); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return fmt.Errorf("stopped after %d of %d tests", len(results), len(scripts))
	}
	if counts[golden.Failed] > 0 {
		return exitStatus(weir.StatusFault)
	}
	return nil
}
