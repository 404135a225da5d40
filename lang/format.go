package lang

import (
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
	"github.com/mattn/go-runewidth"
)

// Format returns a script in canonical form: keywords and built-in functions in upper case, even
// spacing, and one clause to a line where a statement does not fit on one. It keeps comments,
// parameters and single blank lines between statements. An unaliased result column stays as written,
// because that text is its name. An error is a *Diagnostic.
//
// It lays out the tokens rather than the tree, so nothing that was written can be lost.
func Format(file *File) (string, error) {
	f := &formatter{text: file.Text, declared: map[string]bool{}}
	err := parseScript(script{file: file, formatting: true}, func(s Statement, tokens []token) {
		if function, ok := s.(*CreateFunction); ok {
			f.declared[upper(function.Name.Text)] = true
		}
		f.statement(tokens)
	})
	if err != nil {
		return "", err
	}
	f.betweenStatements(len(f.text))
	f.endLine()
	return f.out.String(), nil
}

type formatter struct {
	page
	text string
	// done is the end of the last token that was written.
	done int
	// declared holds the script's own functions, which keep their case.
	declared map[string]bool
}

// comment is a comment with the number of line breaks before it.
type comment struct {
	text   string
	breaks int
}

func (c comment) endsLine() bool { return strings.HasPrefix(c.text, "--") }

// commentsIn reads the text between two tokens, and counts the line breaks after its last comment.
func commentsIn(gap string) (comments []comment, breaks int) {
	done := 0
	for t, ok := scan(gap, 0); ok; t, ok = scan(gap, t.End) {
		if t.Kind == CommentToken {
			text := strings.TrimRightFunc(gap[t.Start:t.End], isSpace)
			comments = append(comments, comment{text, countLineBreaks(gap[done:t.Start])})
			done = t.End
		}
	}
	return comments, countLineBreaks(gap[done:])
}

// betweenStatements writes the comments up to an offset, and starts a line for what is there.
func (f *formatter) betweenStatements(offset int) {
	comments, breaks := commentsIn(f.text[f.done:offset])
	for _, c := range comments {
		if c.breaks > 0 {
			f.startParagraph(c.breaks > 1)
		}
		f.write(c.text, true)
	}
	if offset < len(f.text) {
		f.startParagraph(breaks > 1)
	}
}

func (f *formatter) statement(tokens []token) {
	f.betweenStatements(tokens[0].start)
	atoms := f.atoms(tokens)
	linkGroups(atoms)
	f.layout(atoms, 0)
	f.done = tokens[len(tokens)-1].end
}

// atom is a token, or a run of tokens that stays as written.
type atom struct {
	text string
	// keyword is the word or symbol, unless the atom is a name.
	keyword string
	role    role
	spaced  bool
	width   int
	// above are the comments on lines of their own before the atom; beside, those after it on its line.
	above, beside []comment
	// groupSize counts the atoms after an opening bracket or CASE, up to and with its closer.
	groupSize int
}

func (f *formatter) atoms(tokens []token) []atom {
	var atoms []atom
	for i := 0; i < len(tokens); i++ {
		first, t := i, &tokens[i]
		for i+1 < len(tokens) && tokens[i+1].role&verbatimRole != 0 {
			i++
		}
		a := atom{text: f.text[t.start:tokens[i].end], role: t.role}
		switch {
		case t.class == lexer.EOF:
			a.text, a.keyword = ";", ";"
		case t.word == "":
		case t.role&nameRole == 0:
			a.text, a.keyword = t.word, t.word
		case t.role&functionRole != 0 && !f.declared[t.word]:
			a.text = t.word
		}
		a.width = runewidth.StringWidth(a.text)
		if first > 0 {
			previous := &atoms[len(atoms)-1]
			a.spaced = spaceBetween(previous, &a) || tokens[first-1].class == number && a.keyword == "."
			comments, _ := commentsIn(f.text[tokens[first-1].end:t.start])
			for _, c := range comments {
				if c.breaks == 0 && a.above == nil {
					previous.beside = append(previous.beside, c)
				} else {
					a.above = append(a.above, c)
				}
			}
		}
		atoms = append(atoms, a)
	}
	return atoms
}

func spaceBetween(left, right *atom) bool {
	if strings.HasSuffix(left.text, "-") && strings.HasPrefix(right.text, "-") {
		return true // or they would start a comment
	}
	switch left.keyword {
	case "(", "[", "{", ".", "::":
		return false
	}
	switch right.keyword {
	case ")", "]", "}", ",", ";", ".", "::":
		return false
	}
	return left.role&prefixRole == 0 && right.role&suffixRole == 0
}

func linkGroups(atoms []atom) {
	var open []int
	for i := range atoms {
		switch atoms[i].keyword {
		case "(", "[", "{", "CASE":
			open = append(open, i)
		case ")", "]", "}", "END":
			opener := open[len(open)-1]
			atoms[opener].groupSize, open = i-opener, open[:len(open)-1]
		}
	}
}
