package lang

import (
	"fmt"
	"reflect"
	"strings"
	"time"
)

// dump writes a tree on one line, without spans or empty fields.
func dump(node any) string {
	switch n := node.(type) {
	case Name:
		return n.Text
	case Type:
		return n.String()
	case *Type:
		return n.String()
	case *Count:
		return fmt.Sprint(n.N)
	case *Path:
		return strings.Join(mapped(n.Parts, func(part Name) string { return QuoteName(part.Text) }), ".")
	case *Star:
		return strings.TrimPrefix(n.Source.Text+".*", ".")
	case *Binary:
		return "(" + dump(n.Left) + " " + n.Op + " " + dump(n.Right) + ")"
	case *Unary:
		return "(" + n.Op + " " + dump(n.Operand) + ")"
	case *Duration:
		if n.Bare != "" {
			return n.Bare + "~" + time.Duration(n.Nanos).String()
		}
		return time.Duration(n.Nanos).String()
	case *Literal:
		switch n.Kind {
		case StringLiteral:
			return QuoteString(n.Text)
		case QuotedLiteral:
			return `"` + n.Text + `"`
		case TimestampLiteral:
			return "@" + n.Text
		}
		return n.Text
	case *Call:
		rest := *n
		rest.Name, rest.Args = Name{}, nil
		return upper(n.Name.Text) + "(" + dumpList(reflect.ValueOf(n.Args)) + ")" + strings.TrimSuffix("{"+dumpFields(rest)+"}", "{}")
	case SelectItem:
		return strings.TrimSuffix(dump(n.Expr)+" AS "+n.Alias.Text, " AS ")
	case *Query:
		if reflect.DeepEqual(n, &Query{Span: n.Span, Body: n.Body}) {
			return dump(n.Body)
		}
	case *Source:
		if n.Name.Text != "" && reflect.DeepEqual(n, &Source{Span: n.Span, Name: n.Name}) {
			return n.Name.Text
		}
	case *RowPattern:
		if n.Kind == RowVariable {
			return n.Variable.Text
		}
		head := []string{"", "seq", "alt", "", "permute", "exclude", "start", "end"}[n.Kind]
		if n.Kind == RowRepeat {
			head = fmt.Sprintf("%d..%d%s", n.Min, n.Max, map[bool]string{true: "?"}[n.Reluctant])
		}
		return head + "(" + dumpList(reflect.ValueOf(n.Operands)) + ")"
	case *EventPattern:
		switch n.Kind {
		case EventSource:
			source := strings.TrimPrefix(n.Variable.Text+":="+n.Stream.Text, ":=")
			if n.Filter != nil {
				source += dump(n.Filter)
			}
			return source
		case EventWithin:
			return "within(" + dump(n.Operands[0]) + ", " + dump(n.Within) + ")"
		}
		return []string{"", "every", "not", "and", "or", "then"}[n.Kind] + "(" + dumpList(reflect.ValueOf(n.Operands)) + ")"
	case WindowKind:
		return []string{"unbounded", "now", "range", "rows", "tumble", "hop", "session"}[n]
	}
	switch v := reflect.Indirect(reflect.ValueOf(node)); v.Kind() {
	case reflect.Slice:
		return "[" + dumpList(v) + "]"
	case reflect.Struct:
		return v.Type().Name() + "{" + dumpFields(v.Interface()) + "}"
	}
	return fmt.Sprint(node)
}

func dumpList(list reflect.Value) string {
	var items []string
	for i := range list.Len() {
		items = append(items, dump(list.Index(i).Interface()))
	}
	return strings.Join(items, ", ")
}

func dumpFields(node any) string {
	var fields []string
	for field, value := range reflect.ValueOf(node).Fields() {
		switch {
		case field.Name == "Span" || value.IsZero():
		case field.Anonymous:
			fields = append(fields, dumpFields(value.Interface()))
		case value.Kind() == reflect.Bool:
			fields = append(fields, field.Name)
		default:
			fields = append(fields, field.Name+":"+dump(value.Interface()))
		}
	}
	return strings.Join(fields, " ")
}
