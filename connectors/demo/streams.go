package demo

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/weir-cql/weir/lang"
)

// stream is one kind of sample. Its first column is its time.
type stream struct {
	columns []lang.Column
	// generator returns a function that sets the other values of each row in turn.
	generator func(random *rand.Rand, drifts *drifts) func(row []lang.Value)
}

// drifts is all that a generator remembers from one row to the next.
type drifts [8]float64

func col(name string, kind lang.Kind) lang.Column { return lang.Column{Name: name, Type: kind.Type()} }

var streams = map[string]stream{
	"payments": {[]lang.Column{col("dateTime", lang.Timestamp), col("amount", lang.Double), col("brand", lang.Varchar),
		col("site", lang.Varchar), col("card", lang.BigInt), col("merchant", lang.Varchar)}, payments},
	"ticks": {[]lang.Column{col("ts", lang.Timestamp), col("symbol", lang.Varchar), col("price", lang.Double),
		col("volume", lang.BigInt)}, ticks},
}

func cents(amount float64) float64 { return max(math.Round(amount*100), 1) / 100 }

// skewed picks from n things, the first ones more often.
func skewed(random *rand.Rand, n int) int { return min(random.IntN(n), random.IntN(n)) }

func payments(random *rand.Rand, _ *drifts) func(row []lang.Value) {
	brands := []string{"Visa", "Mastercard", "Amex", "Elo", "Discover"}
	sites := []string{"rw", "pa"}
	merchants := make([]string, 50)
	for i := range merchants {
		merchants[i] = fmt.Sprintf("merchant-%02d", i+1)
	}
	return func(row []lang.Value) {
		// Most payments are small, and about one in thirty is over 500.
		row[1].Float = cents(math.Exp(3.8 + float64(1.3*random.NormFloat64())))
		row[2].Text = brands[skewed(random, len(brands))]
		row[3].Text = sites[random.IntN(len(sites))]
		row[4].Int = 4_000_000_000 + int64(skewed(random, 1000))
		row[5].Text = merchants[skewed(random, len(merchants))]
	}
}

func ticks(random *rand.Rand, drifts *drifts) func(row []lang.Value) {
	symbols := []string{"ALFA", "BRVO", "CHLI", "DLTA", "ECHO", "FXTR", "GOLF", "HOTL"}
	anchors := []float64{120, 45, 310, 78, 15, 220, 64, 150}
	return func(row []lang.Value) {
		// Each price wanders, and is pulled gently back to its anchor. The conversions keep a
		// compiler from fusing the arithmetic, which would change it on some processors.
		i := skewed(random, len(symbols))
		drifts[i] = float64(drifts[i]*0.999) + float64(0.001*random.NormFloat64())
		row[1].Text = symbols[i]
		row[2].Float = cents(anchors[i] * (1 + drifts[i]))
		row[3].Int = 10 * int64(1+skewed(random, 100))
	}
}
