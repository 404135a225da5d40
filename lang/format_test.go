package lang

import (
	"slices"
	"strings"
	"testing"
)

const untidyScript = `-- Payments.


create stream payments(dateTime timestamp,amount decimal(10,2), -- in euros
brand varchar) from '${dir}/payments.jsonl' timestamp by dateTime lateness ${n} seconds with(format='json');
create function fee(x) as x*-0.03;;select  count( * ),sum(amount)total,fee(1)as f from payments[range 5s]; /* beside */

create view big as select p.brand,p.dateTime,case when amount>1000 then 'a very large payment indeed' when amount>100 then 'a large payment' else 'small' end as size
from payments[now]p left join rates r on r.brand=p.brand
-- only real ones
where amount between 1 and 1000000 and brand in('Visa','Mastercard','American Express') and not p.tags[1]::boolean
union all select * from older;
select * from ticks match_recognize(partition by sym measures A.p as p pattern(A B{2,}?{-C-}|D*) define B as B.p<prev(B.p)) m
-- The end.`

const tidyScript = `-- Payments.

CREATE STREAM payments (
  dateTime TIMESTAMP,
  amount DECIMAL(10, 2), -- in euros
  brand VARCHAR
)
  FROM '${dir}/payments.jsonl'
  TIMESTAMP BY dateTime
  LATENESS ${n} SECONDS
  WITH (format = 'json');
CREATE FUNCTION fee(x) AS x * -0.03;
SELECT count( * ), SUM(amount) total, fee(1) AS f FROM payments [RANGE 5s]; /* beside */

CREATE VIEW big AS
  SELECT p.brand,
    p.dateTime,
    CASE
      WHEN amount > 1000 THEN 'a very large payment indeed'
      WHEN amount > 100 THEN 'a large payment'
      ELSE 'small'
    END AS size
  FROM payments [NOW] p LEFT JOIN rates r ON r.brand = p.brand
  -- only real ones
  WHERE amount BETWEEN 1 AND 1000000
    AND brand IN ('Visa', 'Mastercard', 'American Express')
    AND NOT p.tags[1]::BOOLEAN
  UNION ALL
  SELECT *
  FROM older;
SELECT *
FROM ticks MATCH_RECOGNIZE (
  PARTITION BY sym
  MEASURES A.p AS p
  PATTERN (A B{2,}? {- C -} | D*)
  DEFINE B AS B.p < PREV(B.p)
) m;
-- The end.
`

func mustFormat(t *testing.T, text string) string {
	t.Helper()
	formatted, err := Format(&File{"x.cql", text})
	if err != nil {
		t.Fatal(err)
	}
	return formatted
}

func TestFormat(t *testing.T) {
	if got := mustFormat(t, untidyScript); got != tidyScript {
		t.Errorf("got\n%s", got)
	}
	if got := mustFormat(t, " \n"); got != "" {
		t.Errorf("an empty script became %q", got)
	}
	if _, err := Format(&File{"x.cql", "SELECT FROM"}); err == nil {
		t.Error("a script that does not parse was formatted")
	}
}

func TestFormatRoundTrips(t *testing.T) {
	for _, text := range validScripts() {
		checkRoundTrip(t, text)
		// An alias lets the formatter at the expression.
		if _, err := parseText(text + " AS x"); err == nil {
			checkRoundTrip(t, text+" AS x")
		}
		for _, gap := range []string{" /* c */ ", " -- c\n", "\r\n/* c */\r\n\r\n-- d\r\n"} {
			var commented strings.Builder
			for _, token := range Tokens(text) {
				if token.Start > 0 && text[token.Start-1] == ' ' {
					commented.WriteString(gap)
				}
				commented.WriteString(text[token.Start:token.End])
			}
			checkRoundTrip(t, commented.String())
		}
	}
}

func checkRoundTrip(t *testing.T, text string) {
	t.Helper()
	formatted := mustFormat(t, text)
	if again := mustFormat(t, formatted); again != formatted {
		t.Errorf("formatting again changed\n%s\nto\n%s", formatted, again)
	}
	before, after := mustParse(t, text), mustParse(t, formatted)
	if dump(before) != dump(after) {
		t.Errorf("%s\nhas another tree as\n%s", text, formatted)
	}
	if !slices.Equal(unaliasedTexts(before), unaliasedTexts(after)) {
		t.Errorf("%s\nhas other column names as\n%s", text, formatted)
	}
	if !slices.Equal(commentTexts(text), commentTexts(formatted)) {
		t.Errorf("%s\nhas other comments as\n%s", text, formatted)
	}
}

func commentTexts(text string) []string {
	comments, _ := commentsIn(text)
	return mapped(comments, func(c comment) string { return c.text })
}

func unaliasedTexts(statements []Statement) (texts []string) {
	for _, statement := range statements {
		query, ok := statement.(*CreateQuery)
		if !ok {
			continue
		}
		block, ok := query.Query.Body.(*Select)
		if !ok {
			continue
		}
		for _, item := range block.Items {
			switch item.Expr.(type) {
			case *Path, *Star:
			default:
				if item.Alias.Text == "" {
					texts = append(texts, item.Expr.Where().Source())
				}
			}
		}
	}
	return texts
}
