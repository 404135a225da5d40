package weir

import "github.com/weir-cql/weir/runtime/column"

const (
	// Sends of up to smallSend rows share a block, until it has mostUnloggedRows or about mostUnloggedText bytes of text.
	smallSend        = 64
	mostUnloggedRows = 4096
	mostUnloggedText = 256 << 10
)

// unlogged is the rows of a feed's small sends that have yet to become a block. They have their steps.
type unlogged struct {
	rows *column.Batch
	text int
}

// sendSmall is send for a few rows. On disk they become a block with the next sync, and in memory when a reader comes for them.
func (in *intake) sendSmall(f *feed, rows *column.Batch) error {
	in.mutex.Lock()
	first, err := f.addUnlogged(rows)
	if err == nil && in.onDisk {
		at, newest := in.issued, f.issued
		in.mutex.Unlock()
		return in.settle([]insertion{{feed: f, rows: rows}}, at, []int64{newest})
	}
	defer in.mutex.Unlock()
	if err != nil {
		return err
	}
	in.settled.Stamp, in.settled.Rows = in.issued.Stamp, in.issued.Rows
	if f.newest, f.rows = f.issued, f.rows+int64(rows.Len()); first {
		f.grown()
	}
	return nil
}

// addUnlogged reports whether the rows start a block. The caller holds the mutex.
func (f *feed) addUnlogged(rows *column.Batch) (first bool, err error) {
	u := &f.unlogged
	if u.rows == nil {
		u.rows = column.NewBatch(rows.Types())
	} else if u.rows.Len() >= mostUnloggedRows || u.text >= mostUnloggedText {
		if err := f.logUnlogged(); err != nil {
			return false, err
		}
	}
	start := u.rows.Len()
	if start == 0 {
		if err := f.admit(mostUnloggedText); err != nil {
			return false, err
		}
	}
	h := f.issue(rows.Len(), column.Dawn)
	f.noteTimes(rows)
	u.rows.AppendRange(rows, 0, rows.Len())
	for i, own := 0, f.ownTime(); i < rows.Len(); i++ {
		step := &u.rows.Steps[start+i]
		if step.Seq = seq(h.first + int64(i)); !own {
			step.Time = h.stamp
		}
	}
	for c := range rows.Columns {
		for _, text := range rows.Columns[c].Texts {
			u.text += len(text)
		}
	}
	return start == 0, nil
}

// logUnlogged makes a block of the rows that wait. The caller holds the mutex.
func (f *feed) logUnlogged() error {
	rows := f.unlogged.rows
	if rows == nil || rows.Len() == 0 {
		return nil
	}
	f.block = appendBlock(f.block[:0], head{stamp: column.Dawn, virtual: f.intake.issued.Virtual}, rows)
	if err := f.logBlock(f.block, rows.Len()); err != nil {
		return err
	}
	f.storeClock()
	if rows.Reset(); len(f.block) > 4*mostUnloggedText {
		f.block, rows = nil, nil
	}
	f.unlogged = unlogged{rows: rows}
	return nil
}

func (in *intake) logAllUnlogged() error {
	for f := range in.feeds {
		if err := f.logUnlogged(); err != nil {
			return err
		}
	}
	return nil
}
