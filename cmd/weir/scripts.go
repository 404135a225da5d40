package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/lang"
)

func readScripts(paths []string) ([]weir.Script, error) {
	var scripts []weir.Script
	for _, path := range paths {
		script, err := readScript(path)
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, script)
	}
	return scripts, nil
}

func readScript(path string) (weir.Script, error) {
	if path == "-" {
		text, err := io.ReadAll(os.Stdin)
		return weir.Script{Name: "stdin", Text: string(text)}, err
	}
	if isData(path) {
		return weir.Script{}, usageError{fmt.Errorf("%s is data, and not a script\n%s", path, queryHint(path))}
	}
	script, err := weir.ReadScript(path)
	if err != nil {
		return script, usageError{err}
	}
	return script, nil
}

func isData(path string) bool {
	return slices.Contains([]string{".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".gz", ".zst"}, strings.ToLower(filepath.Ext(path)))
}

func queryHint(path string) string {
	return `hint: to query it, write weir run -e "SELECT * FROM ` + lang.QuoteString(path) + `"`
}

// forEachScript reports the error of every script, and ends with the highest status.
func forEachScript(paths []string, do func(weir.Script) error) error {
	worst := weir.StatusDone
	for _, path := range paths {
		script, err := readScript(path)
		if err == nil {
			err = do(script)
		}
		worst = max(worst, report(err))
	}
	return exitStatus(worst)
}
