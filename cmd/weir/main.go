// Command weir runs continuous queries.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/weir-cql/weir"
)

func main() {
	flags := flag.NewFlagSet("run", flag.ExitOnError)
	format := flags.String("format", "jsonl", "")
	_ = flags.Parse(os.Args[2:])
	script, err := weir.ReadScript(flags.Arg(0))
	printer, _ := weir.NewPrinter(*format, os.Stdout)
	var bad int64
	if err == nil {
		bad, err = weir.Run(context.Background(), weir.Options{Parameters: os.LookupEnv,
			BadRow: func(b weir.BadRow) { fmt.Fprintln(os.Stderr, b) }}, printer, script)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	if bad > 0 {
		os.Exit(3)
	}
}
