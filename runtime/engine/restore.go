package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/graph"
	"github.com/weir-cql/weir/runtime/operator"
	"github.com/weir-cql/weir/runtime/order"
)

// savedTrial returns the trial that the job goes on with, or nil.
func (k *keeper) savedTrial() *checkpoint.Trial {
	if verdicts := k.Match.Verdicts; len(verdicts) > 0 && verdicts[0].Fate == checkpoint.Kept {
		return verdicts[0].Part.Trial
	}
	return nil
}

// allowsTrial holds where a failed trial could start again from nothing, and where results can be sent without a break for commits.
func (k *keeper) allowsTrial() bool {
	return k.savedTrial() != nil ||
		!k.Brokers && !slices.ContainsFunc(k.Match.Verdicts, func(v checkpoint.Verdict) bool { return v.Fate == checkpoint.Kept })
}

// restore gives a new graph and its sources their saved state. After a failed trial there is none.
func (k *keeper) restore(firstAttempt bool) error {
	j := k.job
	j.replayed = map[*plan.Node]int64{}
	for _, in := range j.inputs {
		in.request.Recovery = &contract.Recovery{Application: k.Store.Last.Application, Disk: k.Store.Disk}
		in.request.Recovery.Saved = k.subscriptions[in.source.Subscribed()]
	}
	if !firstAttempt {
		k.Match.Verdicts = make([]checkpoint.Verdict, len(k.Match.Verdicts))
		clear(k.scans)
		err := k.journal.close()
		k.journal = journal{}
		return err
	}
	numbers := map[*checkpoint.Part]map[*plan.Node]int{}
	for i, v := range k.Match.Verdicts {
		if v.Fate != checkpoint.Kept {
			continue
		}
		if numbers[v.Part] == nil {
			numbers[v.Part] = map[*plan.Node]int{}
		}
		saved := v.Saved.Nodes
		plan.Walk([]*plan.Node{j.config.Plan.Outputs[i].Node}, func(n *plan.Node) {
			if len(saved) > 0 {
				numbers[v.Part][n], saved = saved[0], saved[1:]
			}
		})
	}
	for part, nodes := range numbers {
		if err := k.restorePart(part, nodes); err != nil {
			return err
		}
	}
	for _, n := range j.config.Plan.Nodes {
		j.replayed[n], _ = j.graph.Count(n)
	}
	k.chooseReporters()
	return k.restoreTrial()
}

// chooseReporters picks, of the cohorts that read one source, the one that writes its dead letters: the one that had
// that task, or else the furthest. Another also does only if it alone can find rows to be late, so that those are not lost.
func (k *keeper) chooseReporters() {
	seniority := func(in *input) int {
		if saved, kept := k.scans[in]; !kept {
			return 0
		} else if saved.Repeats {
			return 1
		}
		return 2
	}
	inputs, reporters := slices.Clone(k.job.inputs), map[*plan.Source]*input{}
	slices.SortStableFunc(inputs, func(a, b *input) int {
		return cmp.Or(cmp.Compare(seniority(b), seniority(a)), cmp.Compare(b.given, a.given))
	})
	for _, in := range inputs {
		reporter := reporters[in.source]
		if k.repeats[in] = reporter != nil; reporter == nil {
			reporters[in.source] = in
		} else if reporter.findsLateRows() || !in.findsLateRows() {
			unlettered := *in.source
			unlettered.DeadLetter, in.source = nil, &unlettered
			k.job.faults.repeated = append(k.job.faults.repeated, in.source)
		}
	}
}

func (in *input) findsLateRows() bool {
	return slices.ContainsFunc(in.lanes, func(l *lane) bool { return l.mode == reordered && l.ownTime && l.lateness != column.Forever })
}

// followMovedFiles gives the files of kept queries their saved state when their keys have changed, as they do
// when the state folder alone is moved. Taken for new, they would be overwritten. Each sink checks that it is the same.
func (k *keeper) followMovedFiles() {
	j, keys := k.job, map[string]string{}
	for i, v := range k.Match.Verdicts {
		if v.Fate == checkpoint.Kept {
			keys[v.Saved.Sink] = j.results[i].outlet.key
		}
	}
	for in, saved := range k.scans {
		// A fingerprint does not cover this address, which may now be another.
		if key := in.lanes[0].deadLetterKey(); !strings.Contains(key+saved.DeadLetter, "://") && path.Base(key) == path.Base(saved.DeadLetter) {
			keys[saved.DeadLetter] = key
		}
	}
	moved := map[string][]byte{}
	for old, key := range keys {
		if state, saved := k.sinks[old]; saved && old != key {
			moved[key] = state
			delete(k.sinks, old)
		}
	}
	if maps.Copy(k.sinks, moved); j.trial != nil {
		for _, w := range j.trial.withheld {
			w.sink = cmp.Or(keys[w.sink], w.sink)
		}
	}
}

func (k *keeper) restorePart(part *checkpoint.Part, numbers map[*plan.Node]int) error {
	j := k.job
	start := time.Now()
	snapshot, err := k.Store.Read(part.Snapshot)
	if err != nil {
		return err
	}
	entries, err := k.Store.Read(part.Journal)
	if err != nil {
		return err
	}
	if err := j.graph.Load(snapshot, numbers); err != nil {
		return k.Store.Damaged(part.Snapshot.Name, err)
	}
	k.journal.took = time.Since(start)
	byNumber := map[int][]*plan.Node{}
	for n, number := range numbers {
		byNumber[number] = append(byNumber[number], n)
	}
	doubtful := slices.Clone(j.graph.Doubtful())
	j.replaying = true
	err = k.journal.replay(entries, j.graph, byNumber)
	if j.replaying = false; err != nil {
		return k.Store.Damaged(part.Journal.Name, err)
	}
	for _, f := range part.Failures {
		for _, n := range byNumber[f.Node] {
			doubtful = append(doubtful, graph.Failure{Node: n, Time: f.Time, Reason: string(f.Reason), Row: string(f.Row)})
		}
	}
	j.graph.Doubt(doubtful)
	if err := k.restoreScans(part, numbers); err != nil || !maps.Equal(numbers, k.numbers) || k.Store.Last.Extends(part.Journal) {
		return err
	}
	// The plan is the one that saved the part, so its files go on.
	if k.journal.snapshot = part.Snapshot; part.Journal.Name != "" {
		k.journal.writer, err = k.Store.Reopen(part.Journal)
	}
	return err
}

func (k *keeper) restoreScans(part *checkpoint.Part, numbers map[*plan.Node]int) (err error) {
	for _, l := range k.job.lanes {
		if number, saved := numbers[l.scan]; saved {
			err = errors.Join(err, l.restore(part.Scans[number]))
			k.scans[l.input] = part.Scans[number]
		}
	}
	for _, scan := range k.job.faults.scans {
		if number, saved := numbers[scan]; saved && k.job.faults.progress.Until == column.Dawn {
			stream := part.Scans[number]
			k.job.faults.resumed = true
			k.job.faults.progress = operator.Progress{Until: stream.Until, Horizon: stream.Horizon}
			return errors.Join(err, k.job.faults.waiting.Load(stream.Waiting))
		}
	}
	return err
}

func (l *lane) restore(saved checkpoint.Scan) error {
	l.ended, l.given, l.sorted = saved.Ended, saved.Given, saved.Sorted || l.sorted && l.job.trial != nil
	if saved.Mark != nil {
		l.mark = func() []byte { return saved.Mark }
		l.request.Recovery.Saved, l.request.Recovery.Again = saved.Mark, saved.Sorted && !saved.Ended
	}
	l.progress, l.newest, l.loading = operator.Progress{Until: saved.Until, Horizon: saved.Horizon}, saved.Newest, saved.Loading
	l.shownNewest.Store(l.newest)
	for _, part := range saved.Partitions {
		l.partitions = append(l.partitions, newPartition(time.Now()))
		restored := &l.partitions[len(l.partitions)-1]
		restored.time, restored.readAt = part.Time, time.UnixMilli(part.ReadAt)
	}
	return l.waiting.Load(saved.Waiting)
}

func (k *keeper) restoreTrial() (err error) {
	t, saved := k.job.trial, k.savedTrial()
	switch {
	case t == nil:
		return nil
	case saved == nil:
		k.spool, err = k.Store.Create("spool")
		saved = &checkpoint.Trial{}
	default:
		k.spool, err = k.Store.Reopen(saved.Spool)
	}
	if err != nil {
		return err
	}
	t.spool.UseFile(k.spool.Handle, saved.Spool.Size)
	t.rows, t.delivered = saved.Rows, saved.Delivered
	for _, parcel := range saved.Withheld {
		w := &withheld{sink: parcel.Sink}
		for _, block := range parcel.Blocks {
			w.shapes, w.blocks = append(w.shapes, block.Shape), append(w.blocks, order.Block{Offset: block.Offset, Size: block.Size, Sum: block.Sum})
		}
		t.withheld = append(t.withheld, w)
	}
	for _, bad := range saved.Bad {
		t.bad = append(t.bad, contract.BadRow{Source: string(bad[0]), Position: string(bad[1]), Query: string(bad[2]), Reason: string(bad[3]), Raw: string(bad[4])})
	}
	return nil
}

// restoreUnsent gives an output the results that waited for their instant to close. A nil keeper has none.
func (k *keeper) restoreUnsent(output int, r *results) error {
	if k == nil || k.Match.Verdicts[output].Fate != checkpoint.Kept {
		return nil
	}
	_, err := new(column.Coder).Decode(k.Match.Verdicts[output].Saved.Unsent, r.rows)
	return err
}

// checkUnchanged looks at a file that an earlier run read to its end.
func (in *input) checkUnchanged(ctx context.Context) error {
	if in.source.Kind != plan.AddressSource || in.source.Traits.Remote || in.mark == nil {
		return nil
	}
	reader, err := in.from.Open(ctx, in.request)
	if err != nil {
		return err
	}
	for p := in.newPiece(); err == nil && p.rows.Batch.Len()+len(p.rows.Bad) == 0; {
		if p.Piece, err = reader.Next(ctx); err == nil && p.Decode != nil {
			p.Decode(&p.rows)
		}
	}
	if err == nil {
		in.job.config.Notify(fmt.Sprintf("%s has grown since it was read to its end, and the new rows are not read; to read a file as it grows, use follow = true", in.source.Name))
	} else if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, reader.Close())
}
