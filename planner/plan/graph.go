package plan

import "slices"

// Graph is a finished plan. A column that nothing reads has the NULL type.
type Graph struct {
	// Nodes come after their inputs. A node's place here identifies its saved state.
	Nodes   []*Node
	Outputs []*Output
}

// Output is a query whose rows are printed or sent to an address.
type Output struct {
	Name string
	Node *Node
	// Bundles has, for SELECT * over several sources, each column's source.
	Bundles []string
	// Changes says that rows carry a sign; Ordered, that the order within a step is the query's own.
	Changes, Ordered bool
	// Order is that of the output's scans.
	Order Order
	// Fingerprint identifies the query across edits of its script. Those of one Cohort read their sources together.
	Fingerprint string
	Cohort      int
	// Used is set if the query takes up saved state. It marks the columns that this has for each node, and Order is then fixed too.
	Used [][]bool
	// ExactlyOnce says that the script asks for that guarantee.
	ExactlyOnce bool
	// Destination is nil for a query that prints.
	Destination *Endpoint
	// Repeats says that the query, once it has ended, runs again on the next run from the same state.
	Repeats bool
	// Edge is set if the rows go to other tasks. Fixed says that Order is, as it is in every part of a query that is split.
	Edge  *Edge
	Fixed bool
}

// Sources lists what an output reads, once each.
func (o *Output) Sources() (sources []*Source) {
	Walk([]*Node{o.Node}, func(n *Node) {
		if scan, ok := n.Op.(*Scan); ok && !slices.Contains(sources, scan.Source) {
			sources = append(sources, scan.Source)
		}
	})
	return sources
}

// Subscriptions lists the Subscribed names of an output's sources.
func (o *Output) Subscriptions() (names []string) {
	for _, source := range o.Sources() {
		if name := source.Subscribed(); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// Limited reports whether a LIMIT may end an output before its input. A clock's Limit has no columns.
func (o *Output) Limited() (limited bool) {
	Walk([]*Node{o.Node}, func(n *Node) {
		_, isLimit := n.Op.(*Limit)
		limited = limited || isLimit && len(n.Columns) > 0
	})
	return limited
}

// Forgetful reports whether a finished output has nothing of its own to go on from: it keeps no row, and brokers keep its positions.
func (o *Output) Forgetful() bool {
	return o.Order == AsTheyCome && !o.Limited() && !slices.ContainsFunc(o.Sources(), func(s *Source) bool { return !s.Traits.Consumed })
}
