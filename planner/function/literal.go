package function

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/calendar"
	"github.com/weir-cql/weir/planner/plan"
)

// Number types a numeric literal, which may have a sign. 7 and 7L are BIGINT. 2.5, and an integer
// too large for BIGINT, are exact DECIMALs. 1e9, 2.5f and 2.5d are DOUBLE.
func Number(written string) (*plan.Expr, error) {
	digits := strings.TrimSuffix(strings.ToLower(written), "l")
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return plan.Integer(n), nil
	}
	unsigned, negative := strings.CutPrefix(digits, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	if all := whole + fraction; all != "" && strings.Trim(all, "0123456789") == "" {
		if len(digits) < len(written) {
			return nil, refuse("%s is not a BIGINT", written)
		}
		return exactNumber(negative && strings.Trim(all, "0") != "", whole, fraction), nil
	}
	f, err := strconv.ParseFloat(digits, 64)
	if err != nil && strings.IndexAny(digits, "fd") == len(digits)-1 && digits != "" {
		f, err = strconv.ParseFloat(digits[:len(digits)-1], 64)
	}
	if err != nil {
		return nil, refuse("%q is not a number that a DOUBLE can hold", written)
	}
	return plan.Constant(lang.Double.Type(), lang.Value{Float: f}), nil
}

func exactNumber(negative bool, whole, fraction string) *plan.Expr {
	t := decimalOf(len(fraction))
	if t.Scale == lang.AnyScale {
		fraction = strings.TrimRight(fraction, "0")
	}
	if whole = strings.TrimLeft(whole, "0"); whole == "" {
		whole = "0"
	}
	if negative {
		whole = "-" + whole
	}
	return plan.Constant(t, lang.Value{Text: strings.TrimSuffix(whole+"."+fraction, ".")})
}

// Timestamp types the text of a TIMESTAMP or DATE literal. Without an offset it is in UTC.
func Timestamp(written string) (*plan.Expr, error) {
	nanos, err := calendar.Parse(written, nil)
	if errors.Is(err, calendar.ErrRange) {
		return nil, refuse("%q is %v", written, err)
	} else if err != nil {
		return nil, refuse("%q is %v", written, err).
			WithHint("write '2026-01-01 09:00:00', or give the format: TO_TIMESTAMP(text, 'MM/DD/YYYY')")
	}
	return plan.Constant(lang.Timestamp.Type(), lang.Value{Int: nanos}), nil
}

// negated folds a minus into a constant, so that -5 is one. It returns nil for anything else.
func negated(e *plan.Expr) *plan.Expr {
	v := e.Value
	switch {
	case !isConstant(e), v.Int == math.MinInt64:
		return nil
	case e.Type.Kind == lang.Double:
		v.Float = -v.Float
	case e.Type.Kind != lang.Decimal:
		v.Int = -v.Int
	case v.Text[0] == '-':
		v.Text = v.Text[1:]
	case strings.Trim(v.Text, "0.") != "":
		v.Text = "-" + v.Text
	}
	return plan.Constant(e.Type, v)
}
