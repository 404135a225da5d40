package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/lang"
)

type fmtCommand struct {
	Scripts []string `arg:"" optional:"" name:"script" default:"-" help:"Scripts. The default, -, is standard input."`
	Write   bool     `short:"w" xor:"mode" help:"Rewrite the scripts, and print nothing."`
	Check   bool     `xor:"mode" help:"List the scripts that are not in canonical form, and fail if there are any."`
}

func (c *fmtCommand) Run() error {
	if c.Write && slices.Contains(c.Scripts, "-") {
		return usageError{errors.New("-w needs the name of a script to rewrite")}
	}
	return forEachScript(c.Scripts, c.format)
}

func (c *fmtCommand) format(script weir.Script) error {
	text, err := lang.Format(&lang.File{Name: script.Name, Text: script.Text})
	switch {
	case err != nil:
	case !c.Write && !c.Check:
		_, err = fmt.Print(text)
	case text == script.Text:
	case c.Write:
		err = replaceFile(script.Name, text)
	default:
		fmt.Println(display.Harmless(script.Name))
		err = exitStatus(weir.StatusFault)
	}
	return err
}

// replaceFile leaves the old text in place if the new one cannot be written whole.
func replaceFile(path, text string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	fresh, err := os.CreateTemp(filepath.Dir(path), ".weir-fmt-*")
	if err != nil {
		return err
	}
	_, err = fresh.WriteString(text)
	if err = errors.Join(err, fresh.Chmod(info.Mode().Perm()), fresh.Close()); err != nil {
		return errors.Join(err, os.Remove(fresh.Name()))
	}
	return os.Rename(fresh.Name(), path)
}
