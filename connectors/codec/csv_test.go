package codec

import (
	"strings"
	"testing"
)

func TestCSVAsSpreadsheetsSaveIt(t *testing.T) {
	both := []string{`{"code":"00123","amount":1234.5,"note":"a, b"}`, `{"code":"7","amount":-0.25,"note":null}`}
	readings := []reading{
		{name: "plain", input: "code,amount,note\n00123,1234.5,\"a, b\"\n7,-0.25,\n"},
		{name: "semicolons and decimal commas", input: "code;amount;note\r\n00123;1.234,5;a, b\r\n7;-0,25;\r\n"},
		{name: "tabs", input: "code\tamount\tnote\n00123\t1,234.5\ta, b\n7\t-0.25\t"},
		{name: "all quoted", input: "\"code\",\"amount\",\"note\"\n\"00123\",\"1234,5\",\"a, b\"\n\"7\",\"-0,25\",\n"},
		{name: "empty rows", input: "\n;;\ncode;amount;note\n\n00123;1234,5;a, b\n;;\n7;-0,25;\n  \n"},
		{name: "stray spaces", input: " code ,amount , note\n00123, 1234.5 ,\"a, b\"\n7,-0.25,\n"},
		{name: "a space after each comma", input: "code, amount, note\n00123, 1234.5, \"a, b\"\n7, -0.25, \n"},
		{name: "trailing delimiters", input: "code|amount|note|\n00123|1234.5|a, b|\n7|-0.25||\n"},
		{name: "sep line", input: "sep=;\ncode;amount;note\n00123;1234.5;a, b\n7;-0.25;\n"},
		{name: "CR alone", input: "code,amount,note\r00123,1234.5,\"a, b\"\r7,-0.25,\r"},
		{name: "title", input: "Sales, March\n\ncode;amount;note\n00123;1234,5;a, b\n7;-0,25;\n", notice: "header is on line 3"},
		{name: "padded title", input: "Sales,,\ncode,amount,note\n00123,1234.5,\"a, b\"\n7,-0.25,\n", notice: "header is on line 2"},
		{name: "options", input: "x:y:z\ncode:amount:note\n00123:1.234,500:a, b\n7:-0,250:NA\n", options: "delimiter=:&skip=1&decimal=,&null=NA"},
	}
	for i := range readings {
		readings[i].types, readings[i].want = "code VARCHAR, amount DOUBLE, note VARCHAR", both
	}
	checkReadings(t, readings)
}

func TestCSVHeaders(t *testing.T) {
	const columns = "id BIGINT, name VARCHAR"
	row := []string{`{"id":1,"name":"a"}`}
	checkReadings(t, []reading{
		{name: "any case and order", columns: columns, input: " NAME ,x,Id\na,,1\n", want: row},
		{name: "none", columns: columns, options: "header=false", input: "1,a\n", want: row},
		{name: "none, unannounced", columns: columns, input: "1,a\n", want: row, notice: "header = true"},
		{name: "none, inferred", options: "header=false", input: "1,a\n", want: []string{`{"column1":1,"column2":"a"}`}},
		{name: "other names", columns: columns, input: "x,y\n1,a\n", want: []string{"error: in: ...header = false"}},
		{name: "a missing column", columns: columns, input: "id,nmae\n1,a\n", want: []string{`{"id":1,"name":null}`}, notice: `no column "name"`},
		{name: "empty and repeated names", input: ",a,A\n1,2,3\n", want: []string{`{"column1":1,"a":2,"A_2":3}`}},
		{name: "years", input: "land,2024,2025\nx,1,2\n", want: []string{`{"land":"x","2024":1,"2025":2}`}},
		{name: "only a header", input: "id,name\n", types: "id VARCHAR, name VARCHAR"},
		{name: "one column", input: "name\na;b\nc\n", want: []string{`{"name":"a;b"}`, `{"name":"c"}`}},
		{name: "not UTF-8", input: "caf\xe9,b\n1,2\n", want: []string{"error: in: ...encoding option"}},
	})
}

func TestCSVCells(t *testing.T) {
	checkReadings(t, []reading{
		{name: "line breaks", input: "a,b\r\n\"x\r\ny \"\"z\"\"\",1\r\n\"\",2\r\n5\" pipe,3\r\nbad\r\n",
			want: []string{`{"a":"x\ny \"z\"","b":1}`, `{"a":"","b":2}`, `{"a":"5\" pipe","b":3}`, "in:6: expected 2 fields..."}},
		{name: "an open quote spoils one line", input: "a,b\n\"x,1\ny,2\n\"z\",3\n\"w,4\nv,5\n",
			want: []string{"in:2: not valid CSV...", `{"a":"y","b":2}`, `{"a":"z","b":3}`, "in:5: not valid CSV...", `{"a":"v","b":5}`}},
		{name: "bad cells", columns: "a BIGINT, b VARCHAR", input: "a,b\nx,y\n1,caf\xe9\n1,2,3\n\"1,234\",y\nNULL,NULL\n",
			want: []string{`in:2: column "a": "x" is not a valid BIGINT`, "in:3: ...encoding option", "in:4: expected 2 fields...",
				"in:5: ...set decimal", `{"a":null,"b":"NULL"}`}},
		{name: "negative numbers", input: "a,b,c\n\u22127,7.50-,\"(1,007.50)\"\n", want: []string{`{"a":-7,"b":-7.5,"c":-1007.5}`}},
		{name: "a doubtful mark", input: "a;b\nx;1.234\n", want: []string{`{"a":"x","b":1.234}`}, notice: "set decimal"},
		{name: "codes", input: "a,b,c,d\n+4930,12345678901234567890123,10.0.0.1,TRUE\n", types: "a VARCHAR, b VARCHAR, c VARCHAR, d BOOLEAN",
			want: []string{`{"a":"+4930","b":"12345678901234567890123","c":"10.0.0.1","d":true}`}},
	})
}

func TestTextAmongNumbersIsReported(t *testing.T) {
	chunks, _ := chunksOf(Input{Reader: strings.NewReader("amount,code\nn/a,007\n12.5,12\n")}, Settings{})
	survey := NewSurvey(Settings{})
	survey.Add(chunks[0], 0)
	if got := survey.Notices(); len(got) != 1 || !matches(got[0], `column "amount"..."n/a" at in:2`) {
		t.Fatalf("got %q", got)
	}
}

func TestDoubtfulColumnsAreReported(t *testing.T) {
	for input, want := range map[string]string{
		"id,price\n1,\n2,$12\n":                      `"price" is read as VARCHAR: "$12" at in:3...REGEXP_REPLACE(price,`,
		"id;price\n1;12,50 €\n":                      `"price" is read as VARCHAR..."12,50 €"`,
		"id,share\n1,7%\n":                           `"share" is read as VARCHAR..."7%"`,
		"id,n\n1,\"1,234\"\n":                        `"n" is read as VARCHAR...set decimal`,
		"id,sold\n1,01/02/2026\n":                    `"sold" is read as VARCHAR...set time_format`,
		"id,Order Date\n1,46106.5\n":                 "\"Order Date\" is read as DOUBLE...TIMESTAMP '1899-12-30' + `Order Date` * INTERVAL '1' DAY",
		"id,sold\n1,01/02/2026\n2,25/02/2026\n":      "",
		"updates,response_time,day\n46106,46106,7\n": "",
		"code,note\n00123,$ and more\n":              "",
	} {
		chunks, _ := chunksOf(Input{Reader: strings.NewReader(input)}, Settings{})
		survey := NewSurvey(Settings{})
		survey.Add(chunks[0], 0)
		if got := survey.Notices(); len(got) != min(len(want), 1) || want != "" && !matches(got[0], "column "+want) {
			t.Errorf("%q: got %q, want %q", input, got, want)
		}
	}
}

func TestQuotedLineBreaksAcrossChunks(t *testing.T) {
	const rows = 30_000
	got, _ := reading{}.run(t, Input{Reader: strings.NewReader("a,b\n" + strings.Repeat("\"x\n\"\"\ny\",1\n", rows))}, true)
	if want := strings.Repeat(`{"a":"x\n\"\ny","b":1}`, rows); strings.Join(got, "") != want {
		t.Fatalf("got %d rows", len(got))
	}
}
