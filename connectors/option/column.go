package option

import (
	"fmt"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/scalar"
)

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
