package golden

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/weir-cql/weir/cmd/weir/display"
)

// Verdict is how a test ended.
type Verdict string

// The verdicts.
const (
	Passed  Verdict = "ok"
	Failed  Verdict = "FAIL"
	Updated Verdict = "updated"
)

// Result is the outcome of one test.
type Result struct {
	Script  string
	Verdict Verdict
	// Reason is one line, and Detail the lines that follow it.
	Reason, Detail string
	Took           time.Duration
}

func failure(err error) Result {
	reason, detail, _ := strings.Cut(display.ErrorText(err, "")+"\n", "\n")
	return Result{Verdict: Failed, Reason: reason, Detail: detail}
}

// longestDifference is a few screens; beyond that, a golden file is better updated and looked at in Git.
const longestDifference = 200

func shortened(difference string) string {
	if difference == "" {
		return ""
	}
	lines := strings.Split(strings.TrimSuffix(difference, "\n"), "\n")
	if more := len(lines) - longestDifference; more > 0 {
		lines = append(lines[:longestDifference], fmt.Sprintf("... and %s", display.Count(int64(more), "more line")))
	}
	return display.HarmlessLines(strings.Join(lines, "\n")) + "\n"
}

// Text is the result as the command prints it.
func (r Result) Text(style display.Style) string {
	if r.Verdict != Failed {
		return fmt.Sprintf("%s %s\n", style.Paint(display.Green, string(r.Verdict)), display.Harmless(r.Script))
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s %s: %s\n", style.Paint(display.Red, string(r.Verdict)), display.Harmless(r.Script), r.Reason)
	colours := map[byte]display.Colour{'-': display.Red, '+': display.Green, '@': display.Cyan}
	for line := range strings.Lines(r.Detail) {
		text.WriteString("    " + style.Paint(colours[line[0]], strings.TrimSuffix(line, "\n")) + "\n")
	}
	return text.String()
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes results in the XML that CI servers read.
func WriteJUnit(path string, results []Result) error {
	seconds := func(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }
	suite := junitSuite{Name: "weir", Tests: len(results)}
	var total time.Duration
	for _, r := range results {
		c := junitCase{Name: filepath.Base(r.Script), Class: filepath.Dir(r.Script), File: r.Script, Time: seconds(r.Took)}
		if r.Verdict == Failed {
			suite.Failures++
			c.Failure = &junitFailure{r.Reason, r.Detail}
		}
		suite.Cases, total = append(suite.Cases, c), total+r.Took
	}
	suite.Time = seconds(total)
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(xml.Header+string(text)+"\n"), 0o666)
}
