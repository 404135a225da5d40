package expr

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/selector"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
)

// CompileSelector makes a condition that reads each property from its column, and no column of its batch.
// It never fails for a row.
func CompileSelector(root *selector.Node, property func(name string) *Mixed) (*Program, error) {
	p := new(Program)
	c := &selectorCompiler{run: &p.run, property: property}
	p.root = c.condition(root)
	return p, c.err
}

// selectorCall builds plan.FuncSelector, whose arguments are a selector, and each property's name and value.
func selectorCall(n *node) {
	root, err := selector.Parse(n.word(0))
	properties := make([]Mixed, len(n.args)/2+1) // the last stays NULL
	c := &selectorCompiler{run: n.run, err: err, property: func(name string) *Mixed {
		i := 0
		for i < len(properties)-1 && n.word(1+2*i) != name {
			i++
		}
		return &properties[i]
	}}
	var condition *node
	if err == nil {
		condition = c.condition(root)
	}
	n.eval = func(rows []int32) *column.Vector {
		if c.err != nil {
			n.begin()
			for _, row := range rows {
				n.fail(row, c.err)
			}
			return &n.out
		}
		properties[len(properties)-1].Reset(n.batch.Len())
		for i := range len(properties) - 1 {
			properties[i].Fill(n.args[2+2*i].eval(rows), n.batch.Len())
		}
		return condition.eval(rows)
	}
}

// selectorCompiler gives SQL's logic, which JMS shares, the tests that have JMS's rules of types.
type selectorCompiler struct {
	*run
	property func(name string) *Mixed
	err      error
}

func (c *selectorCompiler) newNode(args ...*node) *node {
	truth := lang.Boolean.Type()
	return &node{run: c.run, expr: &plan.Expr{Kind: plan.CallExpr, Type: truth}, out: column.Vector{Type: truth},
		args: args, in: make([]*column.Vector, len(args))}
}

func (c *selectorCompiler) logic(op selector.Op, args ...*node) *node {
	n := c.newNode(args...)
	logicBuilders()[string(op)](n)
	return n
}

func (c *selectorCompiler) connected(op selector.Op, parts []*selector.Node) *node {
	if half := len(parts) / 2; half > 0 {
		return c.logic(op, c.connected(op, parts[:half]), c.connected(op, parts[half:]))
	}
	return c.condition(parts[0])
}

func (c *selectorCompiler) condition(s *selector.Node) *node {
	switch s.Op {
	case selector.And, selector.Or:
		return c.connected(s.Op, s.Args)
	case selector.Not:
		return c.logic(s.Op, c.condition(s.Args[0]))
	case selector.Literal, selector.Identifier:
		v := c.operand(s)
		return c.test(func(row int32) form { return v.form(row) & asTruth }, func(row int32) bool { return v.ints[row&v.mask] != 0 }, v)
	case selector.IsNull:
		v := c.operand(s.Args[0])
		return c.test(func(int32) form { return asTruth }, func(row int32) bool { return v.form(row) == 0 }, v)
	case selector.In:
		var items []string
		for _, item := range s.Args[1:] {
			items = append(items, item.Value.Text)
		}
		return c.textTest(s.Args[0], setOf(items))
	case selector.Like:
		matches, err := compileLike(s.Args[1].Value.Text, s.Args[2].Value.Text, false)
		if err != nil {
			c.err = err
		}
		return c.textTest(s.Args[0], matches)
	}
	a, b := c.operand(s.Args[0]), c.operand(s.Args[1])
	return c.test(func(row int32) form { return min(a.form(row), b.form(row)) }, comparison(s.Op, a, b), a, b)
}

// test builds a condition that is NULL where known gives no form.
func (c *selectorCompiler) test(known func(row int32) form, holds func(row int32) bool, operands ...operand) *node {
	n := c.newNode()
	computed := slices.DeleteFunc(operands, func(o operand) bool { return o.compute == nil })
	prepare := func(rows []int32) {
		for _, o := range computed {
			o.compute(rows)
		}
	}
	n.eval = func(rows []int32) *column.Vector {
		prepare(rows)
		n.begin()
		for _, row := range rows {
			if known(row) == 0 {
				n.null(row)
			} else {
				n.out.Ints[row] = int64(bit(holds(row)))
			}
		}
		return &n.out
	}
	return n
}

func (c *selectorCompiler) textTest(name *selector.Node, holds func(string) bool) *node {
	v := c.operand(name)
	return c.test(v.form, func(row int32) bool { return v.forms[row]&asText != 0 && holds(v.texts[row]) })
}

// operand is a value for each row. A constant has one, and a mask of 0 that leads every row to it.
type operand struct {
	*Mixed
	mask    int32
	compute func(rows []int32)
}

func (o operand) form(row int32) form { return o.forms[row&o.mask] }

func (c *selectorCompiler) operand(s *selector.Node) operand {
	out := operand{Mixed: new(Mixed), mask: -1}
	switch {
	case s.Op == selector.Identifier:
		out.Mixed = c.property(s.Name)
	case s.Op == selector.Literal:
		out.mask = 0
		out.Reset(1)
		out.Set(0, s.Kind, s.Value)
	case s.Kind == lang.Boolean:
		condition := c.condition(s)
		out.compute = func(rows []int32) {
			truths := condition.eval(rows)
			out.Reset(c.batch.Len())
			for _, row := range rows {
				out.Set(int(row), lang.Boolean, truths.Value(int(row)))
			}
		}
	default:
		a, b := c.operand(s.Args[0]), c.operand(s.Args[1])
		// A chain such as a + b + c works in the memory of its first result.
		if a.compute != nil {
			out.Mixed = a.Mixed
		}
		out.compute = func(rows []int32) {
			for _, arg := range []operand{a, b} {
				if arg.compute != nil {
					arg.compute(rows)
				}
			}
			out.Extend(c.batch.Len())
			calculate(s.Op[0], out.Mixed, a, b, rows)
		}
	}
	return out
}

// calculate has Java's arithmetic, in which longs wrap. What Java would refuse is NULL.
func calculate(symbol byte, out *Mixed, a, b operand, rows []int32) {
	for _, row := range rows {
		i, j := row&a.mask, row&b.mask
		switch shared := a.forms[i] & b.forms[j]; {
		case shared&asNumber == 0, shared&asExact != 0 && symbol == '/' && b.ints[j] == 0:
			out.forms[row] = 0
		case shared&asExact != 0:
			out.setExact(int(row), selector.Calculate(symbol, a.ints[i], b.ints[j]))
		default:
			out.forms[row], out.floats[row] = asNumber, selector.Calculate(symbol, a.floats[i], b.floats[j])
		}
	}
}

// comparison is false for unlike types, whichever the operator.
func comparison(op selector.Op, a, b operand) func(row int32) bool {
	less := op == selector.Less || op == selector.AtMost || op == selector.Unequal
	greater := op == selector.Greater || op == selector.AtLeast || op == selector.Unequal
	equal := op == selector.Equal || op == selector.AtMost || op == selector.AtLeast
	unequal, orders := less && greater, less != greater
	return func(row int32) bool {
		i, j := row&a.mask, row&b.mask
		switch shared := a.forms[i] & b.forms[j]; {
		case shared&asExact != 0:
			x, y := a.ints[i], b.ints[j]
			return less && x < y || greater && x > y || equal && x == y
		case shared&asNumber != 0:
			x, y := a.floats[i], b.floats[j]
			return less && x < y || greater && x > y || equal && x == y || unequal && x != y
		case orders:
		case shared&asTruth != 0:
			return a.ints[i] == b.ints[j] == equal
		case shared&asText != 0:
			return a.texts[i] == b.texts[j] == equal
		}
		return false
	}
}
