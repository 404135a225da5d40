package embedded

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir-cql/weir/connectors/store"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/contract"
)

var errKilled = errors.New("killed")

// mortalDisk does nothing more after a number of steps, as a process that is killed. Its last write is torn.
type mortalDisk struct {
	checkpoint.RealDisk
	steps int
}

func (d *mortalDisk) step(do func() error) error {
	if d.steps--; d.steps < 0 {
		return errKilled
	}
	return do()
}

func (d *mortalDisk) OpenFile(path string, flag int, mode fs.FileMode) (file contract.File, err error) {
	err = d.step(func() error {
		file, err = d.RealDisk.OpenFile(path, flag, mode)
		return err
	})
	return mortalFile{file, d}, err
}

func (d *mortalDisk) Rename(from, to string) error {
	return d.step(func() error { return d.RealDisk.Rename(from, to) })
}

func (d *mortalDisk) Remove(path string) error {
	return d.step(func() error { return d.RealDisk.Remove(path) })
}

func (d *mortalDisk) SyncFolder(string) error { return d.step(func() error { return nil }) }

type mortalFile struct {
	contract.File
	disk *mortalDisk
}

func (f mortalFile) Sync() error { return f.disk.step(func() error { return nil }) }

func (f mortalFile) WriteAt(data []byte, offset int64) (int, error) {
	if f.disk.steps--; f.disk.steps >= 0 {
		return f.File.WriteAt(data, offset)
	} else if len(data) > 64 {
		_, _ = f.File.WriteAt(data[:len(data)/2], offset)
	}
	return 0, errKilled
}

// crashJob publishes numbers and reads them with two consumers. Its fields are its checkpoint.
type crashJob struct {
	state []byte
	sent  int64
	marks [2][]byte
	got   []int64
}

const crashTotal = 6000

func (j *crashJob) live(t *testing.T, s *store.Store, address string, selectors [2]string, random *rand.Rand) (err error) {
	if err := s.Recover([][]byte{j.state, j.marks[0], []byte("another connector's"), j.marks[1]}); err != nil {
		return err
	}
	b := brokerOf(s)
	var consumers [2]*consumer
	for i, selector := range selectors {
		request := requestFor(orders)
		request.Recovery = &contract.Recovery{Saved: j.marks[i]}
		reader, err := sourceOf(b, address, "d", selector, nil).Open(t.Context(), request)
		if err != nil {
			return err
		}
		consumers[i] = newConsumer(reader, request)
	}
	sink, err := destinationOf(b, address).Resume(t.Context(), orderShape, nil, "k", contract.Recovery{Saved: j.state})
	for next := *j; err == nil && len(j.got) < crashTotal; {
		to := min(next.sent+1+random.Int64N(300), crashTotal)
		if err = sink.Encode(numbered(next.sent, to))(t.Context()); err != nil {
			return err
		}
		next.sent = to
		i := random.IntN(2)
		got, _, err := consumers[i].step()
		if err != nil {
			return err
		}
		next.got, next.marks[i] = slices.Concat(next.got, got), consumers[i].mark()
		pending := Must(sink.Prepare(t.Context()))
		if next.state = pending.State; pending.Flush != nil {
			if err := pending.Flush(t.Context()); err != nil || random.IntN(20) == 0 {
				return errKilled
			}
		}
		if *j = next; random.IntN(20) == 0 || pending.Commit != nil && pending.Commit(t.Context()) != nil {
			return errKilled
		}
		if random.IntN(3) > 0 {
			consumers[i].acknowledge()
		}
	}
	return err
}

func TestEachMessageOnceThroughCrashes(t *testing.T) {
	for seed := range uint64(12) {
		address, selectors := "queue://q", [2]string{"site = 'a'", ""}
		if seed%2 == 0 {
			address, selectors = "topic://t", [2]string{"site <> 'c'", "site <> 'c'"}
		}
		folder, random, job := t.TempDir(), rand.New(rand.NewPCG(seed, 0)), &crashJob{}
		for lives := 0; len(job.got) < crashTotal; lives++ {
			disk := &mortalDisk{steps: random.IntN(120)}
			s, err := store.Open(folder, disk)
			if err == nil {
				err = job.live(t, s, address, selectors, random)
				disk.steps = 0
				_ = s.Close()
			}
			if err != nil && !strings.Contains(err.Error(), errKilled.Error()) || lives > 2000 {
				t.Fatalf("seed %d, life %d: %v", seed, lives, err)
			}
		}
		expect(t, address, slices.Sorted(slices.Values(job.got)), ids(0, crashTotal, 1))
		// Another script finds nothing left.
		s := Must(store.Open(folder, checkpoint.RealDisk{}))
		Check(t, s.Recover([][]byte{job.marks[0], job.marks[1], job.state}))
		expect(t, "counts", pendingCounts(brokerOf(s)), []int64{0})
		Check(t, s.Close())
	}
}
