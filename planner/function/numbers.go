package function

import (
	"math"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

func numbers() topic {
	x := double("x")
	ofOne, ofTwo := one(lang.Double, x), one(lang.Double, x, double("y"))
	bits := one(lang.BigInt, integer("a"), integer("b"))
	whole := []form{gives(lang.BigInt, integer("x")).by(first), gives(lang.Double, x),
		gives(lang.Decimal, decimal("x")).scaled(func([]*plan.Expr) int { return 0 })}
	places := integer("places").or(plan.Integer(0))
	rounded := []form{gives(lang.BigInt, integer("x"), places), gives(lang.Double, x, places),
		gives(lang.Decimal, decimal("x"), places).scaled(roundedScale)}
	var remainders []form
	for _, f := range arithmetic(nil) {
		remainders = append(remainders, f.by(via("%")))
	}
	pi := func([]*plan.Expr) (*plan.Expr, error) {
		return plan.Constant(lang.Double.Type(), lang.Value{Float: math.Pi}), nil
	}
	return topic{"Numbers", []Entry{
		{Name: "ABS", forms: []form{gives(lang.BigInt, integer("x")), gives(lang.Double, x),
			gives(lang.Decimal, decimal("x")).scaled(widestScale), gives(lang.Interval, interval("x"))},
			Help: "The value without its sign.", Example: "ABS(-4)", Result: "4"},
		{Name: "SIGN", Aliases: []string{"SIGNUM"}, forms: ofOne, Help: "-1, 0 or 1.", Example: "SIGN(-2.5)", Result: "-1"},
		{Name: "CEIL", Aliases: []string{"CEILING"}, forms: whole, Help: "The nearest whole number that is not below x.", Example: "CEIL(2.1)", Result: "3"},
		{Name: "FLOOR", forms: whole, Help: "The nearest whole number that is not above x.", Example: "FLOOR(-2.1)", Result: "-3"},
		{Name: "ROUND", forms: rounded, Help: "Rounds to a number of decimal places, 0 by default. A half goes away from zero.", Example: "ROUND(2.675e0, 2)", Result: "2.68"},
		{Name: "TRUNC", Aliases: []string{"TRUNCATE"}, forms: rounded, Help: "Cuts off the digits after a number of decimal places.", Example: "TRUNC(1299, -2)", Result: "1200"},
		{Name: "RINT", forms: ofOne, Help: "Rounds to a whole number. A half goes to the even one.", Example: "RINT(2.5)", Result: "2"},
		{Name: "MOD", forms: remainders, Help: "The remainder, with the sign of a. The same as a % b.", Example: "MOD(-7, 3)", Result: "-1"},
		{Name: "POWER", Aliases: []string{"POW"}, forms: ofTwo, Help: "x to the power of y.", Example: "POWER(2, 10)", Result: "1024"},
		{Name: "SQRT", forms: ofOne, Help: "The square root.", Example: "SQRT(2.25)", Result: "1.5"},
		{Name: "CBRT", forms: ofOne, Help: "The cube root.", Example: "CBRT(27)", Result: "3"},
		{Name: "HYPOT", forms: ofTwo, Help: "The length of the vector (x, y).", Example: "HYPOT(3, 4)", Result: "5"},
		{Name: "EXP", forms: ofOne, Help: "e to the power of x.", Example: "EXP(0)", Result: "1"},
		{Name: "EXPM1", forms: ofOne, Help: "EXP(x) - 1, accurate near 0.", Example: "EXPM1(0)", Result: "0"},
		{Name: "LN", forms: ofOne, Help: "The natural logarithm.", Example: "LN(1)", Result: "0"},
		{Name: "LOG", forms: []form{gives(lang.Double, x).by(via("LOG10")), gives(lang.Double, double("base"), x)},
			Help: "The logarithm to a base, 10 by default.", Example: "LOG(2, 8)", Result: "3"},
		{Name: "LOG10", forms: ofOne, Help: "The logarithm to base 10.", Example: "LOG10(1000)", Result: "3"},
		{Name: "LOG2", forms: ofOne, Help: "The logarithm to base 2.", Example: "LOG2(1024)", Result: "10"},
		{Name: "LOG1P", Aliases: []string{"LOG1"}, forms: ofOne, Help: "LN(1 + x), accurate near 0.", Example: "LOG1P(0)", Result: "0"},
		{Name: "PI", forms: []form{gives(lang.Double).by(pi)}, Help: "The number π.", Example: "PI()", Result: "3.141592653589793"},
		{Name: "SIN", forms: ofOne, Help: "The sine of x radians.", Example: "SIN(PI() / 2)", Result: "1"},
		{Name: "COS", forms: ofOne, Help: "The cosine of x radians.", Example: "COS(PI())", Result: "-1"},
		{Name: "TAN", forms: ofOne, Help: "The tangent of x radians.", Example: "TAN(0)", Result: "0"},
		{Name: "ASIN", forms: ofOne, Help: "The angle whose sine is x.", Example: "ASIN(1)", Result: "1.5707963267948966"},
		{Name: "ACOS", forms: ofOne, Help: "The angle whose cosine is x.", Example: "ACOS(1)", Result: "0"},
		{Name: "ATAN", forms: ofOne, Help: "The angle whose tangent is x.", Example: "ATAN(1)", Result: "0.7853981633974483"},
		{Name: "ATAN2", forms: one(lang.Double, double("y"), x), Help: "The angle of the vector (x, y).", Example: "ATAN2(0, -1)", Result: "3.141592653589793"},
		{Name: "SINH", forms: ofOne, Help: "The hyperbolic sine.", Example: "SINH(0)", Result: "0"},
		{Name: "COSH", forms: ofOne, Help: "The hyperbolic cosine.", Example: "COSH(0)", Result: "1"},
		{Name: "TANH", forms: ofOne, Help: "The hyperbolic tangent.", Example: "TANH(100)", Result: "1"},
		{Name: "DEGREES", Aliases: []string{"TODEGREES"}, forms: ofOne, Help: "Radians as degrees.", Example: "DEGREES(PI())", Result: "180"},
		{Name: "RADIANS", Aliases: []string{"TORADIANS"}, forms: ofOne, Help: "Degrees as radians.", Example: "RADIANS(180)", Result: "3.141592653589793"},
		{Name: "IS_NAN", Aliases: []string{"ISNAN"}, forms: one(lang.Boolean, x), safe: true, Help: "Whether x is NaN.", Example: "IS_NAN(CAST('NaN' AS DOUBLE))", Result: "true"},
		{Name: "IS_FINITE", Aliases: []string{"ISFINITE"}, forms: one(lang.Boolean, x), safe: true, Help: "Whether x is neither NaN nor an infinity.", Example: "IS_FINITE(1e308)", Result: "true"},
		{Name: "WIDTH_BUCKET", forms: one(lang.BigInt, x, double("low"), double("high"), integer("count")),
			Help: "Which of count equal buckets from low to high holds x: 0 before them, count + 1 after.", Example: "WIDTH_BUCKET(35, 0, 100, 10)", Result: "4"},
		{Name: "BITAND", forms: bits, safe: true, Help: "The bits that are set in both.", Example: "BITAND(12, 10)", Result: "8"},
		{Name: "BITOR", forms: bits, safe: true, Help: "The bits that are set in either.", Example: "BITOR(12, 10)", Result: "14"},
		{Name: "BITXOR", forms: bits, safe: true, Help: "The bits that are set in only one.", Example: "BITXOR(12, 10)", Result: "6"},
	}}
}

func roundedScale(args []*plan.Expr) int {
	if isConstant(args[1]) {
		return int(min(max(args[1].Value.Int, 0), maxScale+1))
	}
	return int(args[0].Type.Scale)
}
