package kafka

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/weir-cql/weir/connectors/registry/registrytest"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

func TestAvroThroughATopic(t *testing.T) {
	t.Parallel()
	p, schemas := newTopic(t, 1), registrytest.New(t)
	avro := options{"format": "avro", "registry": schemas.URL}
	w := p.writer(options{"registry": schemas.URL, "key": "brand", "compression": "zstd"}, contract.Shape{Columns: totals, Changes: true})
	wantLines(t, []string{fmt.Sprint(Must(Must(NewSource(p.endpoint(avro))).Infer(limited(t))))}, "[{brand VARCHAR} {n BIGINT}]")

	Check(t, w.changes("1 + a 1", "2 - a 1"))
	wantLines(t, p.dump("%k %s"), "a \x00\x00\x00\x00\x01\x02\x02a\x02\x02", "a NULL")
	_, err := Must(NewSource(p.endpoint(nil))).Infer(limited(t))
	WantError(t, err, "add registry =")

	request := requestFor(false, totals...)
	request.Table, request.KeyColumns = true, []int{0}
	r := p.open(avro, request).untilRows(2)
	wantLines(t, r.rows, `{"_op":"+","brand":"a","n":1}`, `{"_op":"-","brand":"a","n":null}`)
}

func TestSchemaChangesWhileTheRegistryIsDown(t *testing.T) {
	t.Parallel()
	p, schemas := newTopic(t, 1), registrytest.New(t)
	avro := options{"registry": schemas.URL}
	r := p.open(avro, requestFor(false, col("n", lang.BigInt), col("brand", lang.Varchar)))
	Check(t, p.writer(avro, numberShape).count(1, 2))
	r.untilRows(1)

	w := p.writer(avro, contract.Shape{Columns: totals})
	schemas.Status.Store(http.StatusServiceUnavailable)
	Check(t, w.changes("1 + a 2"))
	Eventually(t, "the outage is told", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if err := r.step(ctx); !errors.Is(err, context.DeadlineExceeded) {
			Check(t, err)
		}
		return r.notices.Count("the schema registry "+schemas.URL+" is not available") == 1
	})
	schemas.Status.Store(0)
	wantLines(t, r.untilRows(2).rows, `{"n":1,"brand":null}`, `{"n":2,"brand":"a"}`)
	if r.bad != nil || r.notices.Count("the schema registry is back") != 1 {
		t.Fatalf("bad rows %v, notices %q", r.bad, r.notices.Lines())
	}
}
