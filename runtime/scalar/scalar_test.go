package scalar

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/weir-cql/weir/lang"
)

func TestNumbersAgreeWithStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	check := func(f float64) {
		got := string(AppendFloat(nil, f))
		if size := math.Abs(f); size >= 1e-6 && size < 1e16 && got != strconv.FormatFloat(f, 'f', -1, 64) {
			t.Fatalf("AppendFloat(%v) = %s", f, got)
		}
		if back, err := ParseFloat(got); err != nil || back != f {
			t.Fatalf("ParseFloat(%s) = %v, %v", got, back, err)
		}
	}
	for e := -80; e < 80; e++ {
		for _, f := range []float64{math.Ldexp(1, e), math.Pow10(e / 4)} {
			check(f)
			check(math.Nextafter(f, 0))
			check(math.Nextafter(f, math.Inf(1)))
		}
	}
	for range 200_000 {
		check(math.Ldexp(random.Float64()-0.5, random.IntN(90)-25))
		check(math.Ldexp(float64(random.Int64N(1<<random.IntN(53))), -random.IntN(60)))
		check(float64(random.IntN(100_000)) / math.Pow10(random.IntN(9)))
		n := int64(random.Uint64()) >> random.IntN(64)
		text := string(AppendInt(nil, n))
		if back, err := ParseInt(text); text != strconv.FormatInt(n, 10) || back != n || err != nil {
			t.Fatalf("%d gave %s, then %d, %v", n, text, back, err)
		}
	}
}

func TestFloatSpellings(t *testing.T) {
	for want, f := range map[string]float64{"25": 25, "0": 0, "1e20": 1e20, "-1.5e-7": -1.5e-7, "NaN": math.NaN(),
		"-Infinity": math.Inf(-1)} {
		if got := string(AppendFloat(nil, f)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for _, text := range []string{"", ".", "-", "1.2.3", "0x10p1", "1_0", "1e999", "1,5"} {
		if f, err := ParseFloat(text); err == nil {
			t.Errorf("ParseFloat(%q) = %v", text, f)
		}
	}
}

func TestParseInt(t *testing.T) {
	for text, want := range map[string]int64{" 7 ": 7, "+7": 7, "12.00": 12, "1.5e3": 1500, "-0.0": 0,
		"-9223372036854775808": math.MinInt64} {
		if got, err := ParseInt(text); got != want || err != nil {
			t.Errorf("ParseInt(%q) = %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-", "12.5", "9223372036854775808", "1e99999999999", "1e", "seven"} {
		if n, err := ParseInt(text); err == nil {
			t.Errorf("ParseInt(%q) = %d", text, n)
		}
	}
}

func TestAppendDecimal(t *testing.T) {
	money, bare := lang.Type{Kind: lang.Decimal, Precision: 5, Scale: 2}, lang.Decimal.Type()
	for _, c := range []struct {
		text string
		t    lang.Type
		want string
	}{
		{"11.1", money, "11.10"}, {"-0.005", money, "-0.01"}, {"-0.004", money, "0.00"}, {"99.995", money, "100.00"},
		{"999.995", money, ""}, {"1e2", money, "100.00"}, {"5e-9", money, "0.00"}, {"0", money, "0.00"}, {"abc", money, ""},
		{"001.2300", bare, "1.23"}, {"1200", bare, "1200"}, {"-1.5e-3", bare, "-0.0015"}, {"-0", bare, "0"},
		{"1e99999", bare, ""}, {".5", lang.Type{Kind: lang.Decimal, Precision: 3}, "1"},
	} {
		if got, err := AppendDecimal(nil, c.text, c.t); string(got) != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s as %s = %q, %v; want %q", c.text, c.t, got, err, c.want)
		}
	}
}

func TestTimestamps(t *testing.T) {
	zone := time.FixedZone("", 3600)
	for text, want := range map[string]string{
		"2026-03-25":                      "2026-03-24T23:00:00Z",
		"2026-03-25 10:00:01":             "2026-03-25T09:00:01Z",
		"2026-03-25T10:00:01.250Z":        "2026-03-25T10:00:01.25Z",
		"2026-03-25 10:00 -0230":          "2026-03-25T12:30:00Z",
		"2026/3/5 12:05:00 AM UTC":        "2026-03-05T00:05:00Z",
		"1969-12-31T23:59:59.1234567891Z": "1969-12-31T23:59:59.123456789Z",
		"2026-02-29":                      "", "2026-03-25 25:00": "", "2026-03-25 10:00 Mars": "", "9999-01-01": "", "": "",
	} {
		nanos, err := ParseTimestamp(text, zone)
		if got := string(AppendTimestamp(nil, nanos)); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q gave %s, %v", text, got, err)
		}
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 20_000 {
		nanos := random.Int64N(9e18) - random.Int64N(9e18)
		text := string(AppendTimestamp(nil, nanos))
		if back, _ := ParseTimestamp(text, nil); back != nanos || text != time.Unix(0, nanos).UTC().Format(time.RFC3339Nano) {
			t.Fatalf("%d gave %s, then %d", nanos, text, back)
		}
		text = string(AppendInterval(nil, nanos>>(nanos&63)))
		if back, err := ParseInterval(text); back != nanos>>(nanos&63) {
			t.Fatalf("%s gave %d, %v", text, back, err)
		}
	}
}

func TestParseInterval(t *testing.T) {
	for text, want := range map[string]time.Duration{"5 SECONDS": 5 * time.Second, "-1h30m": -90 * time.Minute,
		"0 00:00:05.5": 5500 * time.Millisecond, "-1 02:00:00": -26 * time.Hour, "P1DT2M": 24*time.Hour + 2*time.Minute,
		"1.5": 1500 * time.Millisecond, "1 day -01:00": 23 * time.Hour,
		"": 0, "P1M": 0, "1 month": 0, "999999 days": 0, "1 2": 0} {
		if got, err := ParseInterval(text); got != int64(want) || (err != nil) != (want == 0) {
			t.Errorf("ParseInterval(%q) = %v, %v", text, time.Duration(got), err)
		}
	}
}

func FuzzJSONString(f *testing.F) {
	f.Add("a\"\\\n\x1b\x7f\u009b é🎉\xff")
	f.Fuzz(func(t *testing.T, text string) {
		var back string
		if err := json.Unmarshal(AppendJSONString(nil, text), &back); err != nil || back != string([]rune(text)) {
			t.Fatalf("%q came back as %q, %v", text, back, err)
		}
	})
}

func BenchmarkAppendFloat(b *testing.B) {
	var out []byte
	for i := 0; b.Loop(); i++ {
		out = AppendFloat(out[:0], float64(i&0xffff)*0.029)
	}
}
