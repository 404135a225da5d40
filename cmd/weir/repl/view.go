package repl

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// viewing says how a view starts.
type viewing struct {
	chart bool
	// full, if set, is closed when a recording should end.
	full <-chan struct{}
}

// ending is why a view ends.
type ending uint8

const (
	goesOn       ending = iota
	finished            // the query is over, and all of it was shown
	left                // by Ctrl-C or q
	backgrounded        // by b or Ctrl-Z
)

// view shows one task: scrolling rows, and a footer with any table or chart and the status.
type view struct {
	*REPL
	viewing
	task  *task
	meter *display.Meter
	began time.Time
	// sink prints the rows that scroll, and shown counts them.
	sink  contract.Sink
	shown int64
	// body is the table or chart as last drawn, and widths are the least that the table's columns now have.
	body            []display.Line
	widths          []int
	paused, explain bool
	// final is what is left to print of a relation that is complete.
	final *column.Batch
}

// watch shows a task until it is over or the user has seen enough.
func (r *REPL) watch(t *task, how viewing) ending {
	v := &view{REPL: r, viewing: how, task: t, began: time.Now()}
	if t.running() {
		v.meter = display.NewMeter(t.status().Progress)
	}
	v.setChart(how.chart)
	r.terminal.control(hideCursor)
	end := v.run()
	r.terminal.SetFooter()
	r.terminal.control(showCursor)
	v.conclude(end)
	return end
}

func (v *view) setChart(chart bool) {
	v.chart, v.body = chart && v.terminal.inPlace(), nil
	// A chart wants only the latest rows, so the query need not wait for it.
	if v.task.attend(true); v.chart {
		v.task.results.hold(false)
	}
}

func (v *view) run() (end ending) {
	frames := time.NewTicker(display.Frame)
	defer frames.Stop()
	full := v.full
	for first := true; end == goesOn; {
		ready, done := v.task.results.ready, v.task.done
		if v.paused {
			ready, done = nil, nil
		} else if v.chart || first {
			// The first rows wait for a frame or the end, so that the columns fit more of them.
			ready = nil
		}
		select {
		case keys, open := <-v.keyboard.await():
			if end = left; open {
				end = v.press(keys)
			}
		case <-v.keyboard.interrupts:
			end = left
		case <-v.ctx.Done():
			end = left
		case <-full:
			full = nil
			v.terminal.note("The recording is full.")
			v.task.stop()
		case <-ready:
			v.scroll()
		case <-done:
			if !v.scroll() && !v.printFinal() {
				end = finished
			}
		case <-frames.C:
			if first = false; !v.paused {
				v.scroll()
			}
			v.draw()
		}
	}
	return end
}

// press obeys the view's keys. Text that comes in a burst, or while a finite query is about to
// end, is meant for the next prompt.
func (v *view) press(keys []key) ending {
	patient := v.task.live || len(v.keyboard.queue) == 0 && time.Since(v.began) > time.Second/2
	if len(keys) == 1 && (keys[0].alone && patient || keys[0].text == keySuspend) {
		known := true
		switch keys[0].text {
		case "q", "\x04", keyInterrupt:
			v.keyboard.received()
			v.keyboard.queue = nil
			return left
		case "b", keySuspend:
			if v.full == nil {
				v.keyboard.received()
				return backgrounded
			}
		case "p", " ":
			v.paused = !v.paused
		case "c":
			v.setChart(!v.chart)
		case "w":
			v.explain = !v.explain
		default:
			known = false
		}
		if known || v.task.live {
			v.keyboard.received()
			v.draw()
			return goesOn
		}
	}
	if v.keyboard.typeAhead(keys) {
		return left
	}
	return goesOn
}

// scroll prints a page of the rows that wait, and reports whether there were any.
func (v *view) scroll() bool {
	if v.chart {
		return false
	}
	most := page
	if v.sink == nil {
		most = keptRows
	}
	rows, skipped := v.task.results.take(most)
	if skipped > 0 {
		v.terminal.note(fmt.Sprintf("(%s not shown)", display.Count(skipped, "earlier row")))
	}
	return v.print(v.task.results.shape, rows)
}

// usualWidths keeps a live table from widening, and repeating its header, in its first seconds.
var usualWidths = map[lang.Kind]int{lang.BigInt: 6, lang.Double: 9, lang.Decimal: 9, lang.Varchar: 11, lang.Timestamp: len("2026-01-01T09:00:00.123Z")}

func (v *view) print(shape contract.Shape, rows *column.Batch) bool {
	if rows.Len() == 0 {
		return false
	}
	if v.sink == nil {
		if v.format == codec.Table && v.task.live && v.task.running() {
			shape = widened(shape, func(i int) int { return usualWidths[shape.Columns[i].Type.Kind] })
		}
		v.sink = codec.NewSink(codec.Format{Name: v.format}, v.terminal.results, []contract.Shape{shape}, false)
	}
	v.shown += int64(rows.Len())
	if err := v.sink.Encode([]contract.Part{{Batch: rows}})(v.ctx); err != nil {
		v.terminal.fail(err)
		v.quit()
	}
	return true
}

// columnTitle is a column's name as a table has it.
func columnTitle(shape contract.Shape, i int) string {
	if len(shape.Bundles) > 0 && shape.Bundles[i] != "" {
		return shape.Bundles[i] + "." + shape.Columns[i].Name
	}
	return shape.Columns[i].Name
}

// widened pads the names of columns, which makes a table's columns that wide at least.
func widened(shape contract.Shape, width func(column int) int) contract.Shape {
	wide := shape
	wide.Columns, wide.Bundles = slices.Clone(shape.Columns), nil
	for i, c := range shape.Columns {
		fill := runewidth.FillRight
		if c.Type.Kind.Numeric() {
			fill = runewidth.FillLeft
		}
		wide.Columns[i].Name = fill(columnTitle(shape, i), width(i))
	}
	return wide
}

// unsigned is the shape of a relation's rows, as opposed to its changes.
func (v *view) unsigned() contract.Shape {
	shape := v.task.results.shape
	shape.Changes = false
	return shape
}

// printFinal prints a page of a relation whose query has ended, and reports whether there was one.
func (v *view) printFinal() bool {
	if v.chart {
		return false
	}
	most := page
	if v.final == nil {
		if v.final, _ = v.task.results.table(math.MaxInt); v.final == nil {
			return false
		}
		most, v.body = keptRows, nil
		v.terminal.SetFooter()
	}
	rows := new(column.Batch).View(v.final, 0, min(most, v.final.Len()))
	v.final = new(column.Batch).View(v.final, rows.Len(), v.final.Len())
	return v.print(v.unsigned(), rows)
}

// conclude leaves the table or chart on the screen, and says how the query stands.
func (v *view) conclude(end ending) {
	t := v.task
	if _, height := v.terminal.size(); !v.paused {
		v.scroll()
		v.drawBody(max(height-5, 3))
	}
	for _, line := range v.body {
		v.terminal.say(line.Colour, line.Text)
	}
	if end == backgrounded || end == left && t.named {
		v.sendBack(t)
		return
	}
	if end == left {
		v.halt(t)
	}
	v.summarize(end)
	if t.told.Store(true); !t.named && v.full == nil {
		v.forget(t)
	}
}

func (v *view) summarize(end ending) {
	t := v.task
	summary := display.Count(v.shown, "row")
	status := t.status()
	if bad := status.Progress.BadRows; bad > 0 {
		defer v.terminal.warn(display.Count(bad, "bad row") + ": SELECT * FROM errors; shows the reasons.")
	}
	switch empty := status.Progress.RowsOut == 0; {
	case end == finished && t.err != nil:
		v.terminal.fail(t.err)
	case v.full != nil:
	case end == finished && t.dropped:
		v.terminal.note(t.query.Name + " has been dropped.")
	case end == left && t.sends():
		v.terminal.note(fmt.Sprintf("Stopped %s. %s", t.query.Name, t.written()))
	case t.sends():
		v.terminal.note(t.written())
	case end == left && empty:
		v.terminal.note(fmt.Sprintf("Stopped %s, with no rows. %s", t.query.Name, strings.TrimPrefix(status.Why.Sentence, weir.WhenStopped)))
	case end == left && v.sink != nil:
		v.terminal.note(fmt.Sprintf("Stopped %s after %s.", t.query.Name, summary))
	case end == left:
		v.terminal.note(fmt.Sprintf("Stopped %s.", t.query.Name))
	case v.chart:
	case v.shown > 0:
		v.terminal.note("(" + summary + ")")
	default:
		if v.format == codec.Table {
			writeTable(v.terminal.results, v.unsigned(), t.results.empty())
		}
		if empty {
			v.terminal.note(status.Why.Sentence)
		}
	}
}
