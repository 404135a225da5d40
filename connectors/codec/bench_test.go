package codec

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	benchRows    = 100_000
	benchColumns = "dateTime TIMESTAMP, amount DOUBLE, brand VARCHAR, site VARCHAR, card BIGINT, merchant VARCHAR, note VARCHAR"
)

// benchInput writes seeded payments in one of several styles.
func benchInput(style string) string {
	random := rand.New(rand.NewPCG(1, 1))
	words := strings.Fields("online renewal deposit gift fuel refund service invoice coffee order ticket plan monthly travel store café")
	var out strings.Builder
	if style == "csv" {
		out.WriteString("dateTime,amount,brand,site,card,merchant,note\n")
	}
	for i := range benchRows {
		note := words[random.IntN(len(words))]
		for range random.IntN(6) {
			note += " " + words[random.IntN(len(words))]
		}
		values := []string{fmt.Sprint(1700000040000 + i/20), fmt.Sprintf("%.2f", random.ExpFloat64()*60),
			[]string{`"visa"`, `"mastercard"`, `"amex"`}[random.IntN(3)], `"rw"`, fmt.Sprint(4e9 + random.Int64N(1e9)),
			fmt.Sprintf(`"merchant-%04d"`, random.IntN(5000)), `"` + note + `"`}
		colon, comma := ":", ","
		switch style {
		case "csv":
			out.WriteString(strings.ReplaceAll(strings.Join(values, ","), `"`, "") + "\n")
			continue
		case "spaces":
			colon, comma = ": ", ", "
		case "times":
			values[0] = time.UnixMilli(1700000040000 + int64(i/20)).UTC().Format(`"2006-01-02T15:04:05.000Z"`)
		case "nested":
			values[6] += `,"device":{"os":"linux","tags":[1,2],"ok":true}`
		}
		for n, name := range Names(columnsOf(benchColumns)) {
			values[n] = `"` + name + `"` + colon + values[n]
		}
		if style == "shuffled" {
			values = values[:5+random.IntN(3)]
			random.Shuffle(len(values), func(a, b int) { values[a], values[b] = values[b], values[a] })
		}
		out.WriteString("{" + strings.Join(values, comma) + "}\n")
	}
	return out.String()
}

func benchChunks(b *testing.B, style string) []Chunk {
	chunks, err := chunksOf(Input{Reader: strings.NewReader(benchInput(style))}, Settings{})
	if err != nil {
		b.Fatal(err)
	}
	return chunks
}

func reportRate(b *testing.B, rows int) {
	b.ReportMetric(float64(rows)*float64(b.N)/b.Elapsed().Seconds()/1e6, "Mrows/s")
}

func BenchmarkDecode(b *testing.B) {
	for _, style := range []string{"flat", "spaces", "times", "nested", "shuffled", "csv"} {
		b.Run(style, func(b *testing.B) {
			chunks := benchChunks(b, style)
			request := requestFor(columnsOf(benchColumns), "dateTime", "dateTime", "amount", "brand")
			d, rows := NewDecoder(Settings{}, request), contract.Rows{Batch: column.NewBatch(request.Types())}
			for b.Loop() {
				for _, chunk := range chunks {
					rows.Batch.Reset()
					if d.Decode(chunk, &rows); len(rows.Bad) > 0 {
						b.Fatal(rows.Bad[0])
					}
				}
			}
			reportRate(b, benchRows)
		})
	}
}

func BenchmarkSurvey(b *testing.B) {
	for _, style := range []string{"flat", "times", "csv"} {
		b.Run(style, func(b *testing.B) {
			chunks := benchChunks(b, style)
			for b.Loop() {
				if _, err := infer(chunks, Settings{}); err != nil {
					b.Fatal(err)
				}
			}
			reportRate(b, benchRows)
		})
	}
}

func BenchmarkEncode(b *testing.B) {
	request := requestFor(columnsOf("dateTime BIGINT, merchant VARCHAR, amount DOUBLE"), "")
	rows := contract.Rows{Batch: column.NewBatch(request.Types())}
	NewDecoder(Settings{}, request).Decode(benchChunks(b, "flat")[0], &rows)
	for i := range rows.Batch.Columns[2].Floats {
		rows.Batch.Columns[2].Floats[i] /= 7
	}
	for _, format := range []string{JSON, CSV} {
		b.Run(format, func(b *testing.B) {
			sink := NewSink(Format{Name: format}, io.Discard, []contract.Shape{{Columns: request.Columns}}, false)
			for b.Loop() {
				if err := sink.Encode([]contract.Part{{Batch: rows.Batch}})(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
			reportRate(b, rows.Batch.Len())
		})
	}
}
