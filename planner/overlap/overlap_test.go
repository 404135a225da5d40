package overlap

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir-cql/weir/lang/selector"
)

func parse(t *testing.T, texts ...string) (roots []*selector.Node) {
	for _, text := range texts {
		root, err := selector.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		roots = append(roots, root)
	}
	return roots
}

func describe(m Message) string {
	if m == nil {
		return ""
	}
	return strings.TrimPrefix(m.String(), "a message with ")
}

func TestOverlap(t *testing.T) {
	for _, c := range []struct{ within, a, b, want string }{
		{"", "site = 'rw'", "site = 'pa'", ""},
		{"", "site = 'rw'", "Site = 'pa'", "Site = 'pa' and site = 'rw'"},
		{"", "site IN ('a', 'b')", "site <> 'a'", "site = 'b'"},
		{"", "n <= 5", "n >= 5", "n = 5"},
		{"", "n < 6", "n > 5", "n = 5.5"},
		{"n > 9", "n <= 5", "n >= 5", ""},
		{"", "NOT (n <= 5)", "NOT (n > 5)", ""},
		{"", "id LIKE 'a_c%'", "id LIKE '_b%z'", "id = 'abcz'"},
		{"", "id LIKE 'a%'", "id NOT LIKE 'a%'", ""},
		{"", "n * 2 = 14", "n > 0", "n = 7"},
		{"", "n IS NULL", "vip", "no n and vip = TRUE"},
		{"", "", "TRUE", "any message"},
	} {
		roots := parse(t, c.within, c.a, c.b)
		if got := describe(Within(roots[0]).Both(roots[1], roots[2])); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestCoverage(t *testing.T) {
	for _, c := range []struct {
		groups, want string
		certain      bool
	}{
		{"site = 'rw'; site = 'pa'", "site = 'other'", true},
		{"site = 'rw'; site <> 'rw'", "no site", true},
		{"site = 'rw'; NOT (site = 'rw') OR site IS NULL", "", true},
		{"n < 5; n > 5; n IS NULL", "n = 5", true},
		{"n < 5; n >= 5; n IS NULL", "n = 'other'", true},
		{"s LIKE 'a%'; s NOT LIKE 'a%'; s IS NULL", "", false},
	} {
		example, certain := Within(parse(t, "")[0]).None(parse(t, strings.Split(c.groups, ";")...))
		if describe(example) != c.want || certain != c.certain {
			t.Errorf("%+v: got %q, %v", c, describe(example), certain)
		}
	}
}

func TestTheSearchIsBounded(t *testing.T) {
	var parts []string
	for i := range 200 {
		parts = append(parts, fmt.Sprintf("(a%d OR b%d)", i, i))
	}
	roots := parse(t, strings.Join(parts, " AND ")+" AND z", "z")
	if example, certain := Within(roots[0]).None(roots[1:]); example != nil || certain {
		t.Fatalf("got %v, %v", example, certain)
	}
}
