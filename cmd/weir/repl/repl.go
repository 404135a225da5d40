// Package repl is weir's interactive prompt.
package repl

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/lang"
)

// REPL is one session at a terminal. All of it runs on one goroutine, apart from its tasks.
type REPL struct {
	ctx      context.Context
	quit     context.CancelFunc
	options  weir.Options
	session  *weir.Session
	terminal *terminal
	keyboard *keyboard
	editor   *editor
	history  history

	format string
	timing bool
	// tasks are the queries that run or that can still be asked about, oldest first.
	tasks []*task
	// senders counts the INSERTs into addresses, to name them.
	senders     int
	definitions weir.Definitions
	// lastText is what was last typed and run, with its line breaks.
	lastText string
	// known has the columns of the addresses that have been read, by their quoted text.
	known map[string][]lang.Column
	// warned says that the last input was a request to leave, which running queries put off.
	warned bool
}

// Run reads statements from the terminal on standard input, until the user leaves.
func Run(options weir.Options, format string) (err error) {
	r := &REPL{terminal: newTerminal(), format: format, history: history{path: historyPath()}, known: map[string][]lang.Column{}}
	r.ctx, r.quit = signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer r.quit()
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	r.keyboard = newKeyboard(r.terminal.input, interrupts)

	// The keys belong to the REPL, so the address '-' has no rows.
	if options.Stdin, err = os.Open(os.DevNull); err != nil {
		return err
	}
	options.Mode, options.Stdout, options.Notify = weir.Interactive, r.terminal.results, r.terminal.warn
	r.options, r.session = options, weir.NewSession(options)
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
		err = errors.Join(err, options.Stdin.Close(), r.stopAll())
	}()
	r.terminal.note(`Statements end with a semicolon. \help explains more, and Ctrl-D leaves.` + "\nTry: SELECT * FROM 'demo://payments';")
	r.keepHistory(r.history.load())
	return r.loop()
}

func (r *REPL) loop() error {
	for {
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
	sending := slices.IndexFunc(r.tasks, func(t *task) bool { return t.running() && t.query.Destination != nil })
	if sending < 0 || warned {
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

// stopAll waits until what the queries have sent is safe.
func (r *REPL) stopAll() (err error) {
	for _, t := range slices.DeleteFunc(r.tasks, func(t *task) bool { return !t.running() }) {
		t.stop()
		<-t.done
		err = errors.Join(err, t.err)
	}
	return err
}

func (r *REPL) printReport(report *weir.Report) error {
	format := r.format
	if format == "trace" || len(report.Columns) == 0 {
		format = "table"
	}
	return display.WriteReport(r.terminal.results, format, report)
}
