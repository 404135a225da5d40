package demo

import (
	"errors"

	"github.com/weir-cql/weir/connectors/saved"
	"github.com/weir-cql/weir/runtime/contract"
)

const markKind = "demo"

// mark is a generator after some rows.
type mark struct {
	Rows   int64  `json:"rows"`
	Start  int64  `json:"start"`
	Rate   int64  `json:"rate"`
	Seed   int64  `json:"seed"`
	Random []byte `json:"random"`
	Drifts drifts `json:"drifts"`
}

func (r *reader) mark() func() []byte {
	if r.request.Recovery == nil {
		return nil
	}
	random, _ := r.random.MarshalBinary() // it cannot fail
	m := mark{r.made, r.start, r.rate, r.seed, random, r.drifts}
	return func() []byte { return saved.Encode(markKind, m) }
}

// recover takes a new reader to a mark, or makes it end there.
func (r *reader) recover(recovery contract.Recovery) error {
	if recovery.Saved == nil {
		if recovery.Again {
			r.end = 0
		}
		return nil
	}
	var m mark
	if _, err := saved.Decode(recovery.Saved, markKind, &m); err != nil {
		return err
	}
	if m.Rate != r.rate || m.Seed != r.seed || r.rows != endless && (m.Rows > r.rows || m.Start != r.start) {
		return errors.New("its rows, rate or seed have changed since the checkpoint; change them back, or start over with an empty state folder")
	}
	if r.start = m.Start; recovery.Again {
		r.end = m.Rows
		return nil
	}
	if r.made, r.drifts = m.Rows, m.Drifts; r.random.UnmarshalBinary(m.Random) != nil {
		return saved.ErrDamaged
	}
	return nil
}
