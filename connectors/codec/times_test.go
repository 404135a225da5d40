package codec

import (
	"strings"
	"testing"
)

func TestTimeForms(t *testing.T) {
	var readings []reading
	for text, options := range map[string]string{
		"2026-03-25T10:00:01Z":       "",
		"2026-03-25T11:00:01+01:00":  "time_zone=Asia/Tokyo",
		"2026-03-25 11:00:01":        "time_zone=Europe/Berlin",
		"2026-03-25 08:00:01":        "time_zone=-02:00",
		"25.03.2026 10:00:01":        "",
		"25 Mar 2026 10:00:01":       "",
		"03/25/2026 10:00:01":        "",
		"3/25/2026 10:00:01 AM":      "",
		"25/03/2026 10:00:01":        "",
		"1774432801000":              "",
		"1774432801":                 "time_unit=s",
		"25-Mar-26 10:00:01":         "time_format=DD-MON-YY HH24:MI:SS",
		"20260325100001":             "time_format=yyyyMMddHHmmss",
		"25/Mar/2026:11:00:01 +0100": "time_format=%d/%b/%Y:%H:%M:%S %z",
	} {
		readings = append(readings, reading{name: text, options: options, columns: "t TIMESTAMP", time: "t", input: "t\n" + text + "\n",
			want: []string{`@1774432801000 + {"t":"2026-03-25T10:00:01Z"}`}})
	}
	checkReadings(t, readings)
}

func TestTimeConventions(t *testing.T) {
	checkReadings(t, []reading{
		{name: "seconds", time: "t", input: "t\n1774432801\n5\n", notice: "epoch seconds",
			want: []string{`@1774432801000 + {"t":1774432801}`, `@5000 + {"t":5}`}},
		{name: "fractions of seconds", time: "t", input: `{"t":1774432801.123456}`, notice: "epoch seconds",
			want: []string{`@1774432801123.456 + {"t":1774432801.123456}`}},
		{name: "nanoseconds", time: "t", input: "{\"t\":1774432801000000001}\n{\"t\":1774432801000000002}\n", notice: "epoch nanoseconds",
			want: []string{`@1774432801000.000001 + {"t":1774432801000000001}`, `@1774432801000.000002 + {"t":1774432801000000002}`}},
		{name: "milliseconds", time: "t", input: "t\n5\n1774432801\n-1\n9999999999999999\n",
			want: []string{`@5 + {"t":5}`, `@1774432801 + {"t":1774432801}`, `@-1 + {"t":-1}`, "in:5: ...time_unit"}},
		{name: "within one minute", columns: "t TIMESTAMP",
			input: "t\n2026-03-25T10:00:01.5Z\n2026-03-25T10:00:59Z\n2026-03-25T10:00:02+01:00\n2026-03-25T10:00:03.125+01:00\n2026-03-25T10:00:61+01:00\n",
			want: []string{`{"t":"2026-03-25T10:00:01.5Z"}`, `{"t":"2026-03-25T10:00:59Z"}`, `{"t":"2026-03-25T09:00:02Z"}`,
				`{"t":"2026-03-25T09:00:03.125Z"}`, "in:6: ...not a valid TIMESTAMP"}},
		{name: "no time", time: "t", input: "{\"t\":1}\n{\"t\":null}\n{\"x\":1}\n",
			want: []string{`@1 + {"t":1,"x":null}`, "in:2: ...has no time", "in:3: ...has no time"}},
		{name: "day or month", time: "t", input: "t\n03/04/2026\n", types: "t VARCHAR", want: []string{"in:2: ...time_format"}},
		{name: "a later row tells", input: "t\n03/04/2026\n13/04/2026\n", types: "t TIMESTAMP",
			want: []string{`{"t":"2026-04-03T00:00:00Z"}`, `{"t":"2026-04-13T00:00:00Z"}`}},
		{name: "the option tells", options: "time_format=MM/DD/YYYY", input: "t\n03/04/2026 10:00\n", want: []string{`{"t":"2026-03-04T10:00:00Z"}`}},
		{name: "both orders", columns: "t TIMESTAMP", input: "t\n13/04/2026\n04/13/2026\n",
			want: []string{`{"t":"2026-04-13T00:00:00Z"}`, "in:3: ...not a valid TIMESTAMP"}},
	})
}

func TestFirstValueDecidesTheUnit(t *testing.T) {
	input := "t\n1774432801\n" + strings.Repeat("1000000\n", chunkSize/4)
	lines, notices := reading{time: "t"}.run(t, Input{Reader: strings.NewReader(input)}, true)
	if last := lines[len(lines)-1]; last != `@1000000000 + {"t":1000000}` || len(notices) != 1 {
		t.Fatalf("got %s and notices %q", last, notices)
	}
}
