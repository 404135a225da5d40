package plan

// The names of the stages that read no source of their own.
const (
	KeyedStage  = "keyed"
	SingleStage = "single"
)

// Stage is the work of some tasks, which all run the same outputs on their share of the rows.
type Stage struct {
	// Name stays the same across edits of the script.
	Name string
	// Source, if set, has a task for each of its partitions and selector groups.
	Source  *Source
	Outputs []*Output
}

// Edge takes a node's rows from the tasks of one stage to those of another.
type Edge struct {
	// Name stays the same as long as the query does.
	Name     string
	From, To *Stage
	// Keys are the columns that choose a row's task. Without any, every task gets it.
	Keys []int
	// OwnTime rows are late if their step has closed. Others then take the oldest open instant.
	OwnTime bool
	// Partial, if set, aggregates the rows of each Pane before they are sent. Its first node is a Scan of the sending node's columns.
	Partial *Graph
	Pane    Tumble
}

// End returns the end of the window that a row of some time belongs to, in UTC.
func (t *Tumble) End(time int64) int64 {
	if !t.Early {
		time++
	}
	return Period{Every: t.Length}.Ceiling(time)
}

// First returns the first instant of the window that ends at a time.
func (t *Tumble) First(end int64) int64 {
	if t.Early {
		return end - t.Length + 1
	}
	return end - t.Length
}
