package weir_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir-cql/weir"
)

func TestPausesDoNotAddToAQuerysCounts(t *testing.T) {
	const rows = 300_000
	var lines strings.Builder
	for n := range rows {
		fmt.Fprintf(&lines, `{"t":%d,"n":%d}`+"\n", 1767225600000+n, n)
	}
	b := openEngine(t, weir.Config{CheckpointEvery: time.Millisecond})
	b.write("in.jsonl", lines.String())
	// The follower holds the query up, so that its source is read ahead. The window is large enough to have a journal.
	request := b.request(`CREATE STREAM s (t BIGINT, n BIGINT) FROM 'in.jsonl' TIMESTAMP BY t LATENESS 0;
		CREATE QUERY q AS ISTREAM(SELECT * FROM s [ROWS 100000])`)
	request.Attach = &weir.Following{Wait: true}
	answer, err := b.Do(b.ctx, request)
	b.ok(err)
	f, err := b.Follow("q", weir.Following{Ticket: answer.Queries[0].Ticket})
	b.ok(err)
	got, pauses := 0, 0
	b.ok(f.Each(b.ctx, func(c *weir.Chunk) error {
		if got += c.Rows.Len(); got > (pauses+1)*rows/10 {
			pauses++
			b.exec("PAUSE QUERY q")
			b.exec("RESUME QUERY q")
		}
		return nil
	}))
	if progress := b.status("q").Progress; got != rows || progress.RowsIn != rows || progress.RowsOut != rows {
		t.Errorf("it gives %d rows, and counts %+v", got, progress)
	}
}

func TestAPauseBeforeTheFirstMessageKeepsThePlace(t *testing.T) {
	b := openEngine(t, weir.Config{})
	address, script := b.newApplication(", subscription = 'each'")
	b.exec(strings.Replace(script, "earliest", "latest", 1))
	b.exec("PAUSE QUERY sums; INSERT INTO " + address + " (k, n) VALUES ('d', 4)")
	b.exec("RESUME QUERY sums")
	b.comesToHold("sums", "+,k:d,n:4")
}
