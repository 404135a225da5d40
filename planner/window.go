package planner

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/lang/calendar"
	"github.com/weir-cql/weir/planner/function"
	"github.com/weir-cql/weir/planner/plan"
)

func positiveCount(c *lang.Count) int64 {
	if c.N < 1 || c.N > math.MaxInt32/2 {
		fail(lang.ErrorAt(c, "the number of rows must be from 1 to %d", math.MaxInt32/2))
	}
	return c.N
}

func positiveDuration(d *lang.Duration) int64 {
	if d.Nanos < 1 {
		fail(lang.ErrorAt(d, "the duration must be above 0"))
	}
	return d.Nanos
}

// window puts a window in square brackets on a stream.
func (q *query) window(r relation, w *lang.Window, lookBacks []*lang.Call) relation {
	timed := w.On == nil && (w.Length != nil || w.Slide != nil || w.Kind == lang.NowWindow)
	if w.Kind == lang.UnboundedWindow && !timed {
		return r
	}
	if timed {
		r.needTime(w)
	}
	if w.TimeZone != nil && w.Kind != lang.TumbleWindow {
		fail(lang.ErrorAt(w.TimeZone, "only TUMBLE takes a TIME ZONE"))
	}
	r = q.numbered(r)
	switch w.Kind {
	case lang.TumbleWindow, lang.HopWindow, lang.SessionWindow:
		return q.periodic(r, w)
	case lang.NowWindow:
		r.node, r.reads = q.builder.as(plan.Pulse, q.builder.flat(r.node)), readsWindow
		r.clocks = []clock{{changes: q.builder.changes(r.node), first: r.node}}
		if q.builder.eql {
			r.node = r.clocks[0].changes
		}
		return r
	}
	within := reach{rows: plan.Endless, length: plan.Endless, partition: w.PartitionBy}
	if w.Rows != nil {
		within.rows = positiveCount(w.Rows)
	}
	if timed && w.Length != nil {
		within.length = positiveDuration(w.Length)
	}
	r = q.lookBack(r, lookBacks, within)
	keys := q.keyColumns(&r, w.PartitionBy)
	if w.On != nil {
		if w.Slide != nil || w.Rows != nil {
			fail(lang.ErrorAt(w, "RANGE ... ON takes neither SLIDE nor ROWS"))
		}
		return q.rangeOn(r, w.On, w.Length, keys)
	}
	r.reads = readsWindow
	if timed {
		window := &plan.Range{Length: within.length}
		if w.Slide != nil {
			window.Slide.Every = positiveDuration(w.Slide)
		}
		r = q.timeWindow(r, window)
	}
	if w.Rows != nil {
		op := &plan.Latest{Keys: keys, N: within.rows, Slide: 1}
		if w.RowSlide != nil {
			op.Slide = positiveCount(w.RowSlide)
		}
		r = q.narrowed(r, op, len(keys) == 0)
	}
	return r
}

// needTime refuses a stream whose rows have no time.
func (r *relation) needTime(at lang.Node) {
	if r.reads != readsUntimed {
		return
	}
	var likely []string
	for _, f := range r.visible() {
		name := key(f.name)
		if r.expr(f).Type.Kind == lang.Timestamp || strings.Contains(name, "time") || strings.Contains(name, "date") ||
			slices.Contains([]string{"ts", "t", "at", "when"}, name) || strings.HasSuffix(name, "_at") || strings.HasSuffix(name, "_ts") {
			likely = append(likely, "TIMESTAMP BY "+lang.QuoteName(f.name))
		}
	}
	if len(likely) == 0 {
		likely = []string{"TIMESTAMP BY and the column that holds the time"}
	}
	fail(lang.ErrorAt(at, "this needs rows that have a time, and the file's have none").
		WithHint("after the file's address, add " + strings.Join(likely, " or ")))
}

// keyColumns adds the values that a window is partitioned or ordered by to a stream.
func (q *query) keyColumns(r *relation, exprs []lang.Expr) []int {
	var places []int
	r.node, places = q.builder.extend(r.node, q.fixedBinder(*r, "a window").values(exprs)...)
	return places
}

func (q *query) timeWindow(r relation, window *plan.Range) relation {
	b, stream := q.builder, r.node
	r.node, r.reads = b.hold(stream, window), readsWindow
	r.clocks = []clock{{changes: b.hold(b.keep(stream, 0), window), first: stream}}
	if window.Slide.Every != 0 {
		// One row for each pane tells the steps as well as all of them would.
		slides := b.hold(b.group(b.panes(b.keep(stream, 0), window, true), grouping{}, plan.Partial), window)
		r.reads, r.clocks = readsSliding, []clock{{changes: slides, first: slides, repeat: window.Slide, waits: true}}
	}
	return r
}

// narrowed puts a window that counts or ranks rows on a stream or on another window.
func (q *query) narrowed(r relation, op plan.Op, inOrder bool) relation {
	r.node = q.builder.stepwise(op, plan.Changes, r.node)
	r.node.InOrder = inOrder
	r.clocks = []clock{{changes: r.node, first: r.node, repeat: r.clocks[0].repeat}}
	if r.reads != readsSliding {
		r.reads = readsWindow
	}
	return r
}

func (q *query) rangeOn(r relation, on lang.Expr, extent *lang.Duration, keys []int) relation {
	value := q.fixedBinder(r, "a window").value(on)
	var floor *plan.Expr
	switch kind := value.Type.Kind; {
	case extent == nil:
		fail(lang.ErrorAt(on, "RANGE ... ON needs a length"))
	case kind == lang.Timestamp || kind == lang.Interval:
		floor = call("-", value, interval(positiveDuration(extent)))
	case kind.Numeric() && extent.Bare != "":
		floor = call("-", value, must(function.Number(extent.Bare)))
	case kind.Numeric() && positiveDuration(extent)%int64(time.Millisecond) == 0:
		floor = call("-", value, plan.Integer(extent.Nanos/int64(time.Millisecond)))
	case kind.Numeric():
		floor = call("-", value, plan.Constant(lang.Double.Type(), lang.Value{Float: float64(extent.Nanos) / float64(time.Millisecond)}))
	default:
		fail(lang.ErrorAt(on, "a range needs a number or a time, and this is a %s", value.Type))
	}
	var places []int
	r.node, places = q.builder.extend(r.node, must(function.Cast(value, floor.Type)), floor)
	order := []plan.SortColumn{{Column: places[0], Descending: true}}
	return q.narrowed(r, &plan.Ranked{Keys: keys, Order: order, N: plan.Endless, Floor: places[1]}, false)
}

func (q *query) periodic(r relation, w *lang.Window) relation {
	b, length, early := q.builder, positiveDuration(w.Length), r.reads == readsWindowEnds
	startRole := boundRole
	var op plan.Op
	switch w.Kind {
	case lang.SessionWindow:
		op, startRole = &plan.Session{Gap: length, Keys: q.keyColumns(&r, w.PartitionBy)}, sessionRole
	case lang.HopWindow:
		op = &plan.Hop{Length: length, Slide: positiveDuration(w.Slide), Early: early}
	default:
		op = &plan.Tumble{Length: length, Zone: zoneOf(w.TimeZone), Early: early}
	}
	if w.Kind != lang.SessionWindow && len(w.PartitionBy) > 0 {
		fail(lang.ErrorAt(w.PartitionBy[0], "TUMBLE and HOP are the same for every key").WithHint("use GROUP BY"))
	}
	width := len(r.node.Columns)
	if tumble, ok := op.(*plan.Tumble); ok {
		r.node = b.tumble(r.node, tumble)
	} else {
		r.node = b.periodic(op, r.node)
	}
	// A stream that has such columns of its own, as a roll-up's input may, keeps them for * only.
	r.fields = slices.Clone(r.fields)
	for i, f := range r.fields {
		if strings.EqualFold(f.name, windowStart) || strings.EqualFold(f.name, windowEnd) {
			r.fields[i].replaced = true
		}
	}
	source := r.fields[0].source
	r.fields = append(r.fields, field{source: source, name: windowStart, column: width, hidden: true, role: startRole},
		field{source: source, name: windowEnd, column: width + 1, hidden: true, role: boundRole})
	ends := b.keep(b.aggregate(r.node, grouping{}), 0)
	r.reads, r.clocks = readsPeriodic, []clock{{changes: b.changes(ends), first: ends, waits: true}}
	return r
}

func zoneOf(name *lang.Literal) string {
	if name == nil {
		return ""
	}
	if name.Text != "" && calendar.Zone(name.Text) == nil {
		fail(lang.ErrorAt(name, "there is no time zone %s", lang.QuoteString(name.Text)).WithHint("use a name such as 'Europe/Berlin' or 'UTC'"))
	}
	return name.Text
}
