package kafka

import (
	"fmt"
	"testing"

	"github.com/weir-cql/weir/connectors/registry/registrytest"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

func TestSelectorsReadHeadersOrElseFields(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 1)
	p.put(0, `{"n":1,"site":"pa"}`+"\n", "-H", "site=rw", "-H", "rank=07", "-z", "gzip")
	p.put(0, `{"n":2,"site":"rw","rank":9}`+"\n"+`{"n":"x","site":"pa","other":1}`+"\n"+`{"n":3,"site":"rw","rank":"9"}`+"\n")
	p.put(0, "not JSON\n", "-H", "site=pa", "-H", "rank=7")
	p.put(0, "unreadable\n")
	const selector = "site = 'rw' AND rank > 4"
	request := requestFor(false, col("n", lang.BigInt))
	request.Selector = selector
	r := p.readAll(request)
	wantLines(t, r.rows, `{"n":1}`, `{"n":2}`)
	if len(r.bad) != 1 || r.bad[0].Raw != "unreadable" {
		t.Errorf("bad rows: %v", r.bad)
	}
	inferred := Must(Must(NewSource(p.endpoint(options{"selector": selector}))).Infer(limited(t)))
	wantLines(t, []string{fmt.Sprint(inferred)}, "[{n BIGINT} {site VARCHAR} {rank BIGINT}]")
}

func TestSelectorsReadRegisteredFormats(t *testing.T) {
	t.Parallel()
	p, avro := newTopic(t, 1), options{"registry": registrytest.New(t).URL}
	Check(t, p.writer(avro, contract.Shape{Columns: totals}).changes("1 + a 1", "2 + b 2"))
	p.put(0, "unframed\n", "-H", "brand=a")
	request := requestFor(false, col("n", lang.BigInt))
	request.Selector, avro["stop"] = "brand = 'b'", "latest"
	r := p.open(avro, request).toEnd()
	if wantLines(t, r.rows, `{"n":2}`); r.bad != nil {
		t.Errorf("bad rows: %v", r.bad)
	}
}
