package pattern

import (
	"testing"

	"github.com/weir-cql/weir/runtime/operator"
)

func restoreLimits(t testing.TB) {
	stated := statedLimits
	t.Cleanup(func() { statedLimits = stated })
}

// SetCrowd changes, for one test, how soon later attempts wait for the oldest.
func SetCrowd(t testing.TB, crowd int) {
	restoreLimits(t)
	statedLimits.crowd = crowd
}

// SetLimits lowers, for one test, every limit on partial matches.
func SetLimits(t testing.TB, limit int) {
	restoreLimits(t)
	statedLimits.width, statedLimits.size, statedLimits.ending, statedLimits.instances = limit, 100*limit, limit, limit
}

// Held returns how many keys, rows and trellis nodes a MATCH_RECOGNIZE with PARTITION BY holds.
func Held(op operator.Operator) (keys, rows, nodes int) {
	r := op.(keyedRecognizer)
	for id := range r.partitions.All() {
		p := &r.partitions.Values[id]
		if keys, rows = keys+1, rows+p.rows.Len(); p.trellis != nil {
			nodes += len(p.trellis.nodes)
		}
	}
	return keys, rows, nodes
}
