package webhook

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-cql/weir/connectors/store"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

type with = map[string]string

var shapes = []contract.Shape{{Columns: []lang.Column{{Name: "id", Type: lang.BigInt.Type()}, {Name: "k", Type: lang.BigInt.Type()}}}}

func expect[T any](t *testing.T, what string, got T, want string) {
	t.Helper()
	if text := fmt.Sprint(got); !strings.Contains(text, want) {
		t.Fatalf("%s: got %s, want %s", what, text, want)
	}
}

// numbered gives each row the key id % 3.
func numbered(from, to int64) []contract.Part {
	b := column.NewBatch([]lang.Type{lang.BigInt.Type(), lang.BigInt.Type()})
	for id := from; id < to; id++ {
		b.AppendRow(column.Step{}, column.Enter, lang.Value{Int: id}, lang.Value{Int: id % 3})
	}
	return []contract.Part{{Batch: b}}
}

// receiver refuses some ids, and checks that each id has one idempotency key of its own.
type receiver struct {
	*httptest.Server
	mutex    sync.Mutex
	refusing []int
	accepted []int
	attempts map[int][]time.Time
}

func newReceiver(t *testing.T, refusing ...int) *receiver {
	r, ids, keys := &receiver{refusing: refusing, attempts: map[int][]time.Time{}}, map[string]int{}, map[int]string{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var row struct{ ID int }
		if json.NewDecoder(request.Body).Decode(&row) != nil {
			return
		}
		r.mutex.Lock()
		defer r.mutex.Unlock()
		key := request.Header.Get(idempotencyHeader)
		if id, seen := ids[key]; key == "" || seen && id != row.ID || !seen && keys[row.ID] != "" {
			t.Errorf("row %d has the key %q", row.ID, key)
		}
		ids[key], keys[row.ID], r.attempts[row.ID] = row.ID, key, append(r.attempts[row.ID], time.Now())
		if slices.Contains(r.refusing, row.ID) {
			http.Error(w, "no\x1b[2J\n"+request.URL.Path+" "+request.Header.Get("Authorization")+strings.Repeat(" more", 999), http.StatusServiceUnavailable)
		} else {
			r.accepted = append(r.accepted, row.ID)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

// refuse returns what has been accepted since its last call.
func (r *receiver) refuse(ids ...int) (accepted []int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	accepted, r.accepted, r.refusing = r.accepted, nil, ids
	return accepted
}

type process struct {
	*Outboxes
	store *store.Store
}

func start(t testing.TB, folder string, proofs ...[]byte) process {
	s := Must(store.Open(folder, checkpoint.RealDisk{}))
	Check(t, s.Recover(proofs))
	t.Cleanup(func() { Check(t, s.Close()) })
	return process{NewOutboxes(func() (*store.Store, error) { return s, nil }, nil), s}
}

func (p process) resume(t testing.TB, address string, options with) contract.Committer {
	d := Must(NewDestination(p.Outboxes, contract.Endpoint{Address: address, Options: options}, nil))
	return Must(d.(contract.Resumable).Resume(t.Context(), shapes, nil, "k", contract.Recovery{}))
}

func stage(t testing.TB, sink contract.Committer, from, to int64) contract.Pending {
	Check(t, sink.Encode(numbered(from, to))(t.Context()))
	pending := Must(sink.Prepare(t.Context()))
	Check(t, pending.Flush(t.Context()))
	return pending
}

func (p process) run(t testing.TB, address string, options with, from, to int64) {
	sink := p.resume(t, address, options)
	Check(t, errors.Join(stage(t, sink, from, to).Commit(t.Context()), sink.Close(t.Context())))
}

func sendPlainly(ctx context.Context, address string, options with, dial Dial, rows int64) error {
	sink := Must(Must(NewDestination(nil, contract.Endpoint{Address: address, Options: options}, dial)).Open(ctx, shapes, nil))
	return errors.Join(sink.Encode(numbered(0, rows))(ctx), sink.Close(ctx))
}

func TestAFaultHoldsItsKeyAcrossRestarts(t *testing.T) {
	r, folder := newReceiver(t, 1, 5), t.TempDir()
	p := start(t, folder)
	p.run(t, r.URL, with{"key": "k", "retries": "2", "retry_wait": "30ms"}, 0, 12)
	expect(t, "accepted", r.refuse(1, 7), "[0 2 3 6 9]")
	if at := r.attempts[1]; len(at) != 3 || at[2].Sub(at[0]) < 60*time.Millisecond {
		t.Errorf("attempts at %v", at)
	}
	Check(t, p.store.Close())

	p = start(t, folder)
	faults := Must(p.Faults())
	if f := faults[0]; len(faults) != 2 || f.Number != 1 || f.Attempts != 3 || f.Held != 3 || f.Key != "1" || f.Body != `{"id":1,"k":1}` ||
		f.Last <= f.First || len(f.Error) > 200 || !strings.HasPrefix(f.Error, "the server answered 503 Service Unavailable: no [2J") {
		t.Fatalf("%+v", faults)
	}
	if result := Must(p.Retry(t.Context(), 1))[0]; result.Outcome != Failed || result.Attempts != 4 {
		t.Errorf("%+v", result)
	}
	r.refuse(7)
	expect(t, "retry", Must(p.Retry(t.Context(), 1))[0].Outcome, "delivered")
	expect(t, "after the retry", r.refuse(), "[1 4]")
	expect(t, "abort", Must(p.Abort(t.Context(), 2))[0].Outcome, "aborted")
	expect(t, "after the abort", r.refuse(), "[8 11]")
	expect(t, "left", fmt.Sprint(p.Left()), "1 1")
	_, err := p.Retry(t.Context(), 2)
	expect(t, "a number that is gone", err, "no such fault")

	sink := p.resume(t, r.URL, with{"key": "k"})
	Check(t, stage(t, sink, 13, 14).Commit(t.Context()))
	expect(t, "while running", Must(p.Retry(t.Context(), All))[0].Number, "3")
	Check(t, sink.Close(t.Context()))
	expect(t, "at last", r.refuse(), "[7 10 13]")
	expect(t, "left", fmt.Sprint(p.Left()), "0 0")
}

func TestSecretsAreNotStored(t *testing.T) {
	const secret = "a1B2c3D4e5F6g7H8i9"
	for path, options := range map[string]with{"/" + secret: {}, "/?token=" + secret: {}, "/t": {"token": secret}, "/h": {"headers": `{"Authorization": "` + secret + `"}`}} {
		r, folder := newReceiver(t, 0), t.TempDir()
		p := start(t, folder)
		options["retries"] = "0"
		p.run(t, r.URL+path, options, 0, 4)
		expect(t, "without a key nothing is held", r.refuse(), "[1 2 3]")
		expect(t, path, Must(p.Retry(t.Context(), All))[0].Outcome, string(Marked))
		for _, name := range Must(filepath.Glob(folder + "/*")) {
			if strings.Contains(string(Must(os.ReadFile(name))), secret) {
				t.Errorf("%s has the secret of %s", name, path)
			}
		}
		Check(t, p.store.Close())
		Check(t, start(t, folder).resume(t, r.URL+path, options).Close(t.Context()))
		expect(t, "at the next run", r.refuse(), "[0]")
	}
	for address, want := range map[string]string{"https://hooks.chat.example/services/T0/B0/abc": "https://hooks.chat.example/services/***/***/***",
		"https://u:pw@h.example/order-notifications?v=2": "https://u:***@h.example/order-notifications?v=2"} {
		expect(t, address, lang.Redact(address), want)
	}
}

func TestOnlyCheckpointedRowsAreSentAndAStopKeepsThem(t *testing.T) {
	r, folder := newReceiver(t, 2), t.TempDir()
	p := start(t, folder)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	sink := p.resume(t, r.URL, with{"retry_wait": "1h"})
	Check(t, stage(t, sink, 0, 4).Commit(t.Context()))
	checkpointed := stage(t, sink, 4, 6)
	stage(t, sink, 6, 9)
	Check(t, errors.Join(sink.Close(stopped), p.store.Close()))
	before := r.refuse()
	Check(t, start(t, folder, checkpointed.State).resume(t, r.URL, nil).Close(t.Context()))
	expect(t, "rows", slices.Compact(slices.Sorted(slices.Values(append(before, r.refuse()...)))), "[0 1 2 3 4 5]")
}

func TestAFullOutboxMakesItsQueryWait(t *testing.T) {
	r, p := newReceiver(t, 0), start(t, t.TempDir())
	sink := p.resume(t, r.URL, with{"retries": "0"}).(keptSink)
	sink.limit = 1
	Check(t, stage(t, sink, 0, 1).Commit(t.Context()))
	brief, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	expect(t, "a delivery", sink.Encode(numbered(1, 2))(brief), "1 rows not delivered")
	Check(t, sink.courier.settle(t.Context(), 1))
	Must(p.Abort(t.Context(), All))
	Check(t, errors.Join(sink.Encode(numbered(1, 2))(t.Context()), sink.Close(t.Context())))
}

func TestOrder(t *testing.T) {
	for concurrency, keys := range map[string]int{"1": 1, "5": 3} {
		r := newReceiver(t)
		Check(t, sendPlainly(t.Context(), r.URL, with{"key": "k", "concurrency": concurrency}, nil, 2500))
		accepted, next := r.refuse(), []int{0, 1, 2}
		for _, id := range accepted {
			if next[id%keys] != id || len(accepted) != 2500 {
				t.Fatalf("concurrency %s: %d comes before %d, of %d", concurrency, id, next[id%keys], len(accepted))
			}
			next[id%keys] += keys
		}
	}
}

func TestFailuresWithoutState(t *testing.T) {
	elsewhere := newReceiver(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, _ = io.Copy(io.Discard, r.Body); r.URL.Path {
		case "/away":
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		case "/get":
			http.Redirect(w, r, "/fine", http.StatusFound)
		case "/moved":
			http.Redirect(w, r, "/fine", http.StatusPermanentRedirect)
		case "/slow":
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	once := with{"retries": "0"}
	Check(t, sendPlainly(t.Context(), server.URL+"/moved", once, nil, 1))
	expect(t, "another host", sendPlainly(t.Context(), server.URL+"/away", once, nil, 1), server.URL+"/away: a row was not delivered in 1 attempt: the server answered 307")
	expect(t, "a redirect to GET", sendPlainly(t.Context(), server.URL+"/get", once, nil, 1), "with --state it would be kept as a fault")
	expect(t, "slow", sendPlainly(t.Context(), server.URL+"/slow", with{"retries": "0", "timeout": "20ms"}, nil, 1), "did not answer within 20ms")
	guard := func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("not allowed") }
	expect(t, "guard", sendPlainly(t.Context(), elsewhere.URL, once, guard, 1), "not allowed")
	expect(t, "elsewhere", elsewhere.refuse(), "[]")
}

func TestTLS(t *testing.T) {
	server, ca := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})), filepath.Join(t.TempDir(), "ca.pem")
	defer server.Close()
	Check(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	Check(t, sendPlainly(t.Context(), server.URL, with{"tls_ca": ca}, nil, 1))
	expect(t, "without tls_ca", sendPlainly(t.Context(), server.URL, with{"retries": "0"}, nil, 1), "not trusted")
}

func TestBadOptions(t *testing.T) {
	for want, options := range map[string]with{"above 0": {"timeout": "0"}, "from 1 to 1000": {"concurrency": "0"}, "unknown option": {"retry": "1"},
		"JSON object": {"headers": "A: b"}, "line break": {"headers": `{"A": "b\nC: d"}`}, "itself": {"headers": `{"idempotency-key": "1"}`}, "https://": {"tls_ca": "x"}} {
		_, err := NewDestination(nil, contract.Endpoint{Address: "http://h.example", Options: options}, nil)
		expect(t, fmt.Sprint(options), err, want)
	}
}

func BenchmarkDeliveries(b *testing.B) {
	for _, delay := range []time.Duration{10 * time.Millisecond, 0} {
		for _, concurrency := range []string{"1", "5"} {
			b.Run(fmt.Sprintf("delay=%v/concurrency=%s", delay, concurrency), func(b *testing.B) {
				var count atomic.Int64
				server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
					count.Add(1)
					time.Sleep(delay)
				}))
				defer server.Close()
				start(b, b.TempDir()).run(b, server.URL, with{"concurrency": concurrency, "key": "id"}, 0, int64(b.N))
				b.ReportMetric(float64(count.Load())/b.Elapsed().Seconds(), "rows/s")
			})
		}
	}
}
