package expr

import (
	"errors"
	"regexp"
	"strings"
)

func like(n *node, anyCase bool) {
	escape := n.word(2)
	matcher := remembered(func(pattern string) (func(string) bool, error) { return compileLike(pattern, escape, anyCase) })
	if fixed := n.args[1].value; fixed != nil {
		if matches, err := matcher(fixed.Text); err == nil {
			n.test(func(row int32) bool { return matches(n.textAt(0, row)) })
			return
		}
	}
	n.ints(func(row int32) (int64, error) {
		matches, err := matcher(n.textAt(1, row))
		return int64(bit(err == nil && matches(n.textAt(0, row)))), err
	})
}

// compileLike searches for plain pieces where it can, and otherwise makes a regular expression.
func compileLike(pattern, escape string, anyCase bool) (func(string) bool, error) {
	var (
		literals       []string
		piece, regular strings.Builder
	)
	plain, escaped := !anyCase, false
	for at, r := range pattern {
		switch character := string(r); {
		case !escaped && character == escape && at+len(escape) < len(pattern):
			escaped = true
		case !escaped && r == '%':
			literals = append(literals, piece.String())
			piece.Reset()
			regular.WriteString(".*")
		case !escaped && r == '_':
			plain = false
			regular.WriteString(".")
		default:
			escaped = false
			piece.WriteString(character)
			regular.WriteString(regexp.QuoteMeta(character))
		}
	}
	if literals = append(literals, piece.String()); plain {
		return func(s string) bool { return hasInOrder(s, literals) }, nil
	}
	flags := "(?s)"
	if anyCase {
		flags = "(?is)"
	}
	compiled, err := compileExpression(flags + "^" + regular.String() + "$")
	if err != nil {
		return nil, errors.New("the pattern of LIKE is too large")
	}
	return compiled.matches, nil
}

// hasInOrder reports whether s starts with the first piece, ends with the last and has the rest between.
func hasInOrder(s string, literals []string) bool {
	last := len(literals) - 1
	s, ok := strings.CutPrefix(s, literals[0])
	if last == 0 {
		return ok && s == ""
	}
	for i := 1; ok && i < last; i++ {
		_, s, ok = strings.Cut(s, literals[i])
	}
	return ok && strings.HasSuffix(s, literals[last])
}
