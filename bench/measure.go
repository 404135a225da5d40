package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// cost is what a run has taken.
type cost struct{ seconds, cpu, megabytes float64 }

func (c cost) cells() []string {
	return []string{figure(c.seconds), figure(c.cpu), figure(c.megabytes)}
}

func command(name string, args ...string) *exec.Cmd { return exec.Command(name, args...) }

// output runs a command that must succeed. It returns what that prints, unless it has somewhere to print to.
func output(c *exec.Cmd) string {
	var printed, messages bytes.Buffer
	if c.Stderr = &messages; c.Stdout == nil {
		c.Stdout = &printed
	}
	if err := c.Run(); err != nil {
		panic(fmt.Sprintf("%s: %v\n%.3000s%.3000s", c.Path, err, &printed, &messages))
	}
	return printed.String()
}

// timed runs a command, and returns its cost from launch to exit.
func timed(c *exec.Cmd) (cost, string) {
	began := time.Now()
	printed := output(c)
	state := c.ProcessState
	return cost{time.Since(began).Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024}, printed
}

// warm brings some files into the page cache, which the kernel may have emptied while another engine ran.
func warm(pattern string) {
	for _, path := range must(filepath.Glob(pattern)) {
		file := must(os.Open(path))
		must(io.Copy(io.Discard, file))
		check(file.Close())
	}
}

// runWeir times a script whose rows go to a file.
func (b *bench) runWeir(script, results string, flags ...string) cost {
	path := b.path("script.cql")
	check(os.WriteFile(path, []byte(script), 0o644))
	c, file := command(b.weir, append([]string{"run", "--format", "jsonl", path}, flags...)...), must(os.Create(results))
	defer func() { check(file.Close()) }()
	c.Stdout = file
	took, _ := timed(c)
	return took
}

// background starts a command that runs until its result is called, or the harness ends.
func (b *bench) background(c *exec.Cmd) (stop func()) {
	c.Stderr = os.Stderr
	check(c.Start())
	stop = func() {
		// Both fail once the process has ended.
		_, _ = c.Process.Kill(), c.Wait()
	}
	b.cleanups = append(b.cleanups, stop)
	return stop
}

// section is a named part of a file of statements. It starts with a line such as "-- q1: what it does".
type section struct{ name, about, text string }

// sections returns what comes before the first, and those whose names are wanted.
func (b *bench) sections(path string) (common string, wanted []section) {
	text := string(must(os.ReadFile(path)))
	heads := regexp.MustCompile(`(?m)^-- ([\w-]+): (.*)\n`).FindAllStringSubmatchIndex(text, -1)
	for i, head := range heads {
		end := len(text)
		if i+1 < len(heads) {
			end = heads[i+1][0]
		}
		if s := (section{text[head[2]:head[3]], text[head[4]:head[5]], strings.TrimSpace(text[head[1]:end])}); b.only.MatchString(s.name) {
			wanted = append(wanted, s)
		}
	}
	return text[:heads[0][0]], wanted
}
