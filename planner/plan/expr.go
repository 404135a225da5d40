// Package plan is the operator graph that the planner makes and the runtime runs. It is plain data.
package plan

import (
	"slices"

	"github.com/weir-cql/weir/lang"
)

// ExprKind says where an expression's value comes from.
type ExprKind uint8

// The kinds of expression.
const (
	ConstantExpr ExprKind = iota // Value
	ColumnExpr                   // the input's column at Column
	TimeExpr                     // the time of the row's step
	CallExpr                     // Function of Args; operators and casts are functions too
)

// Expr is a typed expression with every cast spelt out. It is never changed once made.
type Expr struct {
	Kind     ExprKind
	Type     lang.Type
	Value    lang.Value
	Column   int
	Function string
	Args     []*Expr
	// Native is set if the function is written in Go.
	Native Native `json:"-"`
}

// Native is a function of values that are not NULL. It keeps no hold of the slice.
type Native func(args []lang.Value) (lang.Value, error)

// The functions that the planner itself looks for.
const (
	FuncAnd         = "AND"
	FuncEqual       = "="
	FuncNotDistinct = "IS NOT DISTINCT FROM"
)

// Constant makes a constant.
func Constant(t lang.Type, v lang.Value) *Expr { return &Expr{Kind: ConstantExpr, Type: t, Value: v} }

// NullOf makes a NULL of a type.
func NullOf(t lang.Type) *Expr { return Constant(t, lang.Value{Null: true}) }

// Integer makes a BIGINT constant.
func Integer(n int64) *Expr { return Constant(lang.BigInt.Type(), lang.Value{Int: n}) }

// ColumnAt reads an input column.
func ColumnAt(column int, t lang.Type) *Expr { return &Expr{Kind: ColumnExpr, Type: t, Column: column} }

// StepTime reads the time of the row's step.
func StepTime() *Expr { return &Expr{Kind: TimeExpr, Type: lang.Timestamp.Type()} }

// Equal reports whether two expressions are the same tree.
func (e *Expr) Equal(other *Expr) bool {
	if e == nil || other == nil {
		return e == other
	}
	return e.Kind == other.Kind && e.Type == other.Type && e.Value == other.Value && e.Column == other.Column &&
		e.Function == other.Function && slices.EqualFunc(e.Args, other.Args, (*Expr).Equal)
}

// Visit calls visit for e and all below it. A nil e has nothing.
func (e *Expr) Visit(visit func(*Expr)) {
	if e == nil {
		return
	}
	visit(e)
	for _, arg := range e.Args {
		arg.Visit(visit)
	}
}

// Rewrite copies e, putting what replace returns in place of a subtree, unless that is nil.
func (e *Expr) Rewrite(replace func(*Expr) *Expr) *Expr {
	if e == nil {
		return nil
	}
	if replaced := replace(e); replaced != nil {
		return replaced
	}
	copied := *e
	copied.Args = make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		copied.Args[i] = arg.Rewrite(replace)
	}
	return &copied
}

// MapColumns copies e, putting what replace returns in place of each column that it reads.
func (e *Expr) MapColumns(replace func(column *Expr) *Expr) *Expr {
	return e.Rewrite(func(e *Expr) *Expr {
		if e.Kind != ColumnExpr {
			return nil
		}
		return replace(e)
	})
}

// Shift copies e for an input whose columns stand some places further on.
func (e *Expr) Shift(by int) *Expr {
	return e.MapColumns(func(c *Expr) *Expr { return ColumnAt(c.Column+by, c.Type) })
}

// Aggregation is one aggregate call.
type Aggregation struct {
	// Function is the canonical name, such as SUM.
	Function string
	// Arg is nil for COUNT(*). A FILTER is folded into it, as a NULL for the rows that it rejects.
	Arg *Expr
	// Order is what LISTAGG sorts by, if it has WITHIN GROUP.
	Order      *Expr
	Descending bool
	Distinct   bool
	// Set, unless it is 0, is the same for the DISTINCT calls of a node whose Args are equal wherever neither is NULL.
	Set int `json:",omitempty"`
	// Parameter is a percentile's fraction, or LISTAGG's separator.
	Parameter lang.Value
	Type      lang.Type
}

// Departure says how rows leave an aggregate's groups, and so how little it may keep.
type Departure uint8

// How rows leave.
const (
	NeverLeave   Departure = iota // only with the whole group
	LeaveInOrder                  // each group's oldest row first
	LeaveAnyhow
)
