package codec

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-cql/weir/lang"
)

// field is a column, with what all goroutines have learnt about how its times are written.
type field struct {
	lang.Column
	decoder *Decoder
	rules   *timeRules
	// timed marks the column that gives each row its time.
	timed                bool
	epochUnit, dateOrder convention
}

// convention is a way of writing times that holds for a whole column. The first value that shows
// it decides it, counting from the start of the input and not from whichever piece asks first.
type convention struct {
	searched sync.Once
	value    atomic.Int64
}

// settle returns the convention, or 0 while no value has shown it. Judge gives what one value shows.
func (f *field) settle(c *convention, current string, judge func(text string) int64, announce func(int64)) int64 {
	if value := c.value.Load(); value != 0 {
		return value
	}
	decides := func(text string) bool {
		value := judge(text)
		if value != 0 && c.value.CompareAndSwap(0, value) {
			announce(value)
		}
		return value != 0
	}
	c.searched.Do(func() { f.search(decides) })
	decides(current)
	return c.value.Load()
}

// search offers the column's values from the start of the input until one is found.
func (f *field) search(found func(text string) bool) {
	if f.decoder.FromStart == nil {
		return
	}
	for chunk := range f.decoder.FromStart {
		for members := range f.decoder.selectedRecords(chunk) {
			for _, m := range members {
				if index, ok := f.decoder.columnOf(m.key); ok && f.decoder.fields[index] == f && found(m.timeText()) {
					return
				}
			}
		}
	}
}

// unit returns the nanoseconds in one of the column's epoch numbers.
func (f *field) unit(current string) int64 {
	if f.rules.unit != 0 {
		return f.rules.unit
	}
	unit := f.settle(&f.epochUnit, current, func(text string) int64 {
		if !f.rules.isEpoch(text) {
			return 0
		}
		return likelyUnit(text)
	}, func(unit int64) {
		if name, unusual := unitNames[unit]; unusual {
			f.decoder.notify(fmt.Sprintf("reading column %q as epoch %s, going by its first value; set time_unit to choose",
				f.Name, name))
		}
	})
	if unit == 0 {
		return int64(time.Millisecond)
	}
	return unit
}

// order says whether the column's dates have the day or the month first.
func (f *field) order(current string) int64 {
	return f.settle(&f.dateOrder, current, func(text string) int64 {
		if d, ok := cutYearLast(text); ok && !d.fixed {
			if _, err := d.at(d.order(), text, nil); err == nil {
				return d.order()
			}
		}
		return 0
	}, func(int64) {})
}
