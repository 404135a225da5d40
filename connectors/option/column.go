package option

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/scalar"
)

// Columns returns the names in an option that lists columns, or nil if it is not given.
func (s *Set) Columns(name string) (names []string) {
	text, given := s.Lookup(name)
	if !given {
		return nil
	}
	for column := range strings.SplitSeq(text, ",") {
		names = append(names, strings.TrimSpace(column))
	}
	if slices.Contains(names, "") {
		s.Reject(name, "a column's name, or several with commas between them", "")
		return nil
	}
	return names
}

// FindKey is FindColumn for the names in the option key.
func FindKey(names []string, columns []lang.Column) (key []int, err error) {
	for _, name := range names {
		i, err := FindColumn("key", "key", name, columns)
		if err != nil {
			return nil, err
		}
		key = append(key, i)
	}
	return key, nil
}

// FindColumn returns the index of the result's column that an option names, or an *Error. The role is such as "key".
func FindColumn(option, role, name string, columns []lang.Column) (int, error) {
	var found []int
	names := make([]string, len(columns))
	for i, c := range columns {
		if names[i] = c.Name; strings.EqualFold(name, c.Name) {
			found = append(found, i)
		}
	}
	switch {
	case found == nil:
		return 0, &Error{Name: option, Message: fmt.Sprintf("the %s %s is not a column of the result", role, scalar.Quote(name)),
			Hint: lang.DidYouMean(name, names)}
	case len(found) > 1:
		return 0, &Error{Name: option, Message: fmt.Sprintf("the result has several columns named %s", scalar.Quote(name)),
			Hint: "give the " + role + "'s column an alias of its own"}
	}
	return found[0], nil
}
