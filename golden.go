package weir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// GoldenPath returns the golden file of a script.
func GoldenPath(script string) string {
	return strings.TrimSuffix(script, filepath.Ext(script)) + ".golden"
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// FindGolden lists the scripts that have a golden file, under some paths. When updating, a named script needs none.
func FindGolden(paths []string, updating bool) ([]string, error) {
	var scripts []string
	seen := map[string]bool{}
	add := func(script string) {
		if script = filepath.Clean(script); !seen[script] {
			seen[script], scripts = true, append(scripts, script)
		}
	}
	for _, root := range paths {
		if name, ok := strings.CutSuffix(root, ".golden"); ok {
			root = name + ".cql"
		}
		info, err := os.Stat(root)
		switch {
		case err != nil:
		case info.IsDir():
			// The separator makes the walk follow a root that is a link.
			err = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() && filepath.Ext(path) == ".cql" && exists(GoldenPath(path)) {
					add(path)
				}
				return err
			})
		case updating || exists(GoldenPath(root)):
			add(root)
		default:
			err = fmt.Errorf("%s has no golden file; weir test --update %s writes it", root, root)
		}
		if err != nil {
			return nil, err
		}
	}
	return scripts, nil
}

// Golden runs scripts without brokers, and compares their traces with golden files, as weir test does.
type Golden struct {
	// Update writes the golden file of each script that ends with the status that it states.
	Update     bool
	Parameters func(name string) (string, bool)
	Functions  []Function
	// BadRow, if set, is told of each bad row.
	BadRow func(BadRow)
}

// Mismatch is a script that has run, and has not done what its test expects.
type Mismatch struct {
	// Status is the exit status, and Stated that of the script's line -- status: n.
	Status, Stated int
	// Difference is a unified diff from the golden file to the trace, if the statuses agree.
	Difference string
}

func (m *Mismatch) Error() string {
	if m.Status != m.Stated {
		return fmt.Sprintf("the script states status %d, but ends with %d", m.Stated, m.Status)
	}
	return "the trace differs from the golden file"
}

// Reporter is the part of a *testing.T that Test uses.
type Reporter interface {
	Context() context.Context
	Errorf(format string, values ...any)
	Helper()
}

// Test runs each x.cql under some paths that has an x.golden. It is an error if there is none.
func (g Golden) Test(t Reporter, paths ...string) {
	t.Helper()
	scripts, err := FindGolden(paths, g.Update)
	if err != nil {
		t.Errorf("%v", err)
	} else if len(scripts) == 0 {
		t.Errorf("there is no x.cql with an x.golden under %s", strings.Join(paths, ", "))
	}
	for _, script := range scripts {
		_, err := g.Run(t.Context(), script)
		if mismatch, differs := errors.AsType[*Mismatch](err); differs {
			t.Errorf("%s: %v\n%s", script, err, mismatch.Difference)
		} else if err != nil {
			t.Errorf("%s: %v", script, err)
		}
	}
}

// Run runs one script, and reports whether it has written its golden file. A wrong result is a *Mismatch.
func (g Golden) Run(ctx context.Context, path string) (updated bool, err error) {
	script, err := ReadScript(path)
	if err != nil {
		return false, err
	}
	var badRows int64
	trace, err := Trace(ctx, Options{Parameters: g.Parameters, BadRow: func(bad BadRow) {
		if badRows++; g.BadRow != nil {
			g.BadRow(bad)
		}
	}}, script, g.Functions...)
	switch status, stated := ExitStatus(err, badRows), statedStatus(script.Text); {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case status == stated:
		return g.compare(GoldenPath(path), trace)
	case err == nil:
		err = &Mismatch{Status: status, Stated: stated}
	}
	return false, err
}

func statedStatus(script string) int {
	if !strings.Contains(script, "status:") {
		return StatusDone
	}
	if match := regexp.MustCompile(`(?m)^[ \t]*--[ \t]*status:[ \t]*(\d)[ \t\r]*$`).FindStringSubmatch(script); match != nil {
		return int(match[1][0] - '0')
	}
	return StatusDone
}

// Trace runs a script as a test does. It returns what was traced before any error too.
func Trace(ctx context.Context, options Options, script Script, functions ...Function) (string, error) {
	options.Mode = Offline
	session := NewSession(options)
	if err := session.register(functions); err != nil {
		return "", err
	}
	compiled, err := session.Compile(ctx, script)
	if err != nil {
		return "", err
	}
	var trace strings.Builder
	printer, err := NewPrinter("trace", &trace)
	if err != nil {
		return "", err
	}
	job, err := session.NewJob(printer, compiled.Queries...)
	if err != nil {
		return "", err
	}
	for _, source := range job.Sources() {
		if source.Live {
			return "", fmt.Errorf("%s is live, so the test would never end; give a sample stream WITH (rows = n), or a followed file WITH (stop = 'latest')", source.Source.Name)
		}
	}
	err = job.Run(ctx)
	return trace.String(), err
}

func (g Golden) compare(path, trace string) (updated bool, err error) {
	// A golden file is text that an editor or Git may have given other line ends or a byte-order mark.
	golden, err := ReadScript(path)
	var want strings.Builder
	for line := range strings.Lines(golden.Text) {
		if line = strings.TrimSpace(line); line != "" {
			want.WriteString(line + "\n")
		}
	}
	switch {
	case err == nil && want.String() == trace:
	case g.Update:
		return true, os.WriteFile(path, []byte(trace), 0o666)
	case err == nil:
		err = &Mismatch{Difference: udiff.Unified(path, "trace", want.String(), trace)}
	}
	return false, err
}
