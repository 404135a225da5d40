package repl

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/lang"
)

// piece is statements that go to the engine together: one that shows something, or a run of those that do not.
type piece []struct{ start, end int }

// piecesOf cuts a script up, and reports whether it moves time.
func piecesOf(text string) (pieces []piece, advances bool) {
	var words []string
	start, joins := 0, false
	end := func(at int) {
		if len(words) == 0 {
			return
		}
		words = append(words, "", "", "")
		advances = advances || words[0] == "AT" || words[0] == "ADVANCE"
		quiet := slices.Contains([]string{"CREATE", "UPDATE", "DELETE", "ADVANCE", "AT"}, words[0]) || words[0] == "INSERT" && !slices.Contains(words[:4], "'")
		if !quiet || !joins {
			pieces = append(pieces, nil)
		}
		pieces[len(pieces)-1] = append(pieces[len(pieces)-1], piece{{start, at}}...)
		words, joins = nil, quiet
	}
	for _, t := range lang.Tokens(text) {
		switch word := text[t.Start:t.End]; {
		case t.Kind == lang.CommentToken:
		case word == ";":
			end(t.End)
		case len(words) < 4:
			if len(words) == 0 {
				start = t.Start
			}
			if t.Kind == lang.StringToken || t.Kind == lang.ParameterToken {
				word = "'"
			}
			words = append(words, strings.ToUpper(word))
		}
	}
	end(len(text))
	return pieces, advances
}

// script returns some of the piece's statements, at the line and column that they have in the whole.
func (p piece) script(whole weir.Script, from, to int) weir.Script {
	before := whole.Text[:p[from].start]
	column := utf8.RuneCountInString(before[strings.LastIndex(before, "\n")+1:])
	whole.Text = strings.Repeat("\n", strings.Count(before, "\n")) + strings.Repeat(" ", column) + whole.Text[p[from].start:p[to-1].end]
	return whole
}
