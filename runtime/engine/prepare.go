package engine

import (
	"cmp"
	"context"

	"github.com/weir-cql/weir/runtime/contract"
)

// prepared is a sink's answer to the end of some rows.
type prepared struct {
	contract.Pending
	commits bool
	err     error
}

// answers has each sink's, which comes once the rows that were sent to it have been delivered.
type answers map[*outlet]<-chan prepared

// prepareOutlets asks all sinks to end the rows that they have been sent.
func (j *Job) prepareOutlets() answers {
	all := answers{}
	for _, o := range j.outlets {
		if o.sink != nil {
			all[o], o.unflushed = o.prepare(), false
		}
	}
	return all
}

func (o *outlet) prepare() <-chan prepared {
	if relay, ok := o.sink.(contract.Relay); ok {
		o.inTurn(relay.Advance(o.results[0].watermark()), nil)
	}
	answer := make(chan prepared, 1)
	o.inTurn(func(ctx context.Context) error {
		var result prepared
		if committer, ok := o.sink.(contract.Committer); ok && o.commits() {
			result.commits = true
			result.Pending, result.err = committer.Prepare(ctx)
		} else if flusher, ok := o.sink.(contract.Flusher); ok {
			result.Flush = flusher.Flush()
		}
		answer <- result
		return result.err
	}, func() { answer <- prepared{err: o.err} })
	return answer
}

// flush waits until all the rows are safe, and returns what is left to commit.
func (a answers) flush() (pending map[*outlet]contract.Pending, err error) {
	pending = map[*outlet]contract.Pending{}
	for o, answer := range a {
		result := <-answer
		if err = cmp.Or(err, o.blame(result.err)); err == nil && result.Flush != nil {
			err = o.blame(result.Flush(o.delivering))
		}
		if result.commits {
			pending[o] = result.Pending
		}
	}
	return pending, err
}
