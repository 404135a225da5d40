package amqp

import (
	"slices"
	"testing"

	"github.com/weir-cql/weir/connectors/amqp/amqptest"
	"github.com/weir-cql/weir/connectors/codec"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/selector"
	"github.com/weir-cql/weir/lang/selector/selectortest"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// brokersDepart reports whether a selector meets one of two faults that both brokers have: an equality
// is not unknown when its right side is NULL, and -0.0 is less than 0.
func brokersDepart(t *testing.T, text string) (departs bool) {
	root, err := selector.Parse(text)
	Check(t, err)
	root.Visit(func(n *selector.Node) {
		if n.Op.Compares() {
			left, right := n.Args[0], n.Args[1]
			departs = departs || (n.Op == selector.Equal || n.Op == selector.Unequal) && len(selector.Names(right)) > 0 ||
				left.Op == selector.Multiply && right.Op == selector.Literal && right.Value == lang.Value{}
		}
	})
	return departs
}

func TestRandomSelectorsAgreeWithTheBroker(t *testing.T) {
	both(t, func(t *testing.T, b *broker) {
		generator, address := selectortest.New(1), b.Queue()
		var sent []amqptest.Message
		for n := range 40 {
			sent = append(sent, amqptest.Message{Entries: values{"n": n}, Properties: generator.Properties()})
		}
		b.Send(t, address, sent...)
		everything := newSource(t, anybody, finite, address)
		messages, err := everything.members[0].Sample(t.Context(), len(sent), false)
		Check(t, err)
		base := open(t, everything, contract.Browse).request
		for range 100 {
			request := base
			if request.Selector = generator.Selector(); brokersDepart(t, request.Selector) {
				continue
			}
			want := contract.Rows{Batch: column.NewBatch(request.Types())}
			codec.NewMessageDecoder(codec.Settings{}, request).DecodeMessages(messages, &want)
			r := open(t, newSource(t, contract.Subscriber{Selector: request.Selector}, nil, address), contract.Browse)
			if got := r.catchUp(); !slices.Equal(got, want.Batch.Columns[0].Ints) {
				t.Errorf("%s: the broker takes %v, and weir %v", request.Selector, got, want.Batch.Columns[0].Ints)
			}
			Check(t, r.Close())
		}
	})
}
