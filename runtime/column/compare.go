package column

import (
	"cmp"
	"math"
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

// FloatKey maps DOUBLEs to integers in the same order, with one zero and one NaN, which is last.
func FloatKey(f float64) int64 {
	if math.IsNaN(f) {
		return math.MaxInt64
	}
	return flipNegative(int64(math.Float64bits(f + 0)))
}

// KeyFloat undoes FloatKey.
func KeyFloat(key int64) float64 { return math.Float64frombits(uint64(flipNegative(key))) }

func flipNegative(n int64) int64 { return n ^ n>>63&math.MaxInt64 }
