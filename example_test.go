package weir_test

import (
	"context"
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/weir-cql/weir"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	type Payment struct {
		Brand  string
		Amount float64
	}
	ctx := context.Background()
	engine := must(weir.Open(ctx, weir.Config{}))
	defer func() { check(engine.Close()) }()

	big := must(engine.Select(ctx, `
		CREATE STREAM payments (brand VARCHAR, amount DOUBLE);
		SELECT brand, amount FROM payments WHERE amount > 500 LIMIT 2;`))
	check(weir.Send(ctx, engine, "payments", Payment{"Visa", 900}, Payment{"Visa", 20}, Payment{"Amex", 750}))
	for result, err := range weir.Results[Payment](ctx, big) {
		check(err)
		fmt.Println(result.Row.Brand, result.Row.Amount)
	}
	// Output:
	// Visa 900
	// Amex 750
}

func ExampleEngine_AdvanceTo() {
	ctx := context.Background()
	engine := must(weir.Open(ctx, weir.Config{VirtualTime: true}))
	defer func() { check(engine.Close()) }()

	must(engine.Exec(ctx, "CREATE STREAM clicks (page VARCHAR); CREATE QUERY recent AS SELECT COUNT(*) AS n FROM clicks [RANGE 1 MINUTE];"))
	recent := must(engine.Follow("recent", weir.Following{}))
	check(engine.Send(ctx, "clicks", weir.Row{"/"}, weir.Row{"/about"}))
	check(engine.AdvanceTo(ctx, time.Unix(3600, 0)))
	for result, err := range weir.Results[weir.Row](ctx, recent) {
		check(err)
		if fmt.Println(result.Time.Format(time.TimeOnly), result.Leaves, result.Row); result.Row[0] == int64(0) {
			break
		}
	}
	// Output:
	// 00:00:00 false [2]
	// 00:01:00 true [2]
	// 00:01:00 false [0]
}

func ExampleNewSource() {
	type Reading struct {
		At      time.Time
		Celsius float64
	}
	readings := weir.NewSource(func(context.Context) iter.Seq2[Reading, error] {
		return func(yield func(Reading, error) bool) {
			for second := range int64(4) {
				if !yield(Reading{time.Unix(second, 0), float64(20 + second)}, nil) {
					return
				}
			}
		}
	})
	ctx := context.Background()
	engine := must(weir.Open(ctx, weir.Config{Sources: map[string]weir.Source{"readings": readings}}))
	defer func() { check(engine.Close()) }()

	means := must(engine.Select(ctx, "SELECT AVG(celsius) AS mean FROM 'go://readings' TIMESTAMP BY at [TUMBLE 2 SECONDS]"))
	check(means.Each(ctx, func(c *weir.Chunk) error {
		_, err := fmt.Printf("%s", c.TimedJSON())
		return err
	}))
	// Output:
	// {"time":"1970-01-01T00:00:02Z","op":"+","row":{"mean":20.5}}
	// {"time":"1970-01-01T00:00:04Z","op":"+","row":{"mean":22.5}}
}

type complaints struct {
	*testing.T
	said []string
}

func (c *complaints) Errorf(format string, values ...any) {
	c.said = append(c.said, fmt.Sprintf(format, values...))
}

func TestGoldenFilesRunFromGoTest(t *testing.T) {
	weir.Golden{}.Test(t, "testdata/windows")

	b, c := openEngine(t, weir.Config{}), &complaints{T: t}
	b.write("x.cql", "SELECT 1 AS n")
	b.write("x.golden", "q1 @0 + {\"n\":2}\n")
	if (weir.Golden{}).Test(c, b.folder); len(c.said) != 1 {
		t.Errorf("a wrong golden file gives %q", c.said)
	}
}
