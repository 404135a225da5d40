package repl

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/weir-cql/weir/lang"
)

const (
	historyLength = 1000
	// longestEntry leaves out statements that are too long to edit on one line.
	longestEntry = 20_000
)

// history is the statements and commands of this session and earlier ones, one to a line and without secrets.
type history struct {
	// path is empty if nothing is saved.
	path    string
	entries []string
}

func historyPath() string {
	if path, set := os.LookupEnv("WEIR_HISTORY"); set {
		return path
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".weir_history")
	}
	return ""
}

func (h *history) load() error {
	text, err := os.ReadFile(h.path)
	if h.path == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	h.entries = strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	stored := len(h.entries)
	if h.trim(); stored > 2*historyLength {
		return h.write(os.O_TRUNC, h.entries)
	}
	return nil
}

func (h *history) trim() { h.entries = h.entries[max(len(h.entries)-historyLength, 0):] }

func (h *history) add(entries ...string) error {
	known := len(h.entries)
	for _, entry := range entries {
		entry = lang.Redact(entry)
		if last := len(h.entries) - 1; len(entry) <= longestEntry && (last < 0 || h.entries[last] != entry) {
			h.entries = append(h.entries, entry)
		}
	}
	defer h.trim()
	if h.path == "" || known == len(h.entries) {
		return nil
	}
	return h.write(os.O_APPEND, h.entries[known:])
}

func (h *history) write(mode int, entries []string) error {
	const private = 0o600
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE|mode, private)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() && info.Mode().Perm() != private {
		err = file.Chmod(private)
	}
	if err == nil {
		_, err = file.WriteString(strings.Join(entries, "\n") + "\n")
	}
	return errors.Join(err, file.Close())
}

// oneLiners puts each statement of a text on one line, without its comments.
func oneLiners(text string) (statements []string) {
	var line strings.Builder
	previous := 0
	for _, t := range lang.Tokens(text) {
		if t.Kind == lang.CommentToken {
			continue
		}
		if line.Len() > 0 && t.Start > previous {
			line.WriteByte(' ')
		}
		line.WriteString(strings.ReplaceAll(text[t.Start:t.End], "\n", " "))
		if previous = t.End; text[t.Start:t.End] == ";" {
			statements = append(statements, line.String())
			line.Reset()
		}
	}
	if line.Len() > 0 {
		statements = append(statements, strings.TrimSpace(line.String()))
	}
	return statements
}
