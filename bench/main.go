// Command bench measures weir beside its peers, and checks that their results agree:
//
//	go run -C bench . [flags] [suite ...]
//
// It runs on Linux, and installs what it needs with micromamba, Maven and apt.
package main

import (
	"flag"
	"fmt"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// bench is one run of the harness.
type bench struct {
	// work keeps the peers and the generated input between runs.
	work   string
	events int
	only   *regexp.Regexp
	alone  bool
	weir   string
	// cleanups stop what has been started.
	cleanups []func()
	faults   []string
	// compiled has the Java programs that are.
	compiled map[string]bool
}

type suite struct {
	name string
	run  func(*bench)
}

var suites = []suite{{"workloads", (*bench).workloads}, {"nexmark", (*bench).nexmark}, {"kafka", (*bench).kafka}, {"latency", (*bench).latency},
	{"embedded", (*bench).embedded}, {"idle", (*bench).idle}, {"wide", (*bench).wide}, {"interfaces", (*bench).interfaces}}

func main() {
	if broker := os.Getenv(loopVariable); broker != "" {
		plainLoop(broker, os.Args[1], os.Args[2])
	} else if os.Getenv(embeddedVariable) != "" {
		embedWeir(os.Args[1], os.Args[2], os.Args[3], os.Args[4])
		return
	}
	b := &bench{compiled: map[string]bool{}}
	flag.StringVar(&b.work, "work", filepath.Join(os.TempDir(), "weir-bench"), "the folder for peers and input, which needs 10 GB")
	flag.IntVar(&b.events, "events", 10_000_000, "the events of Nexmark; the other suites take shares of that")
	flag.BoolVar(&b.alone, "alone", false, "leave the peers out")
	flag.StringVar(&b.weir, "weir", "", "the binary to measure, in place of one built from this tree")
	only := flag.String("only", "", "run only the cases whose names match this regular expression")
	flag.Parse()
	b.only = regexp.MustCompile(*only)
	os.Exit(b.run(flag.Args()))
}

func (b *bench) run(names []string) (status int) {
	// An interrupt ends the program that is being timed, and the failure of that ends the harness in good order.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGPIPE)
	defer func() {
		for _, cleanup := range slices.Backward(b.cleanups) {
			cleanup()
		}
		if cause := recover(); cause != nil {
			fmt.Fprintln(os.Stderr, "bench:", cause)
			status = 1
		}
	}()
	for _, name := range names {
		if !slices.ContainsFunc(suites, func(s suite) bool { return s.name == name }) {
			panic("there is no suite " + name)
		}
	}
	b.work = must(filepath.Abs(b.work))
	if b.weir == "" {
		b.weir = b.path("weir")
		build := command("go", "build", "-o", b.weir, "./cmd/weir")
		build.Dir, build.Env = "..", append(os.Environ(), "CGO_ENABLED=0")
		output(build)
	}
	for _, s := range suites {
		if len(names) == 0 || slices.Contains(names, s.name) {
			fmt.Printf("\n## %s\n\n", s.name)
			s.run(b)
		}
	}
	for _, fault := range b.faults {
		fmt.Println("FAULT:", fault)
	}
	return min(len(b.faults), 1)
}

// path names a file in the work folder, whose own folder it makes.
func (b *bench) path(parts ...string) string {
	path := filepath.Join(append([]string{b.work}, parts...)...)
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

// fresh returns an empty folder.
func (b *bench) fresh(name string) string {
	check(os.RemoveAll(b.path(name)))
	return filepath.Dir(b.path(name, "file"))
}

// agree notes a fault unless two engines have the same results, and there are some.
func (b *bench) agree(name, peer string, ours, theirs digest) {
	if ours != theirs || ours.rows == 0 {
		b.faults = append(b.faults, fmt.Sprintf("%s: weir has %v, and %s %v", name, ours, peer, theirs))
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// heading starts a Markdown table.
func heading(columns ...string) {
	row(columns...)
	row(slices.Repeat([]string{"---"}, len(columns))...)
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// figure gives a number with two or three digits that count.
func figure(x float64) string {
	switch {
	case x >= 20:
		return fmt.Sprintf("%.0f", x)
	case x >= 2:
		return fmt.Sprintf("%.1f", x)
	}
	return fmt.Sprintf("%.2f", x)
}

func geometricMean(values []float64) float64 {
	sum := 0.0
	for _, x := range values {
		sum += math.Log(x)
	}
	return math.Exp(sum / float64(len(values)))
}
