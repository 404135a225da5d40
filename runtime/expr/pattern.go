package expr

import (
	"fmt"
	"unicode/utf8"
)

func patternBuilders() map[string]builder {
	return map[string]builder{
		"LIKE":           func(n *node) { like(n, false) },
		"ILIKE":          func(n *node) { like(n, true) },
		"REGEXP":         matchWhole,
		"REGEXP_LIKE":    matchAnywhere,
		"REGEXP_SUBSTR":  extractMatch,
		"REGEXP_INSTR":   locateMatch,
		"REGEXP_COUNT":   countMatches,
		"REGEXP_REPLACE": replaceMatches,
	}
}

// withRegexp gives a function of one row the compiled second argument.
func withRegexp[T any](n *node, flags string, f func(re *expression, row int32) (T, error)) func(row int32) (T, error) {
	compiled := remembered(func(pattern string) (*expression, error) {
		if flags == "i" {
			pattern = "(?i)" + pattern
		}
		re, err := compileExpression(pattern)
		if err == nil && n.expr.Function == "REGEXP" {
			re, err = compileExpression(`^(?:` + pattern + `)$`)
		}
		return re, err
	})
	return func(row int32) (result T, err error) {
		re, err := compiled(n.textAt(1, row))
		if err != nil {
			return result, err
		}
		return f(re, row)
	}
}

func (n *node) matches(re *expression, row int32) (int64, error) {
	return int64(bit(re.matches(n.textAt(0, row)))), nil
}

func matchWhole(n *node)    { n.ints(withRegexp(n, "", n.matches)) }
func matchAnywhere(n *node) { n.ints(withRegexp(n, n.word(2), n.matches)) }

func extractMatch(n *node) {
	n.texts(withRegexp(n, n.word(4), func(re *expression, row int32) (string, error) {
		s, start, occurrence, group := n.textAt(0, row), n.intAt(2, row), n.intAt(3, row), n.intAt(5, row)
		if start < 1 || occurrence < 1 {
			return "", errOccurrence
		}
		if group < 0 || group > int64(re.NumSubexp()) {
			return "", fmt.Errorf("the pattern has no group %d", group)
		}
		s = s[offset(s, start-1):]
		found := re.find(s, int(min(occurrence, int64(len(s))+1)))
		if int64(len(found)) < occurrence || found[occurrence-1][2*group] < 0 {
			n.null(row)
			return "", nil
		}
		match := found[occurrence-1][2*group:]
		return s[match[0]:match[1]], nil
	}))
}

func locateMatch(n *node) {
	n.ints(withRegexp(n, "", func(re *expression, row int32) (int64, error) {
		s := n.textAt(0, row)
		if found := re.find(s, 1); found != nil {
			return int64(utf8.RuneCountInString(s[:found[0][0]])) + 1, nil
		}
		return 0, nil
	}))
}

func countMatches(n *node) {
	n.ints(withRegexp(n, "", func(re *expression, row int32) (int64, error) {
		return int64(len(re.find(n.textAt(0, row), -1))), nil
	}))
}

func replaceMatches(n *node) {
	var dst []byte
	n.texts(withRegexp(n, n.word(3), func(re *expression, row int32) (string, error) {
		s, done := n.textAt(0, row), 0
		dst = dst[:0]
		for _, match := range re.find(s, -1) {
			dst, done = expand(append(dst, s[done:match[0]]...), n.textAt(2, row), s, match), match[1]
			if len(dst)+len(s)-done > maxText {
				return "", errTooLong
			}
		}
		dst = append(dst, s[done:]...)
		return n.arena.String(dst), nil
	}))
}

// expand adds a replacement, with \0 to \9 as groups and \\ as a backslash.
func expand(dst []byte, template, s string, match []int) []byte {
	for i := 0; i < len(template) && len(dst) <= maxText; i++ {
		if template[i] == '\\' && i+1 < len(template) {
			switch group := int(template[i+1] - '0'); {
			case template[i+1] == '\\':
				i++
			case group <= 9:
				if 2*group < len(match) && match[2*group] >= 0 {
					dst = append(dst, s[match[2*group]:match[2*group+1]]...)
				}
				i++
				continue
			}
		}
		dst = append(dst, template[i])
	}
	return dst
}
