//go:build unix

package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// TestTutorial types the tutorial's console blocks into a shell, and expects each line that they show.
// In the output of a step that ^C ends, numbers may differ.
func TestTutorial(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	const prompts = `\$|>|weir>| \.\.\.>`
	var lines []string
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)\n```").FindAllStringSubmatch(string(page), -1) {
		lines = append(lines, strings.Split(block[1], "\n")...)
	}
	if len(lines) < 50 {
		t.Fatalf("the tutorial has only %d lines to run", len(lines))
	}
	term := startTerminal(t, t.TempDir(), 500, []string{"PS1=$ ", "PS2=> "}, "sh")
	typed, numbers, filler := regexp.MustCompile(`^(`+prompts+`) (.*)`), regexp.MustCompile(`\d+(\\\.\d+)?`), regexp.MustCompile(`[ -]+`)
	for len(lines) > 0 {
		input := typed.FindStringSubmatch(lines[0])
		shown := 1
		for shown < len(lines) && lines[shown] != "^C" && !typed.MatchString(lines[shown]) {
			shown++
		}
		live := shown < len(lines) && lines[shown] == "^C"
		pattern := `^` + regexp.QuoteMeta(lines[0]) + `$`
		for _, line := range lines[1:shown] {
			if line = regexp.QuoteMeta(line); live {
				pattern += `(?s:.*)^ *` + filler.ReplaceAllString(numbers.ReplaceAllString(strings.TrimSpace(line), `\d+(\.\d+)?`), `[ -]+`) + `$`
			} else {
				pattern += `\n` + line + `$`
			}
		}
		term.expect(`^` + regexp.QuoteMeta(input[1]) + `\z`)
		term.enter(input[2])
		if term.expect(pattern); live {
			term.press(ctrlC)
			shown++
		}
		term.expect(`^` + regexp.QuoteMeta(lines[0]) + `\n(?s:.*)^(` + prompts + `)\z`)
		lines = lines[shown:]
	}
}
