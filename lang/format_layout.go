package lang

import (
	"strings"

	"github.com/mattn/go-runewidth"
)

const (
	lineWidth  = 100
	indentStep = 2
)

// breakLevel ranks the places where a line may be broken. The lowest level present is used first.
type breakLevel uint8

const (
	statementBreak breakLevel = iota
	clauseBreak
	branchBreak
	commaBreak
	joinBreak
	sequenceBreak
	orBreak
	andBreak
	noBreak
)

// breakBefore returns the level of the place between two atoms.
func breakBefore(previous, a *atom) breakLevel {
	switch {
	case a.role&statementPartRole != 0 || previous.keyword == "VALUES" && previous.role&clauseRole == 0:
		return statementBreak
	case a.role&clauseRole != 0:
		return clauseBreak
	case a.keyword == "WHEN" || a.keyword == "ELSE":
		return branchBreak
	case previous.keyword == "," && previous.role&suffixRole == 0:
		return commaBreak
	case a.role&joinRole != 0:
		return joinBreak
	case a.keyword == "FOLLOWED" || a.keyword == "->":
		return sequenceBreak
	case a.keyword == "OR" && a.role&operatorRole != 0:
		return orBreak
	case a.keyword == "AND" && a.role&operatorRole != 0:
		return andBreak
	}
	return noBreak
}

// split cuts atoms at the lowest level of break that lies outside their groups.
func split(atoms []atom) (parts [][]atom, level breakLevel) {
	level = noBreak
	var cuts []int
	for i := 1 + atoms[0].groupSize; i < len(atoms); i += 1 + atoms[i].groupSize {
		here := breakBefore(&atoms[i-1], &atoms[i])
		if here < level {
			level, cuts = here, nil
		}
		if here == level && level != noBreak {
			cuts = append(cuts, i)
		}
	}
	start := 0
	for _, cut := range append(cuts, len(atoms)) {
		parts, start = append(parts, atoms[start:cut]), cut
	}
	return parts, level
}

// layout writes atoms from the current column. indent is that of the line on which they start.
func (p *page) layout(atoms []atom, indent int) {
	if p.fits(atoms) {
		for i := range atoms {
			p.writeAtom(&atoms[i], indent)
		}
		return
	}
	parts, level := split(atoms)
	if level == noBreak {
		p.layoutGroups(atoms, indent)
		return
	}
	// Parts line up when they fill a bracket or are clauses, and hang under a keyword otherwise.
	hanging := indent + indentStep
	if level == clauseBreak || level == joinBreak || level == branchBreak || level != statementBreak && p.atLineStart() && !leadsList(&atoms[0]) {
		hanging = indent
	}
	fill := level == commaBreak && areShort(parts[1:])
	p.layout(parts[0], indent)
	for _, part := range parts[1:] {
		if !fill || !p.fits(part) || part[0].above != nil {
			p.startLine(hanging)
		}
		p.layout(part, hanging)
	}
}

func leadsList(a *atom) bool {
	return a.role&(clauseRole|statementPartRole|joinRole|operatorRole) != 0 || startsStatement(a.keyword) ||
		a.keyword == "WHEN" || a.keyword == "ELSE" || a.keyword == "WITH"
}

// areShort reports whether each item is a mere name or value, which needs no line of its own.
func areShort(items [][]atom) bool {
	for _, item := range items {
		for _, a := range item[1:] {
			if a.spaced || a.groupSize > 0 {
				return false
			}
		}
	}
	return true
}

// layoutGroups writes atoms that have no break between them, opening the groups that are too long.
func (p *page) layoutGroups(atoms []atom, indent int) {
	for i := 0; i < len(atoms); i += 1 + atoms[i].groupSize {
		size := atoms[i].groupSize
		if size <= 1 || p.fits(atoms[i:i+size+1]) {
			for j := i; j <= i+size; j++ {
				p.writeAtom(&atoms[j], indent)
			}
			continue
		}
		p.writeAtom(&atoms[i], indent)
		p.startLine(indent + indentStep)
		p.layout(atoms[i+1:i+size], indent+indentStep)
		p.startLine(indent)
		p.writeAtom(&atoms[i+size], indent)
	}
}

// fits reports whether atoms can go on the rest of the line.
func (p *page) fits(atoms []atom) bool {
	column := p.column
	for i := range atoms {
		a := &atoms[i]
		if column += a.width; a.spaced && (i > 0 || !p.atLineStart()) {
			column++
		}
		if column > lineWidth || i > 0 && (a.above != nil || a.role&ownLineRole != 0) {
			return false
		}
		for _, c := range a.beside {
			if c.endsLine() && i < len(atoms)-1 {
				return false
			}
		}
	}
	return true
}

// page is text being written, which never has a space at the end of a line.
type page struct {
	out    strings.Builder
	column int
	// written is whether the current line has text; until then column is its indent.
	written bool
	// commented is whether the current line ends in a -- comment.
	commented bool
}

func (p *page) atLineStart() bool { return !p.written }

func (p *page) endLine() {
	if p.written {
		p.out.WriteByte('\n')
	}
	p.column, p.written, p.commented = 0, false, false
}

func (p *page) startLine(indent int) {
	p.endLine()
	p.column = indent
}

func (p *page) startParagraph(blankLine bool) {
	p.endLine()
	if blankLine && p.out.Len() > 0 {
		p.out.WriteByte('\n')
	}
}

func (p *page) write(text string, spaced bool) {
	if !p.written {
		p.out.WriteString(strings.Repeat(" ", p.column))
	} else if spaced {
		p.out.WriteByte(' ')
		p.column++
	}
	p.out.WriteString(text)
	if i := strings.LastIndexAny(text, "\r\n"); i >= 0 {
		p.column, text = 0, text[i+1:]
	}
	p.column += runewidth.StringWidth(text)
	p.written = true
}

func (p *page) writeAtom(a *atom, indent int) {
	if p.written && (p.commented || a.above != nil) {
		p.startLine(indent + indentStep)
	}
	for _, c := range a.above {
		column := p.column
		p.write(c.text, false)
		p.startLine(column)
	}
	p.write(a.text, a.spaced)
	for _, c := range a.beside {
		p.write(c.text, true)
		p.commented = c.endsLine()
	}
}
