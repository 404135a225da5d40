package weir_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/weir-cql/weir"
)

// inMemoryAndOnDisk runs a test on both kinds of engine.
func inMemoryAndOnDisk(t *testing.T, test func(t *testing.T, config weir.Config)) {
	t.Run("memory", func(t *testing.T) { test(t, weir.Config{}) })
	t.Run("disk", func(t *testing.T) { test(t, weir.Config{State: t.TempDir()}) })
}

func TestEachSendIsAnInstantWhateverItsSize(t *testing.T) {
	inMemoryAndOnDisk(t, func(t *testing.T, config weir.Config) {
		b := openEngine(t, config)
		b.exec(`CREATE STREAM a (n INT); CREATE STREAM b (n INT);
			CREATE VIEW calls AS SELECT n, COUNT(*) AS size FROM (SELECT n FROM a UNION ALL SELECT n FROM b) [NOW] GROUP BY n HAVING COUNT(*) > 0;
			CREATE QUERY sizes AS ISTREAM(SELECT * FROM calls);`)
		f, random := b.follow("sizes"), rand.New(rand.NewPCG(1, 2))
		var want []string
		for call := range 400 {
			rows := make([]weir.Row, []int{1, 1, 1, 2, 64, 65, 300}[random.IntN(7)])
			for i := range rows {
				rows[i] = weir.Row{call}
			}
			b.ok(b.Send(b.ctx, []string{"a", "b"}[random.IntN(2)], rows...))
			want = append(want, fmt.Sprintf("n:%d,size:%d", call, len(rows)))
		}
		b.gets(f, strings.Join(want, " "))
	})
}

func TestSendersKeepTheirOwnOrder(t *testing.T) {
	inMemoryAndOnDisk(t, func(t *testing.T, config weir.Config) {
		type event struct{ Sender, N int }
		const senders = 8
		each := 20_000
		if config.State != "" {
			each = 100
		}
		b := openEngine(t, config)
		f, err := b.Select(b.ctx, fmt.Sprint("CREATE STREAM s (sender INT, n INT); SELECT * FROM s LIMIT ", senders*each))
		b.ok(err)
		var sending sync.WaitGroup
		defer sending.Wait()
		for sender := range senders {
			sending.Go(func() {
				for n := range each {
					if err := weir.Send(b.ctx, b.Engine, "s", event{sender, n}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		// Nothing flushes, so the last sends must wake the query themselves.
		var next [senders]int
		for result, err := range weir.Results[event](b.ctx, f) {
			if b.ok(err); result.Row.N != next[result.Row.Sender] {
				t.Fatalf("%v comes in place of %d", result.Row, next[result.Row.Sender])
			}
			next[result.Row.Sender]++
		}
		if next[0] != each {
			t.Errorf("the counts are %v", next)
		}
	})
}

func TestSmallSendsThatNobodyHasRead(t *testing.T) {
	inMemoryAndOnDisk(t, func(t *testing.T, config weir.Config) {
		b := openEngine(t, config)
		b.exec("CREATE STREAM s (n INT);")
		b.send("s", 1, 2)
		b.exec("CREATE QUERY q AS SELECT 6 / n AS n FROM s;")
		f := b.follow("q")
		b.send("s", 3)
		if err := b.Send(b.ctx, "s", weir.Row{1}, weir.Row{"x"}); !errors.Is(err, weir.ErrBadInput) {
			t.Errorf("a bad row gives %v", err)
		}
		b.send("s", 6)
		b.gets(f, "n:2 n:1")
	})
}

func TestALateEventIsNamedByItsNumber(t *testing.T) {
	b := openEngine(t, weir.Config{})
	b.exec("CREATE STREAM s (t BIGINT) TIMESTAMP BY t LATENESS 0 SECONDS WITH (time_unit = 's'); CREATE QUERY q AS SELECT COUNT(*) FROM s [RANGE 1 SECOND];")
	b.send("s", 10, 20, 5, 30)
	b.ok(b.Flush(b.ctx))
	f, err := b.Select(b.ctx, "SELECT position FROM errors")
	b.ok(err)
	b.gets(f, "position:event 3")
}

func TestTextWithNoFieldOfTheStream(t *testing.T) {
	b := openEngine(t, weir.Config{})
	b.exec("CREATE STREAM s (amount INT, note VARCHAR);")
	for text, refused := range map[string]bool{
		`{"amout": 1}`: true, `{"text": "the amount"}`: true, `{"amounts" : 1}`: true, `{"a": {"note": "x"}}`: true,
		`{"amount": null}`: false, `{"NOTE": null, "other": 1}`: false, `{}`: false, "{\"x\": 1}\n{\"note\": \"a\"}": false,
	} {
		if _, err := b.SendText(b.ctx, "s", "jsonl", []byte(text)); errors.Is(err, weir.ErrBadInput) != refused {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func TestSmallSendsKeepTheirPlaceAmongAQuerysRows(t *testing.T) {
	withAndWithoutState(t, func(b *bench) {
		b.exec("CREATE STREAM s (n INT); CREATE STREAM more (n INT); CREATE QUERY q AS SELECT n FROM s")
		b.exec("INSERT INTO s SELECT n FROM more")
		f := b.follow("q")
		b.exec("PAUSE QUERY q")
		b.send("s", 1)
		b.send("more", 2)
		b.ok(b.Flush(b.ctx))
		b.send("s", 3)
		b.exec("RESUME QUERY q")
		b.gets(f, "n:1 n:2 n:3")
	})
}
