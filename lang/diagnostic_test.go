package lang

import (
	"strings"
	"testing"
)

func TestDiagnosticLayout(t *testing.T) {
	long := strings.Repeat("a", 200)
	for _, c := range []struct{ text, position, line, caret string }{
		{"one\r\ntwo ▸three\r\nfour", "2:5", "two three", "    ^"},
		{"\uFEFFa ▸b", "1:3", "a b", "  ^"},
		{"\t'日本' ▸x", "1:7", "    '日本' x", "           ^"},
		{"a\x1b[2J ▸b\u202e", "1:7", `a\u001b[2J b\u202e`, "           ^"},
		{"end▸", "1:4", "end", "   ^"},
		{long + "▸b" + long, "1:201", "..." + long[:80] + "b" + long[:53] + "...", strings.Repeat(" ", 83) + "^"},
		{"WITH (password = 'long secret') ▸x", "1:33", "WITH (password = '***') x", "                        ^"},
		{"WITH (token =\n  'ab▸cd') x", "2:6", "  '***') x", "   ^"},
		{"▸FROM 'amqp://u:pw@h/q'", "1:1", "FROM 'amqp://u:***@h/q'", "^"},
	} {
		before, after, _ := strings.Cut(c.text, errorMark)
		at := Span{&File{"x.cql", before + after}, len(before), len(before)}
		want := "x.cql:" + c.position + ": wrong\n  " + c.line + "\n  " + c.caret + "\nhint: try this"
		if got := ErrorAt(at, "wrong").WithHint("try this").Error(); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
	if got := ErrorAt(Span{}, "no place").Error(); got != "no place" {
		t.Errorf("without a file: %q", got)
	}
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"amqp://bob:p@ss/w 0rd@host:5672/queue/a":                "amqp://bob:***@host:5672/queue/a",
		"amqp://bob:1234@host":                                   "amqp://bob:***@host",
		"FROM 'amqp://a:x@h', 'amqp://b:y@i'":                    "FROM 'amqp://a:***@h', 'amqp://b:***@i'",
		"https://abc@host/hook?id=1&access_token=xyz&n=2":        "https://***@host/hook?id=1&access_token=***&n=2",
		"WITH (user = 'a', sasl.password = 'it''s', key = 'id')": "WITH (user = 'a', sasl.password = '***', key = 'id')",
		`with (Secret="x", 'api_key' = 12, token = plain)`:       `with (Secret="***", 'api_key' = ***, token = ***)`,
		"WITH (password 'no equals', token = ‘curly one’)":       "WITH (password '***', token = ***)",
		"WITH (password = 'never closed":                         "WITH (password = '***",
		"WITH (headers = 'X-Key: 1')":                            "WITH (headers = '***')",
		"WITH (pasword = 'x', topic = 'y')":                      "WITH (pasword = '***', topic = 'y')",
		"-- password = 'old'":                                    "-- password = '***'",
	} {
		if got := Redact(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for _, text := range []string{
		"kafka://a:9092,b:9092/topic", "https://host:8080/mail/a@b", "WITH (password = '${PASSWORD}', token = ${T})",
		"SELECT token, 'x' FROM a JOIN b ON a.token = b.token", "WITH (key = 'token')",
		"https://host/hook?token=***: it failed", "to https://host/?key=***, and (https://host/?sig=***).",
	} {
		if got := Redact(text); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestDidYouMean(t *testing.T) {
	candidates := []string{"amount", "brand", "branch", "id", "dateTime"}
	for name, want := range map[string]string{
		"brnad": "did you mean `brand`?", "AMMOUNT": "did you mean `amount`?", "date_time": "did you mean `dateTime`?",
		"x": "", "merchant": "", "": "",
	} {
		if got := DidYouMean(name, candidates); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
