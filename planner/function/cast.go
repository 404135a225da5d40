package function

import (
	"strconv"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// maxScale is the largest scale that a type states. A result with more keeps all its digits under AnyScale.
const maxScale = 38

func decimalOf(scale int) lang.Type {
	if scale < 0 || scale > maxScale {
		return lang.Decimal.Type()
	}
	return lang.Type{Kind: lang.Decimal, Scale: int8(scale)}
}

// widestScale is the scale that holds each of the DECIMAL arguments exactly.
func widestScale(args []*plan.Expr) int {
	widest := decimalOf(0)
	for _, arg := range args {
		widest, _ = common(widest, arg.Type)
	}
	return int(widest.Scale)
}

// Common returns the type that values of all the types convert to, as in the branches of a CASE.
func Common(types ...lang.Type) (lang.Type, bool) {
	var result lang.Type
	for _, t := range types {
		var ok bool
		if result, ok = common(result, t); !ok {
			return lang.Type{}, false
		}
	}
	return result, true
}

func common(a, b lang.Type) (lang.Type, bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a == b, a.Kind == lang.Null:
		return b, true
	case b.Kind == lang.JSON && (a.Kind == lang.BigInt || a.Kind == lang.Decimal):
		return lang.Decimal.Type(), true
	case b.Kind == lang.JSON:
		return a, true
	case !a.Kind.Numeric() || !b.Kind.Numeric():
		return lang.Type{}, false
	case a.Kind == lang.Double || b.Kind == lang.Double:
		return lang.Double.Type(), true
	case a.Scale == lang.AnyScale || b.Scale == lang.AnyScale:
		return lang.Decimal.Type(), true
	}
	return decimalOf(int(max(a.Scale, b.Scale))), true
}

// unify casts expressions, in place, to their common type. Text constants take the type of the rest.
func unify(what string, args []*plan.Expr) (lang.Type, error) {
	var result lang.Type
	for _, arg := range args {
		if isTextConstant(arg) {
			continue
		}
		widened, ok := common(result, arg.Type)
		if !ok {
			return result, clash(what, result.Kind, arg.Type.Kind)
		}
		result = widened
	}
	for i, arg := range args {
		switch {
		case !isTextConstant(arg):
		case result.Kind.Numeric():
			number, err := Number(arg.Value.Text)
			if err != nil {
				return result, clash(what, result.Kind, lang.Varchar)
			}
			args[i] = number
			result, _ = common(result, number.Type)
		case result.Kind == lang.Null, result.Kind == lang.JSON:
			result = arg.Type
		}
	}
	for i, arg := range args {
		var err error
		if args[i], err = adapt(arg, result); err != nil {
			return result, err
		}
	}
	return result, nil
}

func clash(what string, a, b lang.Kind) error {
	problem := refuse("cannot %s %s with %s", what, a, b)
	switch low, high := min(a, b), max(a, b); {
	case low.Numeric() && high == lang.Timestamp:
		return problem.WithHint("write a time, as in TIMESTAMP '2026-01-01 09:00:00' or TO_TIMESTAMP(n, 'ms')")
	case low.Numeric() && high == lang.Interval:
		return problem.WithHint("give the number its unit, as in INTERVAL '5' SECOND")
	}
	return problem.WithHint("CAST one of them to the type of the other")
}

// adapt is a cast that nobody asked for, so a text constant that does not fit is refused at once.
func adapt(e *plan.Expr, to lang.Type) (*plan.Expr, error) {
	if !isTextConstant(e) {
		return Cast(e, to)
	}
	var err error
	switch {
	case to.Kind == lang.Timestamp:
		return Timestamp(e.Value.Text)
	case to.Kind.Numeric():
		e, err = Number(e.Value.Text)
	case to.Kind == lang.Boolean:
		holds, invalid := strconv.ParseBool(e.Value.Text)
		if e = Truth(holds); invalid != nil {
			err = refuse("this text is not a BOOLEAN").WithHint("write TRUE or FALSE")
		}
	}
	if err != nil {
		return nil, err
	}
	return Cast(e, to)
}

// Cast converts as CAST does. It returns e itself if that has the type.
func Cast(e *plan.Expr, to lang.Type) (*plan.Expr, error) { return cast("CAST", e, to) }

// TryCast converts as TRY_CAST does.
func TryCast(e *plan.Expr, to lang.Type) (*plan.Expr, error) { return cast("TRY_CAST", e, to) }

func cast(name string, e *plan.Expr, to lang.Type) (*plan.Expr, error) {
	from := e.Type.Kind
	switch {
	case e.Type == to:
		return e, nil
	case from == lang.Null, to.Kind == lang.Null:
		return plan.NullOf(to), nil
	case !converts(from, to.Kind):
		return nil, noCast(from, to.Kind)
	case e.Kind == plan.ConstantExpr && e.Value.Null:
		return plan.NullOf(to), nil
	case isConstant(e) && from == lang.BigInt && to.Kind == lang.Double:
		return plan.Constant(to, lang.Value{Float: float64(e.Value.Int)}), nil
	case isConstant(e) && from == lang.Decimal && to.Kind == lang.Double:
		if f, err := strconv.ParseFloat(e.Value.Text, 64); err == nil {
			return plan.Constant(to, lang.Value{Float: f}), nil
		}
	}
	return call(name, to, e), nil
}

func converts(from, to lang.Kind) bool {
	low, high := min(from, to), max(from, to)
	return low == lang.Varchar || high == lang.Varchar || high == lang.JSON ||
		low.Numeric() && high.Numeric() || low == lang.Boolean && high == lang.BigInt
}

func noCast(from, to lang.Kind) error {
	problem := refuse("cannot convert %s to %s", from, to)
	switch {
	case from.Numeric() && to == lang.Timestamp:
		problem.Hint = "give the unit: TO_TIMESTAMP(n, 'ms')"
	case from.Numeric() && to == lang.Interval:
		problem.Hint = "give the unit: n * INTERVAL '1' SECOND"
	case to.Numeric() && (from == lang.Timestamp || from == lang.Interval):
		problem.Hint = "choose a unit: EPOCH(t), EPOCH_MS(t), EPOCH_US(t) or EPOCH_NS(t)"
	}
	return problem
}

func castIsSafe(from, to lang.Type) bool {
	switch to.Kind {
	case lang.Varchar:
		return true
	case lang.Double:
		return from.Kind == lang.BigInt || from.Kind == lang.Decimal && from.Precision > 0
	case lang.Decimal:
		return to.Precision == 0 && (from.Kind == lang.BigInt || from.Kind == lang.Decimal)
	}
	return false
}

// Assign converts a value for a column of a type, as INSERT and UPDATE do.
func Assign(e *plan.Expr, to lang.Type) (*plan.Expr, error) {
	switch from := e.Type.Kind; {
	case from.Numeric() && to.Kind == lang.Timestamp:
		return Call("TO_TIMESTAMP", e, Text("ms"))
	case from == lang.Varchar && e.Kind != plan.ConstantExpr && (to.Kind.Numeric() || to.Kind == lang.Boolean),
		from == lang.Boolean && to.Kind.Numeric(), from.Numeric() && to.Kind == lang.Boolean:
		return nil, refuse("cannot put %s in a %s column", from, to).WithHint("convert it with CAST")
	}
	return adapt(e, to)
}
