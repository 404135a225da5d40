package expr_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/bind"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/expr"
	"github.com/weir-cql/weir/runtime/scalar"
)

func parse(t testing.TB, text string) lang.Expr {
	t.Helper()
	statements, err := lang.Parse(&lang.File{Name: "test", Text: "INSERT INTO t VALUES (" + text + ");"}, nil)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return statements[0].(*lang.Insert).Rows[0].Items[0]
}

var columns = []lang.Column{
	{Name: "x", Type: lang.BigInt.Type()}, {Name: "y", Type: lang.BigInt.Type()}, {Name: "f", Type: lang.Double.Type()},
	{Name: "d", Type: lang.Type{Kind: lang.Decimal, Precision: 10, Scale: 2}}, {Name: "s", Type: lang.Varchar.Type()},
	{Name: "j", Type: lang.JSON.Type()}, {Name: "t", Type: lang.Timestamp.Type()},
}

func resolve(e lang.Expr) (*plan.Expr, error) {
	if path, ok := e.(*lang.Path); ok {
		for i, c := range columns {
			if c.Name == path.Parts[0].Text {
				return bind.Fields(plan.ColumnAt(i, c.Type), path.Parts[1:])
			}
		}
	}
	return nil, nil
}

func newBatch() *column.Batch {
	var types []lang.Type
	for _, c := range columns {
		types = append(types, c.Type)
	}
	return column.NewBatch(types)
}

func compile(t testing.TB, e *plan.Expr, err error) *expr.Program {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	p, err := expr.Compile(e)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func program(t testing.TB, text string) *expr.Program {
	t.Helper()
	e, err := bind.Expr(parse(t, text), resolve)
	return compile(t, e, err)
}

// outcome gives the first row's value as JSON, or the refusal or row error.
func outcome(t *testing.T, text string, b *column.Batch) string {
	t.Helper()
	e, err := bind.Expr(parse(t, text), resolve)
	if problem, ok := errors.AsType[*lang.Diagnostic](err); ok {
		if problem.Span.File == nil {
			t.Errorf("%s: the error has no place", text)
		}
		return strings.TrimSuffix("refused: "+problem.Message+"; "+problem.Hint, "; ")
	}
	result, failures := compile(t, e, err).Eval(b)
	if len(failures) > 0 {
		return "fails: " + failures[0].Reason
	}
	return string(scalar.AppendJSON(nil, result, 0))
}
