package codec

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/selector/selectortest"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/sieve"
)

func messageOf(properties map[string]any) (m Message) {
	for name, value := range properties {
		p := Property{Name: name}
		switch v := value.(type) {
		case string:
			p.Kind, p.Value.Text = lang.Varchar, v
		case int64:
			p.Kind, p.Value.Int = lang.BigInt, v
		case float64:
			p.Kind, p.Value.Float = lang.Double, v
		case bool:
			if p.Kind = lang.Boolean; v {
				p.Value.Int = 1
			}
		}
		m.Properties = append(m.Properties, p)
	}
	return m
}

// takenBy lists the messages that a selector takes by their properties alone.
func takenBy(s *sieve.Sieve, taken []int32, messages []Message) []int32 {
	s.Reset(len(messages))
	for i := range messages {
		setProperties(s, i, messages[i].Properties)
	}
	for i, verdict := range s.Judge(len(messages)) {
		if verdict != sieve.Passed {
			taken = append(taken, int32(i))
		}
	}
	return taken
}

func mustSieve(t testing.TB, text string) *sieve.Sieve {
	s, err := sieve.New(contract.Selection{Selector: text})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// decodeRows returns the rows of a file, and the raw text of its bad ones.
func decodeRows(t *testing.T, text, options string, request contract.Request) (rows *column.Batch, bad []string) {
	settings := settingsOf(t, options)
	chunks, err := chunksOf(Input{Reader: strings.NewReader(text)}, settings)
	if err != nil {
		t.Fatal(err)
	}
	d := NewDecoder(settings, request)
	d.FromStart, rows = slices.Values(chunks), column.NewBatch(request.Types())
	for _, chunk := range chunks {
		into := contract.Rows{Batch: column.NewBatch(request.Types())}
		d.Decode(chunk, &into)
		rows.AppendRange(into.Batch, 0, into.Batch.Len())
		for _, row := range into.Bad {
			bad = append(bad, row.Raw)
		}
	}
	return rows, bad
}

func TestFieldsSelectAsPropertiesDo(t *testing.T) {
	g := selectortest.New(3)
	g.Unlike = true
	var messages []Message
	var lines strings.Builder
	for id := range 300 {
		properties := g.Properties()
		messages, properties["id"] = append(messages, messageOf(properties)), id
		for name, value := range properties {
			if f, ok := value.(float64); ok {
				properties[name] = json.Number(fmt.Sprintf("%.1f", f))
			}
		}
		line, _ := json.Marshal(properties)
		lines.WriteString(string(line) + []string{"\n", " \r\n\n"}[id%2])
	}
	for range 200 {
		request := requestFor(columnsOf("id BIGINT, site VARCHAR"), "")
		request.Selector = g.Selector()
		rows, bad := decodeRows(t, lines.String(), "format=json", request)
		want := takenBy(mustSieve(t, request.Selector), nil, messages)
		if got := rows.Columns[0].Ints; fmt.Sprint(got) != fmt.Sprint(want) || bad != nil {
			t.Fatalf("%s: got %v and bad %q, want %v", request.Selector, got, bad, want)
		}
	}
}

func TestWhatIsTurnedAwayDoesNotExist(t *testing.T) {
	request := requestFor(columnsOf("ts TIMESTAMP, n BIGINT"), "ts")
	request.Selector = "site = 'rw'"
	rows, bad := decodeRows(t, `{"ts":1767258000,"site":"pa"}
{"ts":1767258000000,"n":1,"site":"rw"}
{"n":"x","site":"pa"}
{"site":"rw",
{"ts":1767258000000,"n":"y","site":"rw"}
{"ts":1767258000000,"n":2}
{"ts":1767258000000,"site":"rw"}`, "format=json", request)
	got := fmt.Sprint(rows.Steps, rows.Columns[1].Nulls, bad)
	if want := `[{1767258000000000000 0} {1767258000000000000 0}] [false true] [{"site":"rw", {"ts":1767258000000,"n":"y","site":"rw"}]`; got != want {
		t.Fatalf("got %s", got)
	}
}

func TestInferenceSeesOnlyWhatIsSelected(t *testing.T) {
	for selector, want := range map[string]string{"k = 'a'": "BIGINT", "k = 'b'": "BOOLEAN", "k = 'none'": "VARCHAR"} {
		settings := settingsOf(t, "format=csv")
		settings.selector = selector
		chunks, _ := chunksOf(Input{Reader: strings.NewReader("k,v\n" + strings.Repeat("a,1\nb,true\n", 50))}, settings)
		if columns, err := infer(chunks, settings); err != nil || columns[1].Type.String() != want {
			t.Errorf("%s: got %v, %v", selector, columns, err)
		}
	}
}

func TestMessagesGetTheirGroupAndProperties(t *testing.T) {
	request := requestFor(columnsOf("n BIGINT, key VARCHAR, partition BIGINT, offset BIGINT"), "")
	request.Groups = []contract.SelectorGroup{{Name: "west", Selector: "site = 'rw'"}, {Name: "east", Selector: "site = 'ny'"}}
	request.Properties, request.Used = []string{"site", "n"}, append(request.Used, true, true)
	var messages []Message
	for _, properties := range []map[string]any{{"site": "ny"}, {}, {"site": "rw"}} {
		messages = append(messages, messageOf(properties))
		messages[len(messages)-1].Value = []byte(`{"n":1,"site":"rw"}`)
	}
	for only, want := range map[string]string{
		"":     `[east west] [{"site":"ny","n":null} {"site":"rw","n":null}] 1`,
		"west": `[west] [{"site":"rw","n":null}] 1`,
		"east": `[east] [{"site":"ny","n":null}] 0`,
	} {
		request.OnlyGroup = only
		rows := contract.Rows{Batch: column.NewBatch(request.Types())}
		NewMessageDecoder(settingsOf(t, ""), request).DecodeMessages(messages, &rows)
		if got := fmt.Sprint(rows.Batch.Columns[4].Texts, rows.Batch.Columns[5].Texts, len(rows.Bad)); got != want {
			t.Errorf("group %q: got %s", only, got)
		}
	}
}

func BenchmarkSelector(b *testing.B) {
	g := selectortest.New(4)
	messages := make([]Message, 1000)
	for i := range messages {
		messages[i] = messageOf(g.Properties())
	}
	for _, text := range []string{"site = 'a'", "site IN ('a', 'ab') AND n + m > 4 OR Site LIKE 'a%'"} {
		b.Run(text, func(b *testing.B) {
			s := mustSieve(b, text)
			var taken []int32
			for b.ReportAllocs(); b.Loop(); {
				taken = takenBy(s, taken[:0], messages)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(messages)), "ns/message")
		})
	}
}
