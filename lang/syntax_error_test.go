package lang

import (
	"strings"
	"testing"
)

// errorMark stands where the diagnostic must point.
const errorMark = "▸"

const unionHint = "write a SELECT for each grouping, with NULL for the columns that it leaves out, and join them with UNION ALL"

var syntaxErrors = []struct{ text, message, hint string }{
	{`▸SELEC * FROM s`, "unexpected `SELEC`", "did you mean `SELECT`?"},
	{`SELECT a ▸FORM s`, "unexpected `FORM`", "did you mean `FROM`?"},
	{`SELECT * ▸FORM s`, "unexpected `FORM`", "did you mean `FROM`?"},
	{`SELECT * FROM s ▸WEHRE a > 1`, "unexpected `WEHRE`", "did you mean `WHERE`?"},
	{`SELECT a FROM s ▸GRUOP BY a`, "unexpected `GRUOP`", "did you mean `GROUP`?"},
	{`SELECT * FROM s [RANGE 5 ▸SECNDS]`, "unexpected `SECNDS`", "did you mean `SECONDS`?"},
	{`SELECT * FROM s [▸RNAGE 5]`, "unexpected `RNAGE`", "did you mean `RANGE`?"},
	{`SELECT * FROM s ▸RETIAN 5 EVENTS`, "unexpected `RETIAN`", "did you mean `RETAIN`?"},
	{`CREATE ▸STRAEM s (a INT)`, "unexpected `STRAEM`", "did you mean `STREAM`?"},
	{`CREATE STREAM s (a ▸INTGER)`, "unknown type `INTGER`", "did you mean `INTEGER`?"},
	{`CREATE STREAM s (a▸, b)`, "expected a type, found `,`", ""},
	{`CREATE STREAM s (▸from INT)`, "expected a name, found `from`", "FROM is a reserved word; as a name it needs backticks"},
	{`CREATE STREAM s (a INT ▸b INT)`, "expected `,` or `)`, found `b`", ""},
	{`CREATE STREAM s (a INT) FROM ▸data`, "expected a string in quotes, found `data`", ""},
	{`CREATE STREAM s (▸a INT NOT NULL)`, "NOT NULL is not supported", "leave it out, and filter with IS NOT NULL"},
	{`CREATE STREAM s (a DECIMAL(▸39, 2))`, "the precision of a DECIMAL is from 1 to 38", ""},
	{`CREATE STREAM s ▸AS SELECT 1`, "a stream or a table cannot be created from a query", "use CREATE VIEW name AS ..."},
	{`CREATE ▸INDEX i`, "expected FUNCTION, OR, QUERY, STREAM, TABLE or VIEW, found `INDEX`", ""},
	{`CREATE VIEW v ▸SELECT 1`, "expected AS or `(`, found `SELECT`", ""},
	{`CREATE VIEW v AS▸`, "expected a query, found the end of the statement", ""},
	{`▸frobnicate`, "expected a statement, such as SELECT, CREATE or INSERT, found `frobnicate`", ""},
	{`RETRY ▸7`, "expected ALL or FAULT, found `7`", ""},
	{`PAUSE ▸q`, "expected QUERY, found `q`", ""},
	{`EXPLAIN (FORMAT ▸svg) q`, "expected DOT, MERMAID or TEXT, found `svg`", ""},
	{`SELECT ▸PROPERTY(site) FROM s`, "these are not the arguments of PROPERTY", "write PROPERTY('name'), or in a join PROPERTY(source, 'name')"},
	{`SHOW▸`, "expected CLUSTER, FAULTS, FUNCTIONS, PENDING, QUERIES, STREAMS, SUBSCRIPTIONS, TABLES, TOPICS or VIEWS, found the end of the statement", ""},
	{`INSERT INTO s▸`, "expected VALUES or a query, found the end of the statement", ""},
	{`INSERT INTO s VALUES (1, 2▸`, "expected `,` or `)`, found the end of the statement", ""},
	{`SELECT▸`, "expected an expression, found the end of the statement", ""},
	{`SELECT a, ▸FROM s`, "expected an expression, found `FROM`", "is the `,` before it one too many?"},
	{`SELECT a FROM▸`, "expected a name, a string in quotes or `(`, found the end of the statement", ""},
	{`SELECT a FROM s WHERE▸`, "expected an expression, found the end of the statement", ""},
	{`SELECT a FROM s WHERE ▸GROUP BY a`, "expected an expression, found `GROUP`", ""},
	{`SELECT a FROM s GROUP BY a ▸WHERE b`, "WHERE must come before GROUP BY and HAVING", "use HAVING to filter groups"},
	{`SELECT a FROM s GROUP BY ▸ROLLUP (a, b)`, "ROLLUP is not supported", unionHint},
	{`SELECT a, GROUPING(a) FROM s GROUP BY c, ▸cube((a, b), d)`, "CUBE is not supported", unionHint},
	{`SELECT a FROM s GROUP BY ▸GROUPING SETS ((a), ())`, "GROUPING SETS is not supported", unionHint},
	{`SELECT a FROM s GROUP BY a, b ▸WITH ROLLUP`, "WITH ROLLUP is not supported", unionHint},
	{`SELECT a FROM s ORDER ▸a`, "expected BY, found `a`", ""},
	{`SELECT a FROM s ▸SELECT b FROM s`, "unexpected `SELECT`", "is a `;` missing before it?"},
	{`SELECT a FROM s ▸CREATE STREAM t (a INT)`, "unexpected `CREATE`", "is a `;` missing before it?"},
	{`SELECT a FROM s x ▸y`, "unexpected `y`", ""},
	{`SELECT a FROM s JOIN t▸`, "expected ON or USING, found the end of the statement", ""},
	{`SELECT a FROM s LIMIT ▸1.5`, "expected a whole number", ""},
	{`SELECT a FROM s LIMIT 1 ▸LIMIT 2`, "LIMIT is given twice", ""},
	{`SELECT (a + ▸FROM s`, "expected an expression, found `FROM`", ""},
	{`SELECT a▸) FROM s`, "unexpected `)`", ""},
	{`SELECT * FROM (SELECT a FROM s▸`, "expected `,` or `)`, found the end of the statement", ""},
	{`SELECT CASE WHEN a THEN b ▸FROM s`, "expected END, found `FROM`", ""},
	{`SELECT a ▸== 1`, "unexpected `==`", "compare with ="},
	{`SELECT 1 < a ▸< 3`, "comparisons cannot be chained", "write a < b AND b < c, or use BETWEEN"},
	{`SELECT ▸0x1F`, "`0x1F` is not a number", "a name that starts with a digit needs backticks"},
	{`SELECT ▸'open`, "this string is never closed", "end it with ', and write '' for a quote inside it"},
	{`SELECT 1 ▸/* open`, "this comment is never closed", "end it with */"},
	{`SELECT ▸‘a’`, "‘ is a curly quote", "write strings in straight quotes: 'text'"},
	{`SELECT a FROM s, t WHERE s.a = t.a▸(+)`, "(+) joins are not supported", "use LEFT JOIN ... ON, with the side that has (+) on the right"},
	{`SELECT ▸${missing}`, "the parameter `missing` has no value", "pass --param missing=VALUE, or set missing in the environment"},
	{`SELECT 'a ▸${missing}'`, "the parameter `missing` has no value", "pass --param missing=VALUE, or set missing in the environment"},
	{`SELECT * FROM s [ROWS ▸${text}]`, "${text} must be a number, 0 or more", ""},
	{`SELECT * FROM s [RANGE ▸${negative}]`, "${negative} must be a number, 0 or more", ""},
	{`SELECT * FROM s [▸]`, "expected HOP, NOW, ON, PARTITION, RANGE, ROWS, SESSION, SLIDE, TIME or TUMBLE, found `]`", ""},
	{`SELECT * FROM s [RANGE▸]`, "expected a number or UNBOUNDED, found `]`", ""},
	{`SELECT * FROM s [RANGE 5▸`, "expected `]`, found the end of the statement", ""},
	{`SELECT * FROM s [RANGE 1 ▸MONTH]`, "months and years have no fixed length, so a duration must be in days or a smaller unit", ""},
	{`SELECT * FROM s [RANGE ▸1000000 DAYS]`, "a duration cannot be longer than 292 years", ""},
	{`SELECT * FROM s [RANGE ▸0.5 NANOSECONDS]`, "a duration must be a whole number of nanoseconds", ""},
	{`SELECT * FROM s [TUMBLE 5 ▸SLIDE 1]`, "a TUMBLE window does not take this clause", ""},
	{`SELECT * FROM s ▸[HOP 5]`, "a HOP window needs a SLIDE", "write [HOP 1 MINUTE SLIDE 10 SECONDS], or use TUMBLE"},
	{`SELECT * FROM s [NOW] ▸[NOW]`, "a window is given twice", ""},
	{`SELECT * FROM s ▸TIMESTAMP BY t`, "only an address in quotes takes TIMESTAMP BY, LATENESS or WITH here", "for a declared stream, put the clause in its CREATE STREAM"},
	{`SELECT * FROM s RETAIN▸`, "expected a number, ALL or BATCH, found the end of the statement", ""},
	{`SELECT ▸INTERVAL 'soon'`, "this is not a valid interval", "write INTERVAL '5' SECOND, INTERVAL '1 hour 30 minutes' or INTERVAL '0 01:30:00' DAY TO SECOND"},
	{`SELECT SUM(a) OVER (▸ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)`, "a frame must end at the current row", "write BETWEEN ... PRECEDING AND CURRENT ROW"},
	{`SELECT * FROM s ▸MATCH_RECOGNIZE (DEFINE A AS TRUE)`, "MATCH_RECOGNIZE needs a PATTERN", ""},
	{`SELECT * FROM s MATCH_RECOGNIZE (MEASURES A.x AS x ▸PATERN (A))`, "unexpected `PATERN`", "did you mean `PATTERN`?"},
	{`SELECT * FROM s MATCH_RECOGNIZE (PATTERN (A▸{3,2}))`, "the lower bound of a quantifier cannot be more than its upper bound", ""},
	{`SELECT * FROM s MATCH_RECOGNIZE (PATTERN (A*▸*))`, "expected `)`, found `*`", ""},
	{`SELECT * FROM s MATCH_RECOGNIZE (PATTERN (A) DEFINE A ▸x > 1)`, "expected AS, found `x`", ""},
	{`SELECT * FROM ▸s [ROWS 5] MATCH_RECOGNIZE (PATTERN (A))`, "MATCH_RECOGNIZE reads a stream, not a window", "use WITHIN to bound a match, or put the window after the pattern"},
	{`SELECT * MATCHING A FOLLOWED ▸B`, "expected BY, found `B`", ""},
}

func TestSyntaxErrors(t *testing.T) {
	for _, c := range syntaxErrors {
		before, after, _ := strings.Cut(c.text, errorMark)
		if d := diagnosticOf(t, before+after); d.Span.Start != len(before) || d.Message != c.message || d.Hint != c.hint {
			t.Errorf("%s\n%v", c.text, d)
		}
	}
}
