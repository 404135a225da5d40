package expr

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func TestSearchingForALiteralFirstChangesNoMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	made := func(most int, pieces ...string) string {
		var text strings.Builder
		for range random.IntN(most) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		return text.String()
	}
	skipped := 0
	for range 20_000 {
		pattern := made(6, "ab", "b", "é", "(&|^)", `\b`, `\B`, "^", "$", "(?m:^)", ".", "a?", "b*", "(ab|c)", "[a-c]", "(?i:A)", "c{1,2}", "(a(b)c)", "|", "\uFFFD")
		e, err := compileExpression(pattern)
		if err != nil {
			t.Fatal(err)
		}
		text := made(30, "a", "b", "ab", "c", "é", "&", " ", "\n", "A", "\xff", "\x80", "   ")
		want := e.FindAllStringSubmatchIndex(text, -1)
		if got := e.find(text, -1); !reflect.DeepEqual(got, want) || e.matches(text) != (want != nil) {
			t.Fatalf("%q in %q is at %v, and not %v", pattern, text, want, got)
		}
		if from, _ := e.start(text); from > 0 && want != nil {
			skipped++
		}
	}
	if skipped < 200 {
		t.Errorf("only %d searches skipped a part of their text", skipped)
	}
}
