package lang

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// isReserved reports whether a word, in upper case, needs backticks to be a name.
func isReserved(word string) bool {
	switch word {
	case "AND", "AS", "BETWEEN", "CASE", "DISTINCT", "DSTREAM", "ELSE", "EXCEPT", "FALSE", "FROM", "HAVING",
		"IN", "INTERSECT", "IS", "ISTREAM", "JOIN", "LIKE", "NOT", "NULL", "ON", "OR", "RSTREAM", "SELECT",
		"THEN", "TRUE", "UNION", "WHEN", "WHERE":
		return true
	}
	return false
}

// startsClause reports whether a word that is not reserved may begin what follows an alias,
// so that it is seldom an alias itself.
func startsClause(word string) bool {
	switch word {
	case "AFTER", "ALL", "CROSS", "DEFINE", "DIFFERENCE", "DURATION", "FETCH", "FULL", "GROUP", "INNER", "LATENESS",
		"LEFT", "LIMIT", "MATCHING", "MATCH_RECOGNIZE", "MINUS", "NATURAL", "OFFSET", "ONE", "ORDER", "OUTER", "OUTPUT",
		"PARTITION", "PATTERN", "QUALIFY", "RETAIN", "RIGHT", "ROWS", "SUBSET", "TIMESTAMP", "USING", "WINDOW",
		"WITH", "WITHIN":
		return true
	}
	return startsStatement(word)
}

func startsStatement(word string) bool {
	switch word {
	case "ADVANCE", "AT", "CREATE", "DELETE", "DESCRIBE", "DROP", "EXPLAIN", "INCLUDE", "INSERT", "SELECT", "SHOW",
		"UPDATE", "WHY":
		return true
	}
	return false
}

func isStreamOperator(word string) bool {
	return word == "ISTREAM" || word == "DSTREAM" || word == "RSTREAM"
}

func isSetOperator(word string) bool {
	return word == "UNION" || word == "INTERSECT" || word == "EXCEPT" || word == "MINUS"
}

const grammarWords = `ABORT ADVANCE AFTER ALL AND ANY AS ASC AT BASED BATCH BETWEEN BOTH BY CASE CAST CLUSTER CREATE
CROSS CURRENT DAY DAYS DEFINE DELETE DESC DESCRIBE DIFFERENCE DISTINCT DOT DROP DSTREAM DURATION ELSE EMPTY END ESCAPE
EVENT EVENTS EVERY EXCEPT EXISTS EXPLAIN EXTRACT FALSE FAULT FAULTS FETCH FILTER FINAL FIRST FOLLOWED FOR FORMAT FROM
FULL FUNCTION FUNCTIONS GROUP HAVING HOP HOUR HOURS IF ILIKE IN INCLUDE INCLUSIVE INNER INSERT INTERSECT INTO IS ISTREAM
JOIN KEY LARGEST LAST LATENESS LATERAL LEADING LEFT LIKE LIMIT MATCH MATCHES MATCHING MATCH_RECOGNIZE MEASURES MERMAID
MICROSECOND MICROSECONDS MILLISECOND MILLISECONDS MINUS MINUTE MINUTES MS MULTIPLES NANOSECOND NANOSECONDS NATURAL NEXT
NOT NOW NULL NULLS OF OFFSET OMIT ON ONE ONLY OR ORDER ORDINALITY OUTER OUTPUT OVER PARTITION PAST PATTERN PAUSE PENDING
PER PERMUTE PRECEDING PRIMARY QUERIES QUERY RANGE REGEXP REPLACE RESUME RETAIN RETRY RETURNS RIGHT ROW ROWS RSTREAM
RUNNING SECOND SECONDS SELECT SELECTOR SESSION SET SHOW SKIP SLIDE SMALLEST SOME STREAM STREAMS SUBSCRIPTION
SUBSCRIPTIONS SUBSET TABLE TABLES THEN TIME TIMER TO TOPICS TRAILING TRUE TRY_CAST TUMBLE UNBOUNDED UNION UNIQUE
UNMATCHED UNNEST UPDATE USING VALUES VIEW VIEWS WHEN WHERE WHY WINDOW WITH WITHIN XOR ZONE`

var keywords = sync.OnceValue(func() []string {
	words := slices.AppendSeq(strings.Fields(grammarWords), maps.Keys(typeKinds))
	slices.Sort(words)
	return words
})

// Keywords lists the words of the grammar, in upper case and in order. Most also work as names.
func Keywords() []string { return slices.Clone(keywords()) }

func isKeyword(word string) bool {
	_, found := slices.BinarySearch(keywords(), word)
	return found
}

// upper changes ASCII letters only, so that no other letter turns a name into a keyword.
func upper(word string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' {
			return r - 'a' + 'A'
		}
		return r
	}, word)
}

// QuoteName writes a name as a script would, in backticks only if it needs them.
func QuoteName(name string) string {
	if name != "" && wordLength(name) == len(name) && !isReserved(upper(name)) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// QuoteString writes text as a string literal. Parse still reads a ${name} in it as a parameter.
func QuoteString(text string) string {
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
