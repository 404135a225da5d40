package expr_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/bind"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/aggregate"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/scalar"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/functions.md")

func TestExamples(t *testing.T) {
	for _, entry := range function.All() {
		evaluate := func() string { return outcome(t, entry.Example, sampleRow()) }
		if entry.Aggregate {
			evaluate = func() string { return aggregated(t, entry.Example) }
		}
		if got := evaluate(); got != entry.Result {
			t.Errorf("%s gives %s, not %s", entry.Example, got, entry.Result)
		}
	}
}

func aggregated(t *testing.T, text string) string {
	b := column.NewBatch([]lang.Type{lang.BigInt.Type()})
	var steps []aggregate.Instruction
	for row, x := range []lang.Value{{Int: 4}, {Int: 1}, {Null: true}, {Int: 1}, {Int: 10}} {
		b.AppendRow(column.Step{}, column.Enter, x)
		steps = append(steps, aggregate.Instruction{Row: int32(row), Action: aggregate.Add})
	}
	a, err := bind.Aggregation(parse(t, text).(*lang.Call), resolve)
	in, out := aggregate.Input{Groups: 1}, column.Vector{Type: a.Type}
	in.Arg, _ = compile(t, a.Arg, err).Eval(b)
	if a.Order != nil {
		in.Order, _ = compile(t, a.Order, nil).Eval(b)
	}
	bank, err := aggregate.NewBank([]plan.Aggregation{a}, plan.NeverLeave)
	if err != nil {
		t.Fatal(err)
	}
	bank.Run(append(steps, aggregate.Instruction{Action: aggregate.Emit}), []aggregate.Input{in}, []*column.Vector{&out})
	return string(scalar.AppendJSON(nil, &out, 0))
}

func TestReferenceIsCurrent(t *testing.T) {
	const (
		path = "../../docs/functions.md"
		mark = "<!-- The rest is generated: go test ./runtime/expr -run Reference -update -->\n"
	)
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(page), mark)
	current := prose + mark + tables()
	if *update {
		if err := os.WriteFile(path, []byte(current), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if current != string(page) {
		t.Error("docs/functions.md is out of date; run this test with -update")
	}
}

func tables() string {
	var lines []string
	topic := ""
	cell := strings.NewReplacer("|", `\|`, "\n", "`<br>`").Replace
	for _, entry := range function.All() {
		if entry.Topic != topic {
			topic = entry.Topic
			lines = append(lines, "", "## "+topic, "", "| function | gives | example | result |", "| --- | --- | --- | --- |")
		}
		help := entry.Help
		if len(entry.Aliases) > 0 {
			help += " Also `" + strings.Join(entry.Aliases, "`, `") + "`."
		}
		lines = append(lines, fmt.Sprintf("| `%s` | %s | `%s` | `%s` |", cell(entry.Signature), cell(help), cell(entry.Example), cell(entry.Result)))
	}
	return strings.Join(lines, "\n") + "\n"
}
