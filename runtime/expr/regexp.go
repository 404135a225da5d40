package expr

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// expression is a regular expression with a text that every match has. A search for that
// is many times as fast as the matcher, which then starts near it or not at all.
type expression struct {
	*regexp.Regexp
	literal string
	// reach is how many bytes of a match may come before the literal, or unbounded.
	reach int
	// first saves an allocation where one match is enough.
	first [1][]int
}

const unbounded = 1 << 24

func compileExpression(pattern string) (*expression, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	e := &expression{Regexp: compiled}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err == nil {
		e.findLiteral(parsed, 0)
	}
	return e, err
}

// findLiteral looks for the longest in a part that has at most so many bytes before it.
func (e *expression) findLiteral(part *syntax.Regexp, before int) {
	switch part.Op {
	case syntax.OpLiteral:
		// The replacement character also matches a byte that is not UTF-8.
		if text := string(part.Rune); part.Flags&syntax.FoldCase == 0 && len(text) > len(e.literal) && !strings.ContainsRune(text, utf8.RuneError) {
			e.literal, e.reach = text, before
		}
	case syntax.OpCapture, syntax.OpConcat:
		for _, sub := range part.Sub {
			e.findLiteral(sub, before)
			before = min(before+longest(sub), unbounded)
		}
	}
}

// longest bounds the bytes that a part can match.
func longest(part *syntax.Regexp) (bytes int) {
	switch part.Op {
	case syntax.OpLiteral:
		return len(part.Rune) * utf8.UTFMax
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return utf8.UTFMax
	case syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		return unbounded
	}
	for _, sub := range part.Sub {
		bytes = min(bytes+longest(sub), unbounded)
	}
	return bytes
}

// start returns a place from which a text has the same matches as from its start, or false if it has none.
// No match can begin at that very place, so it does not matter that an anchor would take it for the start.
func (e *expression) start(s string) (from int, possible bool) {
	at := strings.Index(s, e.literal)
	if e.reach == unbounded || at < 0 {
		return 0, at >= 0
	}
	for from = max(at-e.reach-1, 0); from > 0 && !utf8.RuneStart(s[from]); {
		from--
	}
	return from, true
}

func (e *expression) matches(s string) bool {
	from, possible := e.start(s)
	return possible && e.MatchString(s[from:])
}

// find is FindAllStringSubmatchIndex, but its result is valid only until the next call.
func (e *expression) find(s string, most int) [][]int {
	from, possible := e.start(s)
	if !possible {
		return nil
	}
	found := e.first[:0]
	if most != 1 {
		found = e.FindAllStringSubmatchIndex(s[from:], most)
	} else if match := e.FindStringSubmatchIndex(s[from:]); match != nil {
		found = append(found, match)
	}
	if len(found) == 0 {
		return nil
	}
	for _, match := range found {
		for i, at := range match {
			if at >= 0 {
				match[i] += from
			}
		}
	}
	return found
}
