package plan

import (
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weir-cql/weir/lang"
)

// Format writes an expression for people to read, with the names of its input's columns.
func (e *Expr) Format(columns []lang.Column) string {
	switch e.Kind {
	case ConstantExpr:
		return formatConstant(e.Type, e.Value)
	case ColumnExpr:
		return columns[e.Column].Name
	case TimeExpr:
		return "NOW()"
	}
	infix := len(e.Args) == 2 && (!unicode.IsLetter(rune(e.Function[0])) || infixWords[e.Function])
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		args[i] = arg.Format(columns)
		if infix && len(arg.Args) == 2 && e.Function != FuncAnd {
			args[i] = "(" + args[i] + ")"
		}
	}
	switch {
	case infix:
		return args[0] + " " + e.Function + " " + args[1]
	case strings.HasPrefix(e.Function, "IS ") && len(args) == 1:
		return args[0] + " " + e.Function
	case e.Function == "CAST":
		return "CAST(" + args[0] + " AS " + e.Type.String() + ")"
	}
	return e.Function + "(" + list(args) + ")"
}

var infixWords = map[string]bool{FuncAnd: true, "OR": true, "XOR": true, FuncNotDistinct: true, "IS DISTINCT FROM": true}

func formatConstant(t lang.Type, v lang.Value) string {
	if v.Null {
		return "NULL"
	}
	switch t.Kind {
	case lang.Boolean:
		return strings.ToUpper(strconv.FormatBool(v.Int != 0))
	case lang.BigInt:
		return strconv.FormatInt(v.Int, 10)
	case lang.Double:
		return strconv.FormatFloat(v.Float, 'g', -1, 64)
	case lang.Timestamp:
		return "TIMESTAMP '" + time.Unix(0, v.Int).UTC().Format(time.RFC3339Nano) + "'"
	case lang.Interval:
		return lang.FormatDuration(v.Int)
	case lang.Decimal:
		return v.Text
	}
	return lang.QuoteString(v.Text)
}

func list(items []string) string { return strings.Join(items, ", ") }

// By names the key columns of a node for EXPLAIN, or is empty if there are none.
func By(n *Node, keys []int) string {
	if len(keys) == 0 {
		return ""
	}
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = n.Columns[key].Name
	}
	return " per " + list(names)
}

func liveNames(n *Node) string {
	var names []string
	for _, c := range n.Columns {
		if c.Type.Kind != lang.Null {
			names = append(names, c.Name)
		}
	}
	return list(names)
}

func orderText(n *Node, order []SortColumn) string {
	keys := make([]string, len(order))
	for i, key := range order {
		keys[i] = n.Columns[key.Column].Name
		if key.Descending {
			keys[i] += " DESC"
		}
	}
	return "by " + list(keys)
}

// Format writes an aggregate call for people to read.
func (a Aggregation) Format(columns []lang.Column) string {
	switch {
	case a.Arg == nil:
		return a.Function + "(*)"
	case a.Distinct:
		return a.Function + "(DISTINCT " + a.Arg.Format(columns) + ")"
	}
	return a.Function + "(" + a.Arg.Format(columns) + ")"
}

func callsText(input *Node, calls []Aggregation) string {
	texts := make([]string, len(calls))
	for i, call := range calls {
		texts[i] = call.Format(input.Columns)
	}
	return list(texts)
}
