package weir_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weir-cql/weir"
)

func ExampleFunc2() {
	mask := weir.Func2("mask", func(card string, shown int) (string, error) {
		if shown > len(card) {
			return "", errors.New("the number is too short")
		}
		return strings.Repeat("*", len(card)-shown) + card[len(card)-shown:], nil
	})
	ctx := context.Background()
	engine := must(weir.Open(ctx, weir.Config{Functions: []weir.Function{mask}}))
	defer func() { check(engine.Close()) }()

	for result, err := range weir.Results[weir.Row](ctx, must(engine.Select(ctx, "SELECT mask('12345678', 4), mask(NULL, 4)"))) {
		fmt.Println(result.Row, err)
	}
	// Output: [****5678 <nil>] <nil>
}

func ExampleFunc3() {
	clamp := weir.Func3("clamp", func(n, low, high int) (int, error) { return min(max(n, low), high), nil })
	fmt.Print(must(weir.Trace(context.Background(), weir.Options{}, weir.Script{Text: "SELECT clamp(12, 0, 9) AS n"}, clamp)))
	// Output: q1 @0 + {"n":9}
}

func TestGoFunctionsFailByTheRowAndOutlastRestarts(t *testing.T) {
	config := weir.Config{State: t.TempDir(), Functions: []weir.Function{weir.Func1("share", func(n int8) (float64, error) { return float64(12 / n), nil })}}
	b := openEngine(t, config)
	b.exec("CREATE STREAM s (n INT); CREATE TABLE t (n DOUBLE); CREATE QUERY q AS SELECT SUM(share(n)) AS n FROM s;")
	b.send("s", 3, 0, 1000)
	b.holds("q", "+,n:4")
	b.selects("SELECT COUNT(*) AS n FROM errors WHERE reason LIKE '%panicked%' OR reason LIKE '%does not fit%' HAVING COUNT(*) = 2", "+,n:2")
	b.refuses("UPDATE t SET n = share(1)", "written in Go")
	b.refuses("SELECT share(1, 2)", "takes 1 arguments")
	b.reopen(config)
	b.send("s", 6)
	b.holds("q", "+,n:6")
	if _, err := weir.Open(b.ctx, weir.Config{Functions: []weir.Function{weir.Func1("abs", func(n int) (int, error) { return n, nil })}}); err == nil {
		t.Error("a built-in function has been replaced")
	}
}
