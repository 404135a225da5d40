package function

import (
	"slices"
	"unicode/utf8"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

func operators() []Entry {
	a, b := boolean("a"), boolean("b")
	t, d := instant("t"), interval("d")
	swapped := func(args []*plan.Expr) (*plan.Expr, error) { return Call("*", args[1], args[0]) }
	like := one(lang.Boolean, text("s"), text("pattern"),
		param{name: "escape", kind: lang.Varchar, fallback: Text(`\`), settle: escapeCharacter, fixed: true})
	entries := []Entry{
		{Name: "+", forms: slices.Concat(arithmetic(widestScale), []form{
			gives(lang.Timestamp, t, d), gives(lang.Timestamp, d, t), gives(lang.Interval, d, d)}, signs(first))},
		{Name: "-", forms: slices.Concat(arithmetic(widestScale), []form{
			gives(lang.Interval, t, t), gives(lang.Timestamp, t, d), gives(lang.Interval, d, d)}, signs(negate))},
		{Name: "*", forms: append(arithmetic(productScale),
			gives(lang.Interval, d, integer("n")), gives(lang.Interval, d, double("n")),
			gives(lang.Interval, integer("n"), d).by(swapped), gives(lang.Interval, double("n"), d).by(swapped))},
		{Name: "/", forms: append(arithmetic(nil),
			gives(lang.Interval, d, integer("n")), gives(lang.Interval, d, double("n")), gives(lang.Double, d, d))},
		{Name: "%", forms: append(arithmetic(widestScale), gives(lang.Interval, d, d))},
		{Name: "||", rule: via("CONCAT")},
		{Name: "AND", forms: one(lang.Boolean, a, b), safe: true},
		{Name: "OR", forms: one(lang.Boolean, a, b), safe: true},
		{Name: "XOR", forms: []form{gives(lang.Boolean, a, b).by(via("<>"))}},
		{Name: "NOT", forms: one(lang.Boolean, a), safe: true},
		{Name: "IS NULL", forms: one(lang.Boolean, anything("x")), safe: true},
		{Name: "IS NOT NULL", forms: one(lang.Boolean, anything("x")), safe: true},
		{Name: "IS TRUE", forms: one(lang.Boolean, a), safe: true},
		{Name: "IS FALSE", forms: one(lang.Boolean, a), safe: true},
		{Name: "IS DISTINCT FROM", rule: distinctFrom},
		{Name: "IN", rule: counted("IN", 2, 0, in), safe: true},
		{Name: "CASE", rule: counted("CASE", 3, 0, choose), safe: true},
		{Name: "LIKE", forms: like, safe: true},
		{Name: "ILIKE", forms: like, safe: true},
		{Name: "REGEXP", forms: one(lang.Boolean, text("s"), pattern())},
		{Name: "[]", forms: []form{gives(lang.JSON, document("j"), integer("i")), gives(lang.JSON, document("j"), text("key"))}, safe: true},
		{Name: ".", forms: one(lang.JSON, document("j"), text("name")), safe: true},
		{Name: canonicalJSON, forms: one(lang.JSON, document("j")), safe: true},
	}
	for _, name := range []string{"=", "<>", "<", "<=", ">", ">=", plan.FuncNotDistinct} {
		entries = append(entries, Entry{Name: name, rule: counted(name, 2, 2, comparison(name)), safe: true})
	}
	return entries
}

// canonicalJSON rewrites a JSON value so that equal values have equal text. No script can spell its name.
const canonicalJSON = "CANONICAL JSON"

func arithmetic(scale func([]*plan.Expr) int) []form {
	return []form{gives(lang.BigInt, integer("a"), integer("b")), gives(lang.Double, double("a"), double("b")),
		gives(lang.Decimal, decimal("a"), decimal("b")).scaled(scale)}
}

func productScale(args []*plan.Expr) int {
	if widestScale(args) == lang.AnyScale {
		return lang.AnyScale
	}
	return int(args[0].Type.Scale) + int(args[1].Type.Scale)
}

func signs(build rule) []form {
	return []form{gives(lang.BigInt, integer("x")).by(build), gives(lang.Double, double("x")).by(build),
		gives(lang.Decimal, decimal("x")).by(build), gives(lang.Interval, interval("x")).by(build)}
}

func negate(args []*plan.Expr) (*plan.Expr, error) {
	if folded := negated(args[0]); folded != nil {
		return folded, nil
	}
	return call("NEGATE", args[0].Type, args...), nil
}

func escapeCharacter(s string) (string, error) {
	if utf8.RuneCountInString(s) > 1 {
		return "", refuse("ESCAPE takes one character, or '' for none")
	}
	return s, nil
}

// makeComparable gives expressions one type, in which equal values are stored alike.
func makeComparable(args []*plan.Expr) error {
	t, err := unify("compare", args)
	for i, arg := range args {
		switch t.Kind {
		case lang.Null:
			args[i] = plan.NullOf(lang.BigInt.Type())
		case lang.JSON:
			args[i] = call(canonicalJSON, t, arg)
		}
	}
	return err
}

func comparison(name string) rule {
	return func(args []*plan.Expr) (*plan.Expr, error) {
		if err := makeComparable(args); err != nil {
			return nil, err
		}
		return call(name, lang.Boolean.Type(), args...), nil
	}
}

func distinctFrom(args []*plan.Expr) (*plan.Expr, error) {
	same, err := Call(plan.FuncNotDistinct, args...)
	if err != nil {
		return nil, err
	}
	return Call("NOT", same)
}

// in types x IN (list). The constants of the list become one lookup, and the rest comparisons.
func in(args []*plan.Expr) (*plan.Expr, error) {
	operand, lookup := args[0], []*plan.Expr{args[0]}
	var tests []*plan.Expr
	for _, item := range args[1:] {
		// A JSON operand converts anew for each type that it meets.
		mixed := operand.Type.Kind == lang.JSON && len(lookup) > 1 && item.Type.Kind != lookup[1].Type.Kind
		if item.Kind == plan.ConstantExpr && !mixed {
			lookup = append(lookup, item)
			continue
		}
		test, err := Call("=", operand, item)
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	if len(lookup) > 1 {
		test, err := comparison("IN")(lookup)
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	if err := CheckRepeats(operand, len(tests)); err != nil {
		return nil, err
	}
	return Join("OR", tests), nil
}

// InLists turns (a, b) IN ((1, 2), (3, 4), ...) into one lookup, if the lists are many and hold only
// constants. It is given the same test as comparisons, which stay for rows that have a NULL.
func InLists(operands []*plan.Expr, lists [][]*plan.Expr, comparisons *plan.Expr) *plan.Expr {
	const manyLists = 16
	if len(lists) < manyLists {
		return comparisons
	}
	keys := make([]*plan.Expr, 1+len(lists))
	for i := range keys {
		keys[i] = call("JSON_ARRAY", lang.JSON.Type())
	}
	var present []*plan.Expr
	for position, operand := range operands {
		values := []*plan.Expr{operand}
		for _, list := range lists {
			if values = append(values, list[position]); !isConstant(list[position]) {
				return comparisons
			}
		}
		if operand.Type.Kind == lang.JSON || makeComparable(values) != nil {
			return comparisons
		}
		for i, value := range values {
			if value.Type.Kind == lang.Double {
				value = call("+", value.Type, value, plan.Constant(value.Type, lang.Value{})) // -0 prints unlike 0.
			}
			keys[i].Args = append(keys[i].Args, value)
		}
		present = append(present, call("IS NOT NULL", lang.Boolean.Type(), operand))
	}
	return call("CASE", lang.Boolean.Type(), Join("AND", present), call("IN", lang.Boolean.Type(), keys...), comparisons)
}

// Join puts AND or OR between one or more conditions, as a balanced tree.
func Join(operator string, conditions []*plan.Expr) *plan.Expr {
	if len(conditions) == 1 {
		return conditions[0]
	}
	half := len(conditions) / 2
	return call(operator, lang.Boolean.Type(), Join(operator, conditions[:half]), Join(operator, conditions[half:]))
}

// Condition returns e as a BOOLEAN, which it must be unless it is NULL or JSON.
func Condition(e *plan.Expr) (*plan.Expr, error) {
	if _, ok := distance(e, lang.Boolean); !ok {
		return nil, refuse("a condition must be BOOLEAN, and this is %s", e.Type).WithHint("compare it with something, as in x <> 0")
	}
	return Cast(e, lang.Boolean.Type())
}

// choose types a CASE: condition, value, ..., and the value otherwise.
func choose(args []*plan.Expr) (*plan.Expr, error) {
	if len(args)%2 == 0 {
		args = append(args, plan.NullOf(lang.Type{}))
	}
	last := len(args) - 1
	var values []*plan.Expr
	for i := 0; i < last; i += 2 {
		var err error
		if args[i], err = Condition(args[i]); err != nil {
			return nil, err
		}
		values = append(values, args[i+1])
	}
	values = append(values, args[last])
	t, err := unify("mix", values)
	if err != nil {
		return nil, err
	}
	for i, value := range values {
		args[min(2*i+1, last)] = value
	}
	return call("CASE", t, args...), nil
}

// Switch types a CASE over one operand: key, value, ..., and maybe the value otherwise.
// The operator says how the operand meets a key.
func Switch(operator string, operand *plan.Expr, branches []*plan.Expr) (*plan.Expr, error) {
	if err := CheckRepeats(operand, len(branches)/2); err != nil {
		return nil, err
	}
	args := slices.Clone(branches)
	for i := 0; i+1 < len(args); i += 2 {
		var err error
		if args[i], err = Call(operator, operand, args[i]); err != nil {
			return nil, err
		}
	}
	return Call("CASE", args...)
}
