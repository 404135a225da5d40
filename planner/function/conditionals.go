package function

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

func conditionals() topic {
	return topic{"Conditions", []Entry{
		{Name: "COALESCE", Aliases: []string{"NVL", "IFNULL"}, Signature: "COALESCE(x, ...)", rule: alike("COALESCE", 1), safe: true,
			Help: "The first argument that is not NULL.", Example: "COALESCE(NULL, 7)", Result: "7"},
		{Name: "NULLIF", Signature: "NULLIF(x, y)", rule: counted("NULLIF", 2, 2, nullIf),
			Help: "NULL if x equals y, or else x.", Example: "NULLIF(0, 0)", Result: "null"},
		{Name: "NVL2", Signature: "NVL2(x, present, absent)", rule: counted("NVL2", 3, 3, ifPresent),
			Help: "The second argument, or the third if x is NULL.", Example: "NVL2(NULL, 'some', 'none')", Result: `"none"`},
		{Name: "IF", Aliases: []string{"IIF"}, Signature: "IF(condition, then, otherwise)", rule: counted("IF", 3, 3, choose),
			Help: "A CASE with one condition.", Example: "IF(2 > 1, 'yes', 'no')", Result: `"yes"`},
		{Name: "DECODE", Signature: "DECODE(x, key, value, ... [, otherwise])", rule: counted("DECODE", 3, 0, decode),
			Help: "The value after the first key that equals x. Here NULL equals NULL.", Example: "DECODE(2, 1, 'one', 2, 'two', 'many')", Result: `"two"`},
		{Name: "GREATEST", Signature: "GREATEST(x, ...)", rule: alike("GREATEST", 1), safe: true,
			Help: "The largest argument that is not NULL.", Example: "GREATEST(1, NULL, 3)", Result: "3"},
		{Name: "LEAST", Signature: "LEAST(x, ...)", rule: alike("LEAST", 1), safe: true,
			Help: "The smallest argument that is not NULL.", Example: "LEAST('pear', 'fig')", Result: `"fig"`},
		{Name: "MAX", Signature: "MAX(x, y, ...)", rule: alike("MAX", 2), safe: true,
			Help: "The largest argument, or NULL if any is NULL.", Example: "MAX(1, 1.5)", Result: "1.5"},
		{Name: "MIN", Signature: "MIN(x, y, ...)", rule: alike("MIN", 2), safe: true,
			Help: "The smallest argument, or NULL if any is NULL.", Example: "MIN(1, NULL)", Result: "null"},
	}}
}

// alike types a function that returns one of its arguments.
func alike(name string, least int) rule {
	return counted(name, least, 0, func(args []*plan.Expr) (*plan.Expr, error) {
		t, err := unify("mix", args)
		if err != nil {
			return nil, err
		}
		if t.Kind == lang.Null {
			return plan.NullOf(t), nil
		}
		if t.Kind == lang.JSON && name != "COALESCE" {
			err = makeComparable(args)
		}
		return call(name, t, args...), err
	})
}

func nullIf(args []*plan.Expr) (*plan.Expr, error) {
	if err := CheckRepeats(args[0], 2); err != nil {
		return nil, err
	}
	return Switch("=", args[0], []*plan.Expr{args[1], plan.NullOf(args[0].Type), args[0]})
}

func ifPresent(args []*plan.Expr) (*plan.Expr, error) {
	return Call("CASE", call("IS NOT NULL", lang.Boolean.Type(), args[0]), args[1], args[2])
}

func decode(args []*plan.Expr) (*plan.Expr, error) {
	return Switch(plan.FuncNotDistinct, args[0], args[1:])
}
