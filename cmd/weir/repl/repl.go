// Package repl is weir's interactive prompt.
package repl

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
)

// REPL is one session at a terminal. All of it runs on one goroutine, apart from its tasks.
type REPL struct {
	ctx      context.Context
	quit     context.CancelFunc
	backend  Backend
	terminal *terminal
	keyboard *keyboard
	editor   *editor
	history  history

	format string
	timing bool
	// tasks are the queries that run or that can still be asked about, oldest first.
	tasks []*task
	// lastText is what was last typed and run, with its line breaks.
	lastText string
	// known has the columns of the addresses that have been read, by their quoted text.
	known  map[string][]weir.Column
	logins logins
	// warned says that the last input was a request to leave, which running queries put off.
	warned bool
}

// Connect returns a session's backend, and what ends its use. Notices go to notify, and what is written to '-' to stdout.
type Connect func(ctx context.Context, notify func(string), stdout io.Writer) (backend Backend, leave func() error, err error)

// Run reads statements from the terminal on standard input, until the user leaves.
func Run(connect Connect, format string) (err error) {
	r := &REPL{terminal: newTerminal(), format: format, history: history{path: historyPath()},
		known: map[string][]weir.Column{}, logins: logins{}}
	r.ctx, r.quit = signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer r.quit()
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	r.keyboard = newKeyboard(r.terminal.input, interrupts)

	backend, leave, err := connect(r.ctx, r.terminal.warn, r.terminal.results)
	if err != nil {
		return err
	}
	r.backend = backend
	defer func() { err = errors.Join(err, leave()) }()
	if r.editor, err = newEditor(r.ctx, r.terminal, r.keyboard); err != nil {
		return err
	}
	r.editor.complete = r.complete
	if err := r.terminal.enterRaw(); err != nil {
		return err
	}
	defer func() {
		// A second signal now ends the process at once. The terminal may have gone, and then needs no restoring.
		_ = r.terminal.leaveRaw()
		signal.Stop(interrupts)
		r.quit()
		for _, t := range r.tasks {
			<-t.done
		}
	}()
	r.terminal.note(`Statements end with a semicolon. \help explains more, and Ctrl-D leaves.` + "\nTry: SELECT * FROM 'demo://payments';")
	r.keepHistory(r.history.load())
	return r.loop()
}

func (r *REPL) loop() error {
	for {
		// An address that could not be read, or not in time, is tried once more on each line.
		maps.DeleteFunc(r.known, func(_ string, columns []weir.Column) bool { return columns == nil })
		line, err := r.editor.readLine()
		warned := r.warned
		switch r.warned = false; {
		case r.ctx.Err() != nil:
		case errors.Is(err, errInterrupted):
			r.editor.take()
		case errors.Is(err, io.EOF) && r.keyboard.ended:
			return nil
		case errors.Is(err, io.EOF):
			r.leave(warned)
		case err != nil:
			return err
		case slices.Contains([]string{`\q`, `\quit`, "exit", "quit"}, bareWord(line)) && (!r.editor.last().unfinished() || line[0] == '\\'):
			r.runPending()
			r.leave(warned)
		default:
			r.takeLine(line)
		}
		if r.ctx.Err() != nil {
			return nil
		}
	}
}

func bareWord(line string) string { return strings.ToLower(strings.Trim(line, " \t;")) }

// leave asks twice if that would stop a query that writes somewhere.
func (r *REPL) leave(warned bool) {
	_, local := r.backend.(Local)
	sending := slices.IndexFunc(r.tasks, func(t *task) bool { return t.running() && t.sends() })
	if sending < 0 || warned || !local {
		r.quit()
		return
	}
	r.terminal.warn(r.tasks[sending].query.Name + " is still writing. Leave again to stop it.")
	r.warned = true
}

// takeLine runs what a line completes. A paste waits for its end, so that it is one script.
func (r *REPL) takeLine(line string) {
	last := r.editor.last()
	if bareWord(line) == "help" && !last.unfinished() {
		line = `\help`
	}
	if line := strings.TrimSpace(line); strings.HasPrefix(line, `\`) && last.opening == "" {
		r.runPending()
		r.keepHistory(r.history.add(line))
		r.report(r.command(line))
		return
	}
	if r.editor.add(line); !r.keyboard.pasting() {
		r.runPending()
	}
}

// runPending runs the lines so far, if they end a statement.
func (r *REPL) runPending() {
	if !r.editor.last().unfinished() {
		r.runTyped(r.editor.take())
	}
}

func (r *REPL) runTyped(text string) {
	if statements := oneLiners(text); len(statements) > 0 {
		r.lastText = text
		r.keepHistory(r.history.add(statements...))
		r.report(r.runScript(typed(text), viewing{}))
	}
}

func typed(text string) weir.Script { return weir.Script{Name: "input", Text: text} }

func (r *REPL) report(err error) {
	if errors.Is(err, errInterrupted) {
		r.terminal.note("Stopped.")
	} else if err != nil {
		r.terminal.fail(err)
	}
}

// keepHistory hands the history to the editor. After an error of its file, it is kept in memory only.
func (r *REPL) keepHistory(err error) {
	if err != nil {
		r.terminal.warn("history is not saved: " + err.Error())
		r.history.path = ""
	}
	r.editor.recall(r.history.entries)
}

func (r *REPL) printReport(report *weir.Report) error {
	format := r.format
	if format == "trace" || len(report.Columns) == 0 {
		format = "table"
	}
	return display.WriteReport(r.terminal.results, format, report)
}
