package lang

import (
	"slices"
	"testing"
)

func TestTokens(t *testing.T) {
	got := Tokens("select asé,`b` 1.5f ${p} # -- c\n'open")
	want := []Token{
		{KeywordToken, 0, 6, false}, {NameToken, 7, 11, false}, {SymbolToken, 11, 12, false}, {QuotedNameToken, 12, 15, false},
		{NumberToken, 16, 20, false}, {ParameterToken, 21, 25, false}, {InvalidToken, 26, 27, false},
		{CommentToken, 28, 32, false}, {StringToken, 33, 38, true},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestQuoting(t *testing.T) {
	for name, want := range map[string]string{"time": "time", "größe": "größe", "From": "`From`", "a b": "`a b`", "1st": "`1st`", "a`b": "`a``b`"} {
		if got := QuoteName(name); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		items := firstSelect(mustParse(t, "SELECT "+want+", "+QuoteString("'"+name))).Items
		if items[0].Expr.(*Path).Parts[0].Text != name || items[1].Expr.(*Literal).Text != "'"+name {
			t.Errorf("%s reads back as %s", name, dump(items))
		}
	}
}

func TestUnreservedKeywordsAreColumnNames(t *testing.T) {
	for _, word := range Keywords() {
		if !isReserved(word) {
			mustParse(t, "CREATE STREAM s ("+word+" INT) TIMESTAMP BY "+word+"; SELECT "+word+", MAX("+word+") AS "+word+
				" FROM s WHERE "+word+" > 1 GROUP BY "+word+" ORDER BY "+word+" DESC")
		}
	}
}
