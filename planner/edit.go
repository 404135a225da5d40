package planner

import (
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/bind"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

// edit plans an UPDATE, or without assignments a DELETE.
func (p *Planner) edit(statement lang.Node, name lang.Name, filter lang.Expr, assignments []lang.Assignment) Effect {
	table := p.find(name)
	if table.kind != tableEntry {
		fail(lang.ErrorAt(name, "`%s` is a %s, and only a table's rows can be changed", table.name, strings.ToLower(table.kind)))
	}
	needTurn(statement, table)
	b := p.newQuery("").fixedBinder(table.held.named(table.name, nil), "UPDATE or DELETE")
	edit := plan.Edit{Where: function.Truth(true)}
	if filter != nil {
		edit.Where = b.condition(filter)
		edit.Key = keyIn(edit.Where, table.keys)
	}
	if len(assignments) > 0 {
		edit.Set = columnsOf(b.node, 0, len(table.columns))
	}
	for _, assignment := range assignments {
		place := columnNamed(table.columns, assignment.Column)
		value, err := function.Assign(b.value(assignment.Value), table.columns[place].Type)
		edit.Set[place] = must(value, bind.Place(err, assignment.Value))
	}
	refuseNative(statement, append(slices.Clone(edit.Set), edit.Where)...)
	values := append(nullsLike(table.columns), function.Text(must(edit.Encode())))
	return Effect{Feed: table.feed, Rows: []Row{{At: statement, Values: values}}}
}

// keyIn returns the constants that a condition says some columns equal, or nil unless it says so of all.
func keyIn(condition *plan.Expr, columns []int) []*plan.Expr {
	key := make([]*plan.Expr, len(columns))
	for _, part := range conjuncts(condition) {
		for i := 0; part.Function == plan.FuncEqual && i < len(part.Args); i++ {
			read, value := part.Args[i], part.Args[1-i]
			if at := slices.Index(columns, read.Column); at >= 0 && read.Kind == plan.ColumnExpr && read.Type == value.Type &&
				read.Type.Kind != lang.JSON && readsOnly(0, 0, value) {
				key[at] = value
			}
		}
	}
	if slices.Contains(key, nil) {
		return nil
	}
	return key
}

// refuseNative keeps Go functions out of an edit, which travels to its table as text.
func refuseNative(at lang.Node, exprs ...*plan.Expr) {
	for _, e := range exprs {
		e.Visit(func(e *plan.Expr) {
			if e.Native != nil {
				fail(lang.ErrorAt(at, "UPDATE and DELETE cannot call %s, which is written in Go", e.Function))
			}
		})
	}
}
