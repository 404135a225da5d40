package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/connectors/remote"
)

// statusScreen returns the terminal for a status line, or nil. A program at the far end of a pipe
// may print on the same terminal, so then there is none.
func statusScreen() *display.Screen {
	info, err := os.Stdout.Stat()
	if err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 || !display.Capable(os.Stderr) {
		return nil
	}
	if other, err := os.Stderr.Stat(); display.IsTerminal(os.Stdout) && (err != nil || !os.SameFile(info, other)) {
		return nil
	}
	return display.NewScreen(os.Stderr)
}

// showLooking says what the compiler waits for, until ctx ends.
func showLooking(ctx context.Context, screen *display.Screen, session *weir.Session) {
	defer screen.SetFooter()
	for began := time.Now(); remote.Sleep(ctx, 3*display.Frame) == nil; {
		text := "Looking at the source… " + display.Span(time.Since(began))
		if address, part := session.Inferring(); address != "" {
			text = display.Inferring(address, part)
		}
		screen.SetFooter(display.Line{Text: text, Colour: display.Cyan})
	}
}

// showStatus keeps the status line up to date until ctx ends. A quick job never shows one.
func showStatus(ctx context.Context, screen *display.Screen, job *weir.Job) {
	defer screen.SetFooter()
	meter := display.NewMeter(weir.ProgressOf(job))
	for remote.Sleep(ctx, 3*display.Frame) == nil {
		meter.Look(weir.ProgressOf(job))
		var reasons []display.Line
		for query := 0; meter.Silent() && query < len(job.Plan().Outputs); query++ {
			reasons = append(reasons, screen.Wrap(display.SilenceOf(job, query), display.Yellow)...)
		}
		width, _ := display.Size(screen.Terminal)
		screen.SetFooter(append(reasons, meter.Lines(width)...)...)
	}
}

// explainSilence says once, for a log, why the queries of a live job have given nothing yet.
func explainSilence(ctx context.Context, job *weir.Job, say func(string)) {
	if remote.Sleep(ctx, 2*display.Silence) != nil || !weir.ProgressOf(job).Live {
		return
	}
	const mostExplained = 5
	silent := 0
	for query, output := range job.Plan().Outputs {
		if job.Node(output.Node).Rows > 0 {
			continue
		} else if silent++; silent <= mostExplained {
			say("no result yet. " + display.SilenceOf(job, query))
		}
	}
	if silent > mostExplained {
		say(fmt.Sprintf("no result yet from %d more.", silent-mostExplained))
	}
}
