package repl

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/lang"
)

// scriptPath adds .cql to a name without an ending.
func scriptPath(argument string) string {
	path := pathOf(argument)
	if filepath.Ext(path) == "" {
		path += ".cql"
	}
	return path
}

// mayWrite asks before it lets a file be replaced.
func (r *REPL) mayWrite(paths ...string) error {
	for _, path := range paths {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		answer, err := r.editor.ask(display.Harmless(path) + " exists. Replace it? [y/N] ")
		if answer = bareWord(answer); err != nil || answer != "y" && answer != "yes" {
			return errors.New("nothing was written")
		}
		break
	}
	return os.MkdirAll(filepath.Dir(paths[0]), 0o777)
}

// canonical lays a script out. One whose parameters keep it from parsing stays as it is.
func canonical(script string) string {
	if formatted, err := lang.Format(&lang.File{Text: script}); err == nil {
		return formatted
	}
	return script
}

func (r *REPL) save(argument string) error {
	path := scriptPath(argument)
	script, err := r.backend.Script(r.ctx, filepath.Dir(path))
	if err != nil {
		return err
	} else if script == "" {
		return errors.New("nothing has been defined yet; a query is saved once it has a name, as in CREATE QUERY q AS SELECT ...;")
	}
	if err := r.mayWrite(path); err != nil {
		return err
	}
	redacted := lang.Redact(script)
	if err := os.WriteFile(path, []byte(canonical(redacted)), 0o666); err != nil {
		return err
	}
	r.terminal.note(fmt.Sprintf("Wrote %s to %s.", display.Count(int64(len(oneLiners(script))), "statement"), path))
	if redacted != script {
		r.terminal.warn("Its secrets are written as ***. Put ${name} in their place, and give the values with --param or the environment.")
	}
	return nil
}

// record runs a query afresh, and writes what went in and came out as a test.
func (r *REPL) record(argument string) error {
	local, ok := r.backend.(Local)
	if !ok {
		return errors.New(`\record needs the query's input, which a server does not give out; run weir without --connect`)
	}
	file, query := firstWord(argument)
	if !isStatement(query) {
		t, err := r.chosen(query, prints)
		if err != nil {
			return err
		}
		query = t.query.Name
	}
	path := scriptPath(file)
	if err := r.mayWrite(path, weir.GoldenPath(path)); err != nil {
		return err
	}
	var recording *weir.Recording
	var info weir.QueryInfo
	if err := r.patiently(func(ctx context.Context) (err error) {
		recording, info, err = local.Record(ctx, query, weir.Following{Wait: true})
		return err
	}); err != nil {
		return err
	}
	t := r.follow(info)
	r.watch(t, viewing{full: recording.Full})
	if <-t.done; t.err != nil {
		return errors.New("nothing was written")
	}
	return r.writeTest(path, recording)
}

// writeTest makes the golden file from a replay, and checks that against what the query gave live.
func (r *REPL) writeTest(path string, recording *weir.Recording) error {
	script, rows, err := recording.Script()
	if err != nil {
		return err
	}
	live, err := recording.Trace()
	if err != nil {
		return err
	}
	r.terminal.SetFooter(display.Line{Text: "Replaying the recording…", Colour: display.Dim})
	badRows := display.BadRows{Say: func(string) {}}
	replayed, replaying := weir.Trace(r.ctx, weir.Options{Parameters: recording.Parameters, BadRow: badRows.Add}, weir.Script{Name: path, Text: script})
	if r.terminal.SetFooter(); badRows.Count() > 0 {
		script = "-- status: 3\n" + script
	}
	if replaying != nil {
		replayed = live
	}
	if err := errors.Join(os.WriteFile(path, []byte(script), 0o666), os.WriteFile(weir.GoldenPath(path), []byte(replayed), 0o666)); err != nil {
		return err
	}
	r.terminal.note(fmt.Sprintf("Wrote %s with %s in, and %s with %d out.\nReplay them with: weir test %s",
		path, display.Count(int64(rows), "row"), weir.GoldenPath(path), strings.Count(replayed, "\n"), path))
	if replaying != nil {
		r.terminal.warn("The script needs mending before it passes:")
	} else if !slices.Equal(slices.Sorted(strings.Lines(live)), slices.Sorted(strings.Lines(replayed))) {
		r.terminal.warn("The replay's result differs from the live one in its rows or their times. The golden file has the replay's: read it before you trust it.")
	}
	return replaying
}
