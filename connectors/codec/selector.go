package codec

import (
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/sieve"
)

// Selector picks messages by their Properties alone. Any number of goroutines may use it at once.
type Selector struct{ sieves *sieve.Pool }

// NewSelector compiles a JMS selector. An empty one takes every message.
func NewSelector(text string) (*Selector, error) {
	sieves, err := sieve.NewPool(contract.Selection{Selector: text})
	if err != nil {
		return nil, err
	}
	return &Selector{sieves}, nil
}

// Select appends to dst the index of each message that the selector takes, in order.
func (s *Selector) Select(dst []int32, messages []Message) []int32 {
	lent := s.sieves.Get()
	defer s.sieves.Put(lent)
	lent.Reset(len(messages))
	for i := range messages {
		setProperties(lent, i, messages[i].Properties)
	}
	for i, verdict := range lent.Judge(len(messages)) {
		if verdict != sieve.Passed {
			dst = append(dst, int32(i))
		}
	}
	return dst
}

func setProperties(s *sieve.Sieve, row int, properties []Property) {
	for i := range properties {
		p := &properties[i]
		if at := slices.Index(s.Names, p.Name); at >= 0 && p.Kind == lang.Null && !p.Value.Null {
			s.Values[at].SetLoose(row, p.Value.Text, p.Value.Text)
		} else if at >= 0 {
			s.Values[at].Set(row, p.Kind, p.Value)
		}
	}
}
