package weir

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/engine"
	"github.com/weir-cql/weir/runtime/scalar"
)

// Diagnosis is the answer to WHY.
type Diagnosis struct {
	// Operators has a line for each operator, with the rows that it has given.
	Operators string `json:"operators"`
	// Sentence names what holds the result back.
	Sentence string `json:"sentence"`
}

// Report returns the diagnosis as text.
func (d Diagnosis) Report() *Report { return &Report{Text: d.Operators + d.Sentence + "\n"} }

// Why diagnoses one of a job's queries, given by its place among them. Any goroutine may call it.
func Why(job *Job, query int) Diagnosis {
	output := job.Plan().Outputs[query]
	d := &diagnosis{job: job, output: output}
	d.gather(output.Node, map[*plan.Node]bool{})
	d.sources = slices.DeleteFunc(job.Sources(), func(s engine.SourceStatus) bool {
		return s.Source.Kind == plan.UnitSource || d.scanOf(s) == nil
	})
	return Diagnosis{d.operators(), cmp.Or(d.unread(), d.withoutInput(), d.rejecting(), d.ended(), d.timeHeld(), d.windowOpen(), d.waiting())}
}

// diagnosis has a method for each cause of silence, which gives a sentence if it applies.
type diagnosis struct {
	job    *Job
	output *plan.Output
	// nodes are those that the query's rows pass through, inputs first.
	nodes   []*plan.Node
	sources []engine.SourceStatus
}

func (d *diagnosis) gather(n *plan.Node, seen map[*plan.Node]bool) {
	if !seen[n] {
		seen[n] = true
		for _, input := range planner.DataInputs(n) {
			d.gather(input, seen)
		}
		d.nodes = append(d.nodes, n)
	}
}

// scanOf returns the query's node that a source feeds, or nil.
func (d *diagnosis) scanOf(s engine.SourceStatus) *plan.Node {
	for _, scan := range s.Scans {
		if slices.Contains(d.nodes, scan) {
			return scan
		}
	}
	return nil
}

func (d *diagnosis) rows(n *plan.Node) int64 { return d.job.Node(n).Rows }

func (d *diagnosis) silent() bool { return d.rows(d.output.Node) == 0 }

func (d *diagnosis) finished() bool { return d.job.Node(d.output.Node).Until == column.Forever }

func (d *diagnosis) operators() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%10s  operator\n", "rows")
	drawn := map[*plan.Node]bool{}
	var draw func(n *plan.Node, indent string)
	draw = func(n *plan.Node, indent string) {
		if does := n.Op.Explain(n).Does; does != "" {
			fmt.Fprintf(&text, "%10d  %s%s\n", d.rows(n), indent, does)
			indent += "  "
		}
		if !drawn[n] {
			drawn[n] = true
			for _, input := range planner.DataInputs(n) {
				draw(input, indent)
			}
		}
	}
	fmt.Fprintf(&text, "%10d  Result of %s\n", d.rows(d.output.Node), d.output.Name)
	draw(d.output.Node, "  ")
	return text.String()
}

func rowCount(n int64) string {
	if n == 1 {
		return "1 row"
	}
	return fmt.Sprintf("%d rows", n)
}

func timeText(nanos int64) string { return string(scalar.AppendTimestamp(nil, nanos)) }

func (d *diagnosis) unread() string {
	for _, s := range d.sources {
		switch {
		case s.Reader == nil:
			return fmt.Sprintf("%s has not been opened yet.", s.Source.Name)
		case s.Sorting && !d.finished():
			return fmt.Sprintf("%s is read to its end first, to put it in order of time; with LATENESS its results would stream.", s.Source.Name)
		}
	}
	return ""
}

// withoutInput blames a source that has given no row. One that is optional, such as the feed of a
// table with a file, is blamed only if all are empty.
func (d *diagnosis) withoutInput() string {
	for _, s := range d.sources {
		if !d.silent() || s.Rows > 0 || slices.ContainsFunc(d.sources, func(o engine.SourceStatus) bool { return o.Source.Name == s.Source.Name && o.Rows > 0 }) {
			continue
		}
		switch name, bad := s.Source.Name, d.job.LastBadRow(); {
		case s.Bad > 0 && bad != nil:
			return fmt.Sprintf("Every row of %s fails to decode (%d so far): %s.", name, s.Bad, bad.Reason)
		case s.Source.Kind == plan.FeedSource:
			return fmt.Sprintf("Nothing has arrived in %s, which only INSERT feeds.", name)
		case s.Source.Kind == plan.ErrorSource:
			return "Nothing has arrived in errors: no row has been bad."
		case !s.Live:
			return fmt.Sprintf("Nothing has arrived from %s.", name)
		case caughtUp(s):
			return fmt.Sprintf("Nothing has arrived from %s, which is read to its end.", name)
		default:
			return fmt.Sprintf("Nothing has arrived from %s, and it has not confirmed that it is empty.", name)
		}
	}
	return ""
}

// rejecting finds the last operator that has had rows and, by its own choice, passed none on.
func (d *diagnosis) rejecting() string {
	if !d.silent() {
		return ""
	}
	for _, n := range slices.Backward(d.nodes) {
		inputs := planner.DataInputs(n)
		if len(inputs) == 0 || d.rows(n) > 0 || slices.ContainsFunc(inputs, func(in *plan.Node) bool { return d.rows(in) == 0 }) {
			continue
		}
		had, does := d.rows(inputs[0]), n.Op.Explain(n).Does
		if bad := d.job.LastBadRow(); bad != nil && bad.Query == n.Query && d.job.BadRows() >= had {
			return fmt.Sprintf("Every row raises an error (%d so far): %s.", d.job.BadRows(), bad.Reason)
		}
		switch op := n.Op.(type) {
		case *plan.Filter:
			return fmt.Sprintf("The filter %s rejects all rows (%d so far).", op.Condition.Format(n.Inputs[0].Columns), had)
		case *plan.Join, *plan.Lookup:
			return fmt.Sprintf("Both sides have rows, but none match in: %s.", does)
		case *plan.Recognize, *plan.Matching:
			return fmt.Sprintf("The pattern has not matched in %s.", rowCount(had))
		case *plan.Unnest:
			return fmt.Sprintf("No row has an item to expand in: %s.", does)
		case *plan.Latest:
			return fmt.Sprintf("The window moves every %s, and has had %d.", rowCount(op.Slide), had)
		case *plan.Difference:
			if op.Side == plan.Leaving {
				return "DSTREAM gives the rows that leave the result, and none has left yet."
			}
		case *plan.Pace:
			if op.Events > 0 {
				return fmt.Sprintf("OUTPUT waits for %s, and has had %d.", rowCount(op.Events), had)
			}
		}
	}
	return ""
}

func (d *diagnosis) ended() string {
	if !d.finished() {
		return ""
	}
	return fmt.Sprintf("Nothing holds %s back: it has ended, and gave %s.", d.output.Name, rowCount(d.rows(d.output.Node)))
}

// front is how far one partition has come.
type front struct {
	place    string
	time     int64
	lateness time.Duration
	caughtUp bool
}

// fronts lists the partitions that the query's time waits for.
func (d *diagnosis) fronts() (fronts []front) {
	for _, s := range d.sources {
		for i, p := range s.Partitions {
			f := front{s.Source.Name, p.Time, s.Source.Lateness, p.CaughtUp}
			if len(s.Partitions) > 1 {
				f.place = fmt.Sprintf("Partition %d of %s", i, s.Source.Name)
			}
			if s.Live && !p.Idle && !s.Source.Table {
				fronts = append(fronts, f)
			}
		}
	}
	return fronts
}

func (d *diagnosis) timeHeld() string {
	if d.output.Order == plan.AsTheyCome {
		return ""
	}
	if fronts := d.fronts(); len(fronts) > 1 {
		byTime := func(a, b front) int { return cmp.Compare(a.time, b.time) }
		last, first := slices.MinFunc(fronts, byTime), slices.MaxFunc(fronts, byTime)
		if last.time == column.Dawn && first.time != column.Dawn {
			return fmt.Sprintf("%s is behind: it has given no row and is not idle yet, so time waits for it.", last.place)
		} else if gap := time.Duration(first.time - last.time); gap > last.lateness+time.Second {
			return fmt.Sprintf("%s is behind by %s, at %s, and time waits for it.", last.place, gap.Round(time.Second), timeText(last.time))
		}
	}
	for _, s := range d.sources {
		if s.Source.Table || len(s.Partitions) == 0 {
			continue
		}
		reached := slices.MaxFunc(s.Partitions, func(a, b engine.PartitionStatus) int { return cmp.Compare(a.Time, b.Time) }).Time
		switch {
		case reached == column.Dawn:
		case s.Stopped:
			return fmt.Sprintf("Time has stopped at %s, the newest row of %s, which is a replay of old rows%s.", timeText(reached), s.Source.Name, d.nextClose("; "))
		case s.Source.Kind == plan.FeedSource && (s.Source.TimeColumn != plan.NoColumn || time.Since(time.Unix(0, reached)).Abs() > time.Minute):
			return fmt.Sprintf("The time of %s stands at %s until a later row or ADVANCE TIME moves it%s.", s.Source.Name, timeText(reached), d.nextClose("; "))
		}
	}
	return ""
}

// now returns the first instant that is not complete in all of the query's streams.
func (d *diagnosis) now() int64 {
	now := column.Forever
	for _, s := range d.sources {
		now = min(now, d.job.Node(d.scanOf(s)).Until)
	}
	return now
}

// nextClose says, after a prefix, when the outermost window next gives rows.
func (d *diagnosis) nextClose(prefix string) string {
	now := d.now()
	if now <= plan.Beginning || now == column.Forever {
		return ""
	}
	for _, n := range slices.Backward(d.nodes) {
		var period plan.Period
		switch op := n.Op.(type) {
		case *plan.Range:
			period = op.Slide
		case *plan.Pace:
			period.Every = op.Every
		case *plan.Session:
			return prefix + "a session closes when its key has had no row for " + strings.ToLower(lang.FormatDuration(op.Gap))
		case *plan.Tumble:
			if period.Every = op.Length; op.Zone != "" {
				return prefix + "the window closes when its period ends in " + op.Zone
			}
		}
		if period.Every > 1 {
			return prefix + "the window closes at " + timeText(period.Ceiling(now))
		}
	}
	return ""
}

func (d *diagnosis) windowOpen() string {
	closes := d.nextClose("")
	if closes == "" || d.output.Order == plan.AsTheyCome {
		return ""
	}
	return fmt.Sprintf("%s%s, and event time is at %s.", strings.ToUpper(closes[:1]), closes[1:], timeText(d.now()-d.now()%int64(time.Second)))
}

func (d *diagnosis) waiting() string {
	var read int64
	var quiet []string
	for _, s := range d.sources {
		read += s.Rows
		switch {
		case s.Source.Kind == plan.FeedSource:
			quiet = append(quiet, "an INSERT into "+s.Source.Name)
		case s.Live:
			quiet = append(quiet, "new rows in "+s.Source.Name)
		}
	}
	if len(quiet) == 0 {
		return fmt.Sprintf("The input is not read to its end yet (%s so far).", rowCount(read))
	}
	return fmt.Sprintf("Nothing holds %s back: with %s in and %d out, it waits for %s.",
		d.output.Name, rowCount(read), d.rows(d.output.Node), strings.Join(quiet, " or "))
}
