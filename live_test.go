package weir

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// The tests here run on synctest's clock, which starts at midnight on 2000-01-01 and moves only while all wait.

// topic is a live source with two partitions, whose rows have a time and the value 1.
type topic struct {
	pieces chan contract.Piece
	mutex  sync.Mutex
	down   bool
	turn   int
}

func (*topic) Traits() contract.Traits                      { return contract.Traits{Timed: true} }
func (*topic) Infer(context.Context) ([]lang.Column, error) { return nil, nil }
func (*topic) Close() error                                 { return nil }

func (s *topic) Open(context.Context, contract.Request) (contract.Reader, error) { return s, nil }

func (s *topic) Next(ctx context.Context) (contract.Piece, error) {
	for {
		select {
		case piece := <-s.pieces:
			return piece, nil
		case <-ctx.Done():
			return contract.Piece{}, ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
		s.mutex.Lock()
		down := s.down
		s.mutex.Unlock()
		if s.turn++; !down {
			return contract.Piece{Partition: s.turn % 2, Partitions: 2, CaughtUp: true}, nil
		}
	}
}

func (s *topic) setDown(down bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.down = down
}

func (s *topic) send(partition int, times ...time.Time) {
	sent := time.Now()
	s.pieces <- contract.Piece{Partition: partition, Partitions: 2, Decode: func(into *contract.Rows) {
		for _, at := range times {
			into.Batch.AppendRow(column.Step{Time: at.UnixNano()}, column.Enter, lang.Value{Int: at.UnixNano()}, lang.Value{Int: 1})
			into.MessageTimes = append(into.MessageTimes, sent.UnixNano())
		}
		into.Origin = func(row int) (string, string) { return fmt.Sprint("row ", row), "" }
	}}
}

// liveRun is a running query over the topics a and b.
type liveRun struct {
	*testing.T
	a, b    *topic
	job     *Job
	start   time.Time
	mutex   sync.Mutex
	printed bytes.Buffer
}

func (r *liveRun) Write(text []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.printed.Write(text)
}

// after waits, and checks what has been printed since the last call.
func (r *liveRun) after(wait time.Duration, want string) {
	r.Helper()
	time.Sleep(wait)
	synctest.Wait()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if got := strings.Join(strings.Fields(r.printed.String()), " "); got != want {
		r.Errorf("after %v: got %q, want %q", time.Since(r.start), got, want)
	}
	r.printed.Reset()
}

func (r *liveRun) at(seconds float64) time.Time {
	return r.start.Add(time.Duration(seconds * float64(time.Second)))
}

func live(t *testing.T, timing, query string, test func(*liveRun)) {
	synctest.Test(t, func(t *testing.T) {
		r := &liveRun{T: t, a: &topic{pieces: make(chan contract.Piece)}, b: &topic{pieces: make(chan contract.Piece)}, start: time.Now()}
		session := NewSession(Options{BadRow: func(bad BadRow) {
			_, _ = fmt.Fprintln(r, map[bool]string{true: "late", false: "ahead"}[strings.Contains(bad.Reason, "is late")])
		}})
		const declaration = "CREATE STREAM %s (at TIMESTAMP, v BIGINT) FROM 'demo://ticks' %s;"
		compiled, err := session.Compile(t.Context(), Script{Text: fmt.Sprintf(declaration+declaration, "a", timing, "b", timing) + query})
		if err != nil {
			t.Fatal(err)
		}
		for source := range session.connectors.sources {
			session.connectors.sources[source] = map[string]*topic{"a": r.a, "b": r.b}[source.Name]
		}
		printer, _ := NewPrinter("jsonl", r)
		if r.job, err = session.NewJob(printer, compiled.Queries...); err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- r.job.Run(ctx) }()
		test(r)
		if stop(); <-ended != nil {
			t.Error("a job that is stopped must not fail")
		}
		r.after(2*time.Minute, "")
	})
}

const (
	perTenSeconds = "SELECT COUNT(*) AS n FROM a [TUMBLE 10 SECONDS]"
	anHourAgo     = -3600
)

func TestTimeRunsOnWhileATopicIsIdle(t *testing.T) {
	live(t, "TIMESTAMP BY at", perTenSeconds, func(r *liveRun) {
		r.a.send(0, r.at(0))
		r.after(10900*time.Millisecond, "")
		r.after(400*time.Millisecond, `{"n":1}`)
		// Stopping flushes nothing.
		r.a.send(1, time.Now())
	})
}

func TestAnOutageIsNeverIdle(t *testing.T) {
	live(t, "TIMESTAMP BY at", perTenSeconds, func(r *liveRun) {
		r.a.send(0, r.at(0))
		r.after(3*time.Second, "")
		r.a.setDown(true)
		r.after(time.Minute, "")
		r.a.send(1, r.at(5))
		r.a.send(0, r.at(6), r.at(60))
		r.a.setDown(false)
		r.after(2*time.Second, `{"n":3}`)
	})
}

func TestTimeStopsAtTheEndOfAReplay(t *testing.T) {
	live(t, "TIMESTAMP BY at", perTenSeconds, func(r *liveRun) {
		r.after(5*time.Second, "")
		r.a.send(0, r.at(anHourAgo), r.at(anHourAgo+10))
		r.after(time.Minute, `{"n":1}`)
		if !r.job.Sources()[0].Stopped {
			t.Error("the status does not say that time has stopped")
		}
		r.a.send(1, r.at(anHourAgo+11), r.at(anHourAgo+22))
		r.after(time.Minute, `{"n":2}`)
	})
}

func TestEachPartitionHasItsOwnLateness(t *testing.T) {
	live(t, "TIMESTAMP BY at", perTenSeconds, func(r *liveRun) {
		r.a.send(0, r.at(anHourAgo+25), r.at(anHourAgo+24), r.at(anHourAgo+23))
		r.after(0, "late")
		r.a.send(1, r.at(anHourAgo), r.at(anHourAgo+1), r.at(anHourAgo+12))
		r.after(0, `{"n":2}`)
	})
}

func TestOneBadDateMakesNoOtherRowLate(t *testing.T) {
	live(t, "TIMESTAMP BY at", perTenSeconds, func(r *liveRun) {
		r.a.send(0, r.at(25), r.at(2*24*3600), r.at(0))
		r.after(12*time.Second, `ahead {"n":1}`)
		r.after(20*time.Second, `{"n":1}`)
	})
}

func TestARowTimedByItsMessageIsNeverLate(t *testing.T) {
	live(t, "", perTenSeconds, func(r *liveRun) {
		r.a.send(0, r.at(0), r.at(anHourAgo))
		r.after(12*time.Second, `{"n":1} {"n":1}`)
	})
}

func TestAQueryWithoutStateTakesRowsAsTheyCome(t *testing.T) {
	live(t, "TIMESTAMP BY at", "SELECT v FROM a UNION ALL SELECT v + 1 FROM b", func(r *liveRun) {
		r.a.send(0, r.at(0), r.at(anHourAgo))
		r.after(0, `{"v":1} {"v":1}`)
		r.b.send(0, r.at(2*anHourAgo))
		r.after(0, `{"v":2}`)
	})
}

func TestAnIdleSourceDoesNotHoldAJoinBack(t *testing.T) {
	live(t, "TIMESTAMP BY at", "ISTREAM(SELECT a.v, b.v AS w FROM a [NOW] LEFT JOIN b [RANGE 5] ON TRUE)", func(r *liveRun) {
		r.a.send(0, r.at(anHourAgo), r.at(anHourAgo+2))
		r.after(3*time.Second, `{"v":1,"w":null} {"v":1,"w":null}`)
	})
}

func TestALiveStreamDoesNotHurryAReplayBesideIt(t *testing.T) {
	live(t, "TIMESTAMP BY at", perTenSeconds+"; SELECT MAX(v) AS m FROM b [TUMBLE 1 DAY]", func(r *liveRun) {
		r.b.send(0, r.at(0))
		r.after(5*time.Second, "")
		r.a.send(0, r.at(anHourAgo), r.at(anHourAgo+15))
		r.after(3*time.Second, `{"_query":"q1","n":1}`)
	})
}

func TestAPatternStartsAtItsFirstRowOrWhenItsSourcesGoIdle(t *testing.T) {
	const absence = "SELECT 1 AS quiet MATCHING (NOT a(v = 2)) WITHIN 10 SECONDS"
	live(t, "TIMESTAMP BY at", absence, func(r *liveRun) {
		r.after(10*time.Second, "")
		r.after(2*time.Second, `{"quiet":1}`)
	})
	live(t, "TIMESTAMP BY at", absence, func(r *liveRun) {
		r.a.send(0, r.at(anHourAgo))
		r.a.send(1, r.at(anHourAgo), r.at(anHourAgo+9.5))
		r.after(time.Minute, "")
		r.a.send(0, r.at(anHourAgo+10))
		r.after(2*time.Second, `{"quiet":1}`)
	})
}
