package expr_test

import (
	"strings"
	"testing"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

func sampleRow() *column.Batch {
	b := newBatch()
	b.AppendRow(column.Step{Time: 5e9}, column.Enter, lang.Value{Int: 7}, lang.Value{}, lang.Value{Float: 2.5}, lang.Value{Text: "11.10"},
		lang.Value{Text: "café"}, lang.Value{Text: `{"n":5.5,"id":9007199254740993,"Name":"a\"b","ok":true,"nil":null,"a":[1,{"b":"12"}],"ten":1e1}`},
		lang.Value{Int: 1779010215250000000})
	return b
}

// Each line is an expression over sampleRow, and its outcome. One of an error may be cut short.
const semantics = `
-7 / 2 → -3
x / y → fails: division by zero
f / y → fails: division by zero
d % y → fails: division by zero
9223372036854775807 + x → fails: the result is out of range for BIGINT
-9223372036854775808 → -9223372036854775808
-9223372036854775808 / -1 → fails: the result is out of range
ABS(-9223372036854775808) → fails: the result is out of range
1e308 * x → fails: the result is out of range for DOUBLE
CAST('Infinity' AS DOUBLE) * x → "Infinity"
0.1 + 0.2 → 0.3
0.1e0 + 0.2 → 0.30000000000000004
2.5f + 10L → 12.5
99999999999999999999 + 1 → 100000000000000000000
d * 1.1 → 12.210
d * 100 → 1110.00
-d → -11.10
d - d → 0.00
d / 3 → 3.7
1 / 3.0 → 0.33333333333333333333
200 / 3.0 → 66.666666666666666667
d = 11.1 → true
d IN (1, 11.1) → true
x > 6.5 AND x < 7.5 AND x >= 7.0 AND x <= 7.0 AND NOT x > 7.0 → true
-x > -7.5 AND -x < -6.5 AND NOT -x >= -6.5 AND y > -0.5 AND y < 0.5 → true
CAST(f AS BIGINT) → 2
CAST(2.5 AS BIGINT) → 3
CAST(d AS DECIMAL(3,2)) → fails:
CAST(f AS DECIMAL(5,2)) → 2.50
CAST(s AS BIGINT) → fails:
TRY_CAST(s AS BIGINT) → null
TRY_CAST(x / y AS VARCHAR) → fails: division by zero
CAST(x AS TIMESTAMP) → refused: cannot convert BIGINT to TIMESTAMP; give the unit
ROUND(f) → 3
ROUND(-0.2e0) → 0
ROUND(1.005e0, 2) → 1.01
TRUNC(0.29e0, 2) → 0.29
ROUND(1e300, 2) → 1e300
ROUND(d, 1) → 11.1
ROUND(d, -1) → 10
ROUND(-1250, -2) → -1300
ROUND(x, -9999999) → 0
SQRT(-f) → fails: SQRT(-2.5) is undefined
LN(y) → fails: LN(0) is undefined
CAST('NaN' AS DOUBLE) > f AND CAST('NaN' AS DOUBLE) = CAST('NaN' AS DOUBLE) AND f < CAST('NaN' AS DOUBLE) → true
y <> 0 AND x / y > 1 → false
x / y > 1 AND y <> 0 → false
x / y > 1 OR y = 0 → true
x / y > 1 OR y = 1 → fails: division by zero
COALESCE(x / y, 1) = 1 OR y = 1 → fails: division by zero
CASE WHEN y = 0 THEN 0 ELSE 1 / 0 END → 0
CASE x WHEN 1 THEN 'a' WHEN 7 THEN 'b' END → "b"
CASE WHEN y = 1 THEN 1 END → null
CASE WHEN x THEN 1 END → refused: a condition must be BOOLEAN
COALESCE(x, x / y) → 7
COALESCE(x, s) → refused: cannot mix BIGINT with VARCHAR
x / NULLIF(y, 0) → null
NULL AND y = 1 → false
NULL OR y = 1 → null
NULL = NULL → null
NULL + NULL → null
TRUE XOR NULL → null
NULL IS NOT TRUE → true
x IS DISTINCT FROM NULL → true
DECODE(NULL, NULL, 'same', 'other') → "same"
x IN (NULL) → null
x NOT IN (3, NULL) → null
x IN (7, NULL) → true
x IN (y, y + 7) → true
x IN (1, 2, 3, 4, 5, 6, 8, 9, 10, 11) → false
(x, s) IN ((1, 'a'), (7, 'café')) → true
(x, y) < (7, 1) → true
(x, y) <> (7, NULL) → null
(x, y) = (1, 2, 3) → refused: expected a list of 2 values
x BETWEEN 9 AND 1 → false
x = '7' → true
x = s → refused: cannot compare BIGINT with VARCHAR
s + 1 → refused: + does not apply to VARCHAR and BIGINT; join text with ||
s || NULL || x || d → "café711.10"
s LIKE 'c_f_' AND s LIKE 'c%é' AND s NOT LIKE 'caf%fé' AND s ILIKE 'CAFÉ' → true
'5%' LIKE '5!%' ESCAPE '!' AND '55' NOT LIKE '5\%' → true
s LIKE '^c.*' → refused: this pattern looks like a regular expression, but LIKE knows only % and _; use REGEXP
s REGEXP 'c.*|z' AND s NOT REGEXP 'af' → true
s REGEXP '(' → refused: error parsing regexp
s REGEXP s || '(' → fails: error parsing regexp
SUBSTRING(s, 0, 3) || SUBSTRING(s, 4) || SUBSTR(s, 0, 1) || SUBSTR(s, -9) → "caéc"
LEFT(s, -1) || RIGHT(s, -3) || RIGHT(s, 9) || LEFT(s, -9) → "cafécafé"
INSTR('banana', 'ana', 1, 2) * 10 + INSTR('banana', 'a', -2) → 44
POSITION('z' IN s) → 0
SPLIT_PART('a,b,c', ',', -1) || SPLIT_PART('a', ',', 2) → "c"
LPAD(s, 2) || LPAD('a', 3, '') → "caa"
REPEAT(s, 9223372036854775807) → fails: the result is longer than 16 MiB
LPAD(s, 99999999999) → fails: the result is longer than 16 MiB
LENGTH(x) → refused: LENGTH does not take (BIGINT); write LENGTH(s VARCHAR)
LENGHT(s) → refused: unknown function LENGHT; did you mean
SUM(x) → refused: the aggregate SUM is not allowed here
(SELECT 1) → refused: a subquery is not allowed here
nothing → refused: unknown column nothing
j.n > 5 AND j.n * 2 = 11 AND j.n = 5.50 AND j.ok AND j.name = 'a"b' → true
j.id = 9007199254740992 → false
j.n < j.ten AND j.ten = PARSE_JSON('10.0') → true
PARSE_JSON('{"a":1,"b":["\u0041"]}') = PARSE_JSON('{"b":["A"],"a":1.0}') → true
j.a[2].b + 1 → 13
j.a[0] IS NULL AND j.a[3] IS NULL AND j.nil IS NULL AND j.missing.deeper IS NULL AND j['name'] IS NULL → true
j.n IN ('a', 5.5) → true
j.name > 1 → fails:
UPPER(j.name) → "A\"B"
CAST(s AS JSON) → fails: "café" is not JSON
x.a → refused: a BIGINT has no field a
NOW() → "1970-01-01T00:00:05Z"
t > '2026-05-17' AND t < TIMESTAMP '2026-05-17 12:00:00+02:00' → true
t > 'soon' → refused: "soon" is not a timestamp
t > 5 → refused: cannot compare TIMESTAMP with BIGINT
t - NOW() > 5 → refused: cannot compare INTERVAL with BIGINT
t + 5 → refused: + does not apply to TIMESTAMP and BIGINT
t - t < '5 seconds' → true
t + 2 * INTERVAL '1' HOUR / 4 → "2026-05-17T10:00:15.25Z"
INTERVAL '1' SECOND * 1.5 → "00:00:01.5"
t + INTERVAL '100000' DAY → fails: the result is out of range for TIMESTAMP
TO_TIMESTAMP(x) → refused: cannot convert BIGINT to TIMESTAMP; give the unit
TO_TIMESTAMP(f, 'seconds') → "1970-01-01T00:00:02.5Z"
EXTRACT(SECOND FROM t) → 15.25
EXTRACT(DOW FROM t) → 0
EXTRACT(MINUTE FROM INTERVAL '3725' SECOND) → 2
DATE_PART('eon', t) → refused: unknown part "eon"
HOUR(t, 'Mars/Base') → refused: unknown time zone
HOUR(t, s) → fails: unknown time zone
DATE_TRUNC('week', t) → "2026-05-11T00:00:00Z"
DATE_TRUNC('quarter', t) → "2026-04-01T00:00:00Z"
DATE_TRUNC('hour', t, 'Asia/Kolkata') → "2026-05-17T09:30:00Z"
DATE_TRUNC('day', TIMESTAMP '2018-11-04 15:00:00', 'America/Sao_Paulo') → "2018-11-04T03:00:00Z"
DATE_TRUNC('second', TIMESTAMP '1969-12-31 23:59:59.5') → "1969-12-31T23:59:59Z"
DATE_DIFF('week', t, t + INTERVAL '1' DAY) → 1
ADD_MONTHS(t, 99999) → fails: the result is out of range
TO_CHAR(t, 'YYYY-MM-DD"T"HH12:MI:SS.FF3 am OF, FMMONTH FMMM', 'Asia/Kolkata') → "2026-05-17T03:00:15.250 pm +05:30, MAY 5"
TO_TIMESTAMP('5/17/26 3:00:15.25 PM +05:30', 'MM/DD/YY HH:MI:SS.FF AM OF') = t → true
TO_DATE('2028 060', 'YYYY DDD') → "2028-02-29T00:00:00Z"
TO_DATE('30 Feb 2026', 'DD Mon YYYY') → fails: there is no 2026-02-30
TO_DATE('soon', 'YYYY') → fails: "soon" is not a time in the format
TO_CHAR(-1234.567, 'FM$9,990.00') → "-$1,234.57"
TO_CHAR(f, '9,990.00') → "     2.50"
TO_CHAR(x, 'FM000') || TO_CHAR(y, 'FM9') → "0070"
TO_CHAR(d, '9') → fails: "11.10" does not fit
`

func TestSemantics(t *testing.T) {
	for line := range strings.Lines(strings.TrimSpace(semantics)) {
		text, want, _ := strings.Cut(strings.TrimSpace(line), " → ")
		got := outcome(t, text, sampleRow())
		isError := strings.HasPrefix(want, "fails:") || strings.HasPrefix(want, "refused:")
		if got != want && (!isError || !strings.HasPrefix(strings.ToLower(got), strings.ToLower(want))) {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestRepeatedOperandsAreBounded(t *testing.T) {
	text := strings.Repeat("NULLIF(", 40) + "x" + strings.Repeat(", 1)", 40)
	if got := outcome(t, text, sampleRow()); !strings.HasPrefix(got, "refused: this expression expands") {
		t.Error(got)
	}
}

func TestLongListsOfTuples(t *testing.T) {
	lists := " IN (" + strings.Repeat("(1, 'a'), ", 30) + "(7.0, 'café'), (0, ''))"
	for operand, want := range map[string]string{
		"(x, s)": "true", "(y, s)": "false", "(f * -0e0, '')": "true", "(x, NULL)": "null", "(f, NULL)": "false",
	} {
		if got := outcome(t, operand+lists, sampleRow()); got != want {
			t.Errorf("%s gives %s", operand, got)
		}
	}
}
