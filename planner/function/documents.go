package function

import (
	"math"
	"regexp"
	"strconv"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

func documents() topic {
	j := document("j")
	path := fixedText("path")
	asText := func(args []*plan.Expr) (*plan.Expr, error) {
		found, err := followPath(args)
		if err != nil {
			return nil, err
		}
		return Cast(found, lang.Varchar.Type())
	}
	return topic{"JSON", []Entry{
		{Name: "PARSE_JSON", Aliases: []string{"JSON"}, forms: []form{gives(lang.JSON, text("s")).by(castTo(lang.JSON))},
			Help: "CAST(s AS JSON): the value that a text spells.", Example: `PARSE_JSON('{"a": [5, 6]}').a[2]`, Result: "6"},
		{Name: "TO_JSON", forms: one(lang.JSON, anything("x")), Help: "A value as JSON. Text becomes a JSON string.", Example: "TO_JSON('[1]')", Result: `"[1]"`},
		{Name: "JSON_EXTRACT", Aliases: []string{"JSON_QUERY"}, forms: []form{gives(lang.JSON, j, path).by(followPath)},
			Help: "The value at a JSONPath of keys and indexes, which count from 0.", Example: `JSON_EXTRACT('{"a": [5, 6]}', '$.a[0]')`, Result: "5"},
		{Name: "JSON_VALUE", forms: []form{gives(lang.Varchar, j, path).by(asText)},
			Help: "JSON_EXTRACT as text.", Example: `JSON_VALUE('{"a": {"b": 1}}', '$.a.b')`, Result: `"1"`},
		{Name: "JSON_GET", forms: []form{gives(lang.JSON, j, text("key")).by(via("[]")), gives(lang.JSON, j, integer("index")).by(fromZero)},
			Help: "The operator ->: a field, or an element counted from 0, or if negative from the end. ->> gives it as text.", Example: `'{"a": [5, 6]}' -> 'a' ->> 0`, Result: `"5"`},
		{Name: "JSON_TYPE", Aliases: []string{"JSON_TYPEOF"}, forms: one(lang.Varchar, j), safe: true,
			Help: "One of object, array, string, number, boolean and null.", Example: "JSON_TYPE('[1]')", Result: `"array"`},
		{Name: "JSON_ARRAY_LENGTH", Aliases: []string{"CARDINALITY", "ARRAY_LENGTH"}, forms: one(lang.BigInt, j), safe: true,
			Help: "The number of elements, or NULL if j is not an array.", Example: "JSON_ARRAY_LENGTH('[1, [2, 3]]')", Result: "2"},
		{Name: "JSON_KEYS", forms: one(lang.JSON, j), safe: true,
			Help: "An object's keys as an array, or NULL if j is not an object.", Example: `JSON_KEYS('{"a": 1, "b": 2}')`, Result: `["a","b"]`},
		{Name: "JSON_ARRAY", Signature: "JSON_ARRAY(x, ...) → JSON", rule: func(args []*plan.Expr) (*plan.Expr, error) {
			return call("JSON_ARRAY", lang.JSON.Type(), args...), nil
		}, Help: "An array of the arguments.", Example: "JSON_ARRAY(1, 'a', NULL)", Result: `[1,"a",null]`},
		{Name: "JSON_OBJECT", Aliases: []string{"JSON_BUILD_OBJECT"}, Signature: "JSON_OBJECT(key, value, ...) → JSON", rule: object,
			Help: "An object of keys and values.", Example: "JSON_OBJECT('n', 1, 'ok', TRUE)", Result: `{"n":1,"ok":true}`},
	}}
}

func object(args []*plan.Expr) (*plan.Expr, error) {
	if len(args)%2 != 0 {
		return nil, refuse("JSON_OBJECT needs a value after each key")
	}
	for i := 0; i < len(args); i += 2 {
		if err := castAll(args[i:i+1], lang.Varchar.Type()); err != nil {
			return nil, err
		}
	}
	return call("JSON_OBJECT", lang.JSON.Type(), args...), nil
}

// maxPathSteps bounds a JSONPath, each step of which nests the expression once more.
const maxPathSteps = 1000

func followPath(args []*plan.Expr) (*plan.Expr, error) {
	found, path := args[0], args[1].Value.Text
	steps := regexp.MustCompile(`\.([^.\["*]+)|\."([^"]*)"|\[([0-9]+)\]`).FindAllStringSubmatch(path, maxPathSteps)
	spelt := "$"
	for _, step := range steps {
		spelt += step[0]
		key := Text(step[1] + step[2])
		if step[3] != "" {
			index, _ := strconv.ParseInt(step[3], 10, 64) // One that is too large saturates, and finds nothing.
			key = plan.Integer(min(index, math.MaxInt64-1) + 1)
		}
		found = call("[]", lang.JSON.Type(), found, key)
	}
	if spelt != path {
		return nil, refuse("%q is not a path of at most %d keys and indexes", path, maxPathSteps).WithHint(`write it like '$.items[0]."unit price"'`)
	}
	return found, nil
}

// fromZero turns an index that counts from 0, or if negative from the end, into a subscript.
func fromZero(args []*plan.Expr) (*plan.Expr, error) {
	if index := args[1].Value; args[1].Kind == plan.ConstantExpr && !index.Null && index.Int >= 0 {
		// This reads the document once, so a chain of them stays small.
		return Call("[]", args[0], plan.Integer(min(index.Int, math.MaxInt64-1)+1))
	}
	for _, arg := range args {
		if err := CheckRepeats(arg, 2); err != nil {
			return nil, err
		}
	}
	integer := lang.BigInt.Type()
	base := call("CASE", integer, call("<", lang.Boolean.Type(), args[1], plan.Integer(0)), call("JSON_ARRAY_LENGTH", integer, args[0]), plan.Integer(0))
	return Call("[]", args[0], call("+", integer, call("+", integer, base, args[1]), plan.Integer(1)))
}
