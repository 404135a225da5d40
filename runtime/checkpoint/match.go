package checkpoint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir-cql/weir/planner/plan"
)

// Fate is what becomes of a query's state when its script is run again.
type Fate string

// The fates.
const (
	Kept         Fate = "kept"
	New          Fate = "new"
	Incompatible Fate = "incompatible"
	// SetAside state belongs to a query that the script no longer has. It is used again if the query returns.
	SetAside Fate = "set aside"
)

// Verdict is the fate of one query.
type Verdict struct {
	Query string
	Fate  Fate
	// Part and Saved say where kept state is.
	Part  *Part
	Saved *Query
}

// Match is how a checkpoint fits a script.
type Match struct {
	// Verdicts has one for each output, in order.
	Verdicts []Verdict
	// Aside is the state that is neither used nor reset.
	Aside []Part
	// resetSinks has the destinations of the queries that were reset.
	resetSinks []string
}

// Incompatible names the queries with that fate.
func (m Match) Incompatible() (names []string) {
	for _, v := range m.Verdicts {
		if v.Fate == Incompatible && !slices.Contains(names, v.Query) {
			names = append(names, v.Query)
		}
	}
	return names
}

// Refusal returns an error if some state is incompatible.
func (m Match) Refusal() error {
	names := m.Incompatible()
	if len(names) == 0 {
		return nil
	}
	var flags []string
	for _, name := range names {
		flags = append(flags, "--reset "+shellWord(name))
	}
	return fmt.Errorf("the saved state of %s is incompatible, since the query, something that it reads or the queries that share its CSV file have changed; undo the change, or drop that state with %s",
		strings.Join(names, ", "), strings.Join(flags, " "))
}

func shellWord(text string) string {
	if strings.ContainsAny(text, " '\"$`\\*?&|;<>()[]{}#!~") {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return text
}

// Abandons reports whether every query that wrote to a sink has been reset.
func (m Match) Abandons(sink string) bool {
	return slices.Contains(m.resetSinks, sink) &&
		!slices.ContainsFunc(m.Verdicts, func(v Verdict) bool { return v.Fate == Kept && slices.Contains(v.Part.sinksOf(v.Saved), sink) }) &&
		!slices.ContainsFunc(m.Aside, func(part Part) bool {
			return slices.ContainsFunc(part.Queries, func(q Query) bool { return slices.Contains(part.sinksOf(&q), sink) })
		})
}

// sinksOf returns the keys of a query's destination and of its sources' dead letters.
func (p *Part) sinksOf(q *Query) []string {
	sinks := []string{q.Sink}
	for _, number := range q.Nodes {
		if key := p.Scans[number].DeadLetter; key != "" {
			sinks = append(sinks, key)
		}
	}
	return sinks
}

// Fit finds each output's state: first by what it computes and its name, and then by what it computes
// alone, since the names of bare queries shift. The state of the queries named in reset is dropped.
// Each of tables lists the outputs that write to one file whose columns they fix together.
func (c *Checkpoint) Fit(outputs []*plan.Output, reset []string, tables [][]int) (Match, error) {
	var saved []Verdict
	for p := range c.Parts {
		for q := range c.Parts[p].Queries {
			saved = append(saved, Verdict{Part: &c.Parts[p], Saved: &c.Parts[p].Queries[q], Fate: Kept})
		}
	}
	isReset := func(name string) bool { return names(reset, name) }
	for _, name := range reset {
		if !slices.ContainsFunc(outputs, func(o *plan.Output) bool { return strings.EqualFold(o.Name, name) }) &&
			!slices.ContainsFunc(saved, func(v Verdict) bool { return strings.EqualFold(v.Saved.Name, name) }) {
			return Match{}, fmt.Errorf("there is no query %s to reset; weir check --state lists them", name)
		}
	}
	m := Match{Verdicts: make([]Verdict, len(outputs))}
	for _, needsName := range []bool{true, false} {
		for i, output := range outputs {
			at := slices.IndexFunc(saved, func(v Verdict) bool {
				return v.Saved.Fingerprint == output.Fingerprint && (!needsName || strings.EqualFold(v.Saved.Name, output.Name))
			})
			if at >= 0 && m.Verdicts[i].Saved == nil {
				m.Verdicts[i] = saved[at]
				saved = slices.Delete(saved, at, at+1)
			}
		}
	}
	saved = slices.DeleteFunc(saved, func(v Verdict) bool {
		if isReset(v.Saved.Name) {
			m.resetSinks = append(m.resetSinks, v.Part.sinksOf(v.Saved)...)
		}
		return isReset(v.Saved.Name)
	})
	for i, output := range outputs {
		v := &m.Verdicts[i]
		switch {
		case v.Saved == nil && slices.ContainsFunc(saved, func(v Verdict) bool { return v.Saved.precedes(output) }):
			v.Fate = Incompatible
		case v.Saved == nil:
			v.Fate = New
		case isReset(output.Name):
			m.resetSinks, *v = append(m.resetSinks, v.Part.sinksOf(v.Saved)...), Verdict{Fate: New}
		}
		v.Query = output.Name
	}
	for _, writers := range tables {
		if !m.keepsWriters(writers) {
			for _, i := range writers {
				m.Verdicts[i] = Verdict{Query: outputs[i].Name, Fate: Incompatible}
			}
		}
	}
	for i, v := range m.Verdicts {
		if v.Fate == Kept && v.Saved.Spent {
			m.Verdicts[i] = Verdict{Query: v.Query, Fate: New}
		}
	}
	for p := range c.Parts {
		m.Aside = c.Parts[p].AppendOnly(m.Aside, func(q *Query) bool {
			return (!q.Spent || q.writesFile()) && slices.ContainsFunc(saved, func(v Verdict) bool { return v.Saved == q })
		})
	}
	return m.withoutBrokenTrials(c, len(outputs))
}

func (q *Query) writesFile() bool { return q.Sink != "" && !strings.Contains(q.Sink, "://") }

// precedes reports whether an output is an edit of a saved query, and so would drop its state unasked. Scripts that take turns
// on one folder's topics use the same names, such as q1 or an address, for queries that have nothing to do with each other.
func (q *Query) precedes(output *plan.Output) bool {
	reads := output.Subscriptions()
	switch {
	case !strings.EqualFold(q.Name, output.Name):
		return false
	case q.writesFile():
		return true
	case q.Spent || q.Ended && output.Destination != nil && output.Destination.TakesMessages():
		return false
	}
	return len(reads)+len(q.Subscriptions) == 0 || slices.ContainsFunc(reads, func(name string) bool { return slices.Contains(q.Subscriptions, name) })
}

// keepsWriters reports whether some outputs are the very queries that wrote to their file, in the same order, or all start afresh.
func (m Match) keepsWriters(writers []int) bool {
	at := slices.IndexFunc(writers, func(i int) bool { return m.Verdicts[i].Fate == Kept })
	if at < 0 {
		return true
	}
	kept := m.Verdicts[writers[at]]
	// A test prints all results, under no key.
	if kept.Saved.Sink == "" {
		return true
	}
	var before []*Query
	for q := range kept.Part.Queries {
		if query := &kept.Part.Queries[q]; query.Sink == kept.Saved.Sink {
			before = append(before, query)
		}
	}
	return slices.EqualFunc(writers, before, func(i int, q *Query) bool { return m.Verdicts[i].Saved == q })
}

// Keeps counts the queries whose state a reset leaves.
func (c *Checkpoint) Keeps(reset []string) (queries int) {
	for _, part := range c.Parts {
		for _, q := range part.Queries {
			if !names(reset, q.Name) {
				queries++
			}
		}
	}
	return queries
}

func names(list []string, name string) bool {
	return slices.ContainsFunc(list, func(other string) bool { return strings.EqualFold(name, other) })
}

// AppendOnly adds to a list the part with only some of its queries, unless that leaves none.
func (p *Part) AppendOnly(parts []Part, wanted func(*Query) bool) []Part {
	narrowed := *p
	narrowed.Queries = nil
	for q := range p.Queries {
		if wanted(&p.Queries[q]) {
			narrowed.Queries = append(narrowed.Queries, p.Queries[q])
		}
	}
	if len(narrowed.Queries) == 0 {
		return parts
	}
	return append(parts, narrowed)
}

// withoutBrokenTrials deals with withheld results, which only the very same queries can go on with.
// If none has been sent, starting again loses nothing.
func (m Match) withoutBrokenTrials(c *Checkpoint, outputs int) (Match, error) {
	// Such a script does not run. Its files may already have the old query's header.
	if slices.ContainsFunc(m.Verdicts, func(v Verdict) bool { return v.Fate == Incompatible }) {
		return m, nil
	}
	for p := range c.Parts {
		part := &c.Parts[p]
		if part.Trial == nil || m.Continues(part) {
			continue
		}
		inUse := slices.ContainsFunc(m.Verdicts, func(v Verdict) bool { return v.Part == part }) ||
			slices.ContainsFunc(m.Aside, func(aside Part) bool { return aside.Trial == part.Trial })
		if inUse && part.Trial.Delivered > 0 {
			return m, fmt.Errorf("the last run stopped while it wrote the results of %d queries, and the script now has others (%d in all); let the old script finish first, or reset them all",
				len(part.Queries), outputs)
		}
		m.Aside = slices.DeleteFunc(m.Aside, func(aside Part) bool {
			if aside.Trial != part.Trial {
				return false
			}
			for _, q := range aside.Queries {
				m.resetSinks = append(m.resetSinks, q.Sink)
			}
			return true
		})
		for i, v := range m.Verdicts {
			if v.Part == part {
				m.Verdicts[i] = Verdict{Query: v.Query, Fate: New}
			}
		}
	}
	return m, nil
}

// Continues reports whether the script has exactly a part's queries, in their order.
func (m Match) Continues(part *Part) bool {
	for i, v := range m.Verdicts {
		if i >= len(part.Queries) || v.Saved != &part.Queries[i] {
			return false
		}
	}
	return len(m.Verdicts) == len(part.Queries)
}

// Apply tells the planner what each output must be like to take up its state.
func (m Match) Apply(outputs []*plan.Output) {
	type origin struct {
		part   *Part
		cohort int
	}
	cohorts := map[origin]int{}
	for i, v := range m.Verdicts {
		var from origin
		if v.Fate == Kept {
			from = origin{v.Part, v.Saved.Cohort}
			outputs[i].Order, outputs[i].Used = plan.Order(v.Saved.Order), v.Saved.Used
		}
		if _, known := cohorts[from]; !known {
			cohorts[from] = len(cohorts)
		}
		outputs[i].Cohort = cohorts[from]
	}
}
