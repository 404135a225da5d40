package repl

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/lang"
)

// command is a line that starts with a backslash.
type command struct {
	name, argument, help string
	run                  func(r *REPL, argument string) error
	// choices completes the argument.
	choices func(r *REPL, typed string) []string
}

var formats = []string{"table", "jsonl", "csv", "trace"}

func commands() []command {
	return []command{
		{`\help`, "[TOPIC]", "this, or examples of a topic or a function", (*REPL).help, (*REPL).helpChoices},
		{`\watch`, "[NAME]", "show a query that runs in the background", (*REPL).watchCommand, (*REPL).queryNames},
		{`\chart`, "[QUERY]", "draw a query's numbers live", (*REPL).chartCommand, (*REPL).queryNames},
		{`\i`, "FILE", "run a script", (*REPL).include, (*REPL).files},
		{`\e`, "[FILE]", "edit the last statement, or a script, and run it", (*REPL).edit, (*REPL).files},
		{`\save`, "FILE", "write the definitions as a script", (*REPL).save, (*REPL).files},
		{`\record`, "FILE [QUERY]", "capture a query's input and output as a test", (*REPL).record, (*REPL).files},
		{`\format`, "[FORMAT]", "print as table, jsonl, csv or trace", (*REPL).setFormat, func(*REPL, string) []string { return formats }},
		{`\timing`, "[on|off]", "say how long each statement takes", (*REPL).setTiming, func(*REPL, string) []string { return []string{"on", "off"} }},
		{`\quit`, "", "leave; so does Ctrl-D", func(r *REPL, _ string) error { r.leave(false); return nil }, nil},
	}
}

// commandNamed also takes the start of only one command's name.
func commandNamed(name string) *command {
	if name == `\?` {
		name = `\help`
	}
	if fitting := slices.DeleteFunc(commands(), func(c command) bool { return !strings.HasPrefix(c.name, name) }); len(fitting) == 1 {
		return &fitting[0]
	}
	return nil
}

func (r *REPL) command(line string) error {
	name, argument := firstWord(strings.TrimRight(line, "; \t"))
	c := commandNamed(strings.ToLower(name))
	if c == nil {
		return fmt.Errorf(`there is no command %s; \help lists them`, name)
	}
	if argument == "" && strings.HasPrefix(c.argument, "FILE") {
		return fmt.Errorf("usage: %s %s", c.name, c.argument)
	}
	return c.run(r, argument)
}

// firstWord splits off a word, which may be in quotes.
func firstWord(text string) (word, rest string) {
	end := strings.IndexAny(text+" ", " \t")
	if tokens := lang.Tokens(text); len(tokens) > 0 && tokens[0].Kind == lang.StringToken {
		end = tokens[0].End
	}
	return text[:end], strings.TrimSpace(text[end:])
}

// pathOf reads a file's name as a shell would: without its quotes, and with ~ for the home folder.
func pathOf(argument string) string {
	path := strings.Trim(argument, `'"`)
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[1:])
	}
	return path
}

func (r *REPL) include(argument string) error {
	script, err := weir.ReadScript(pathOf(argument))
	if err != nil {
		return err
	}
	return r.runScript(script, viewing{})
}

func (r *REPL) setFormat(name string) error {
	if name = cmp.Or(strings.ToLower(name), r.format); !slices.Contains(formats, name) {
		return fmt.Errorf("unknown format %q: use table, jsonl, csv or trace", name)
	}
	r.format = name
	r.terminal.note("The format is " + name + ".")
	return nil
}

func (r *REPL) setTiming(argument string) error {
	on, known := map[string]bool{"": !r.timing, "on": true, "off": false}[strings.ToLower(argument)]
	if !known {
		return errors.New(`usage: \timing [on|off]`)
	}
	r.timing = on
	r.terminal.note(map[bool]string{true: "Timing is on.", false: "Timing is off."}[on])
	return nil
}

// chosen returns the task of a name or, without one, the newest that fits.
func (r *REPL) chosen(name string, fits func(*task) bool) (*task, error) {
	if name = strings.Trim(name, "`"); name != "" {
		if t := r.taskOf(name); t != nil {
			return t, nil
		}
		return nil, fmt.Errorf("there is no query `%s`; %s", name, cmp.Or(lang.DidYouMean(name, r.queryNames("")), "SHOW QUERIES; lists them"))
	}
	for _, t := range slices.Backward(r.tasks) {
		if fits(t) && (t.running() || !t.dropped) {
			return t, nil
		}
	}
	return nil, errors.New("there is no query yet; start one with CREATE QUERY name AS SELECT ...;")
}

func prints(t *task) bool { return !t.sends() }

// isStatement tells a query's text from its name.
func isStatement(argument string) bool { return len(lang.Tokens(argument)) > 1 }

func (r *REPL) watchCommand(argument string) error {
	return r.show(argument, viewing{}, func(t *task) bool { return !t.forgotten })
}

func (r *REPL) chartCommand(argument string) error {
	if !r.terminal.inPlace() {
		return errors.New("a chart needs a terminal that can move its cursor")
	}
	return r.show(argument, viewing{chart: true}, prints)
}

// show watches a query given by its name or its text. A bare query that is over runs again.
func (r *REPL) show(argument string, how viewing, fits func(*task) bool) error {
	if isStatement(argument) {
		return r.runScript(typed(argument), how)
	}
	t, err := r.chosen(argument, fits)
	if err == nil && t.forgotten && !prints(t) {
		return fmt.Errorf("%s is over", t.query.Name)
	} else if err == nil && t.forgotten {
		return r.runScript(t.script, how)
	} else if err == nil && !t.running() {
		t.results.rewind(t.status().Progress.RowsOut)
	}
	if err == nil {
		r.watch(t, how)
	}
	return err
}

// edit runs what the editor leaves, unless that is as it was.
func (r *REPL) edit(argument string) error {
	if argument != "" {
		if _, changed, err := r.editFile(pathOf(argument)); err != nil || !changed {
			return err
		}
		return r.include(argument)
	}
	file, err := os.CreateTemp("", "weir-*.cql")
	if err != nil {
		return err
	}
	// The file is private, and the system clears its folder in time.
	defer func() { _ = os.Remove(file.Name()) }()
	r.lastText = cmp.Or(r.editor.take(), r.lastText)
	_, err = file.WriteString(r.lastText)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	text, changed, err := r.editFile(file.Name())
	if err == nil && changed {
		r.terminal.note(strings.TrimSpace(text))
		r.runTyped(text)
	}
	return err
}

func (r *REPL) editFile(path string) (text string, changed bool, err error) {
	// A file that is not there yet is empty.
	before, _ := weir.ReadScript(path)
	program := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	// The variable is a shell command, as Git has it. The path stays an argument.
	editor := exec.CommandContext(r.ctx, "sh", "-c", program+` "$@"`, "sh", path)
	editor.Stdin, editor.Stdout, editor.Stderr = r.terminal.input, r.terminal.Terminal, r.terminal.Terminal
	r.terminal.hold()
	if err = r.terminal.leaveRaw(); err == nil {
		err = editor.Run()
	}
	r.terminal.release(r.terminal.Screen)
	if err = errors.Join(err, r.terminal.enterRaw()); err != nil {
		return "", false, fmt.Errorf("the editor %s: %w", program, err)
	}
	select {
	case <-r.keyboard.interrupts:
	default:
	}
	after, err := weir.ReadScript(path)
	if changed = after.Text != before.Text; err == nil && !changed {
		r.terminal.note("Nothing has changed, so nothing is run.")
	}
	return after.Text, changed, err
}
