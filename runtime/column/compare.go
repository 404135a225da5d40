package column

import (
	"cmp"
	"strings"
)

func compareFlags(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// CompareFloats orders as PostgreSQL does: NaN equals itself and follows every number.
func CompareFloats(a, b float64) int { return cmp.Compare(-b, -a) }

// CompareDecimals orders two DECIMAL texts of any scales by value.
func CompareDecimals(a, b string) int {
	a, aNegative := strings.CutPrefix(a, "-")
	b, bNegative := strings.CutPrefix(b, "-")
	if aNegative != bNegative {
		return compareFlags(bNegative, aNegative)
	}
	if aNegative {
		a, b = b, a
	}
	aWhole, aFraction, _ := strings.Cut(a, ".")
	bWhole, bFraction, _ := strings.Cut(b, ".")
	return cmp.Or(cmp.Compare(len(aWhole), len(bWhole)), cmp.Compare(aWhole, bWhole),
		cmp.Compare(strings.TrimRight(aFraction, "0"), strings.TrimRight(bFraction, "0")))
}
