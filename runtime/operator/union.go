package operator

import "github.com/weir-cql/weir/runtime/column"

// cursors walks several inputs together, one step at a time.
type cursors struct {
	in []*column.Batch
	// from and to bound each input's rows in the current step.
	from, to []int
	step     column.Step
}

func (c *cursors) start(in []*column.Batch) {
	c.in = in
	c.from = append(c.from[:0], make([]int, len(in))...)
	c.to = append(c.to[:0], make([]int, len(in))...)
}

// next moves to the next step, and reports whether there is one.
func (c *cursors) next() bool {
	found := false
	for i, b := range c.in {
		c.from[i] = c.to[i]
		if at := c.from[i]; at < b.Len() && (!found || b.Steps[at].Compare(c.step) < 0) {
			c.step, found = b.Steps[at], true
		}
	}
	for i, b := range c.in {
		if at := c.from[i]; at < b.Len() && b.Steps[at] == c.step {
			c.to[i] = b.StepEnd(at)
		}
	}
	return found
}

// union merges its inputs by step.
type union struct {
	single bool
	cursors
}

func (u *union) Eager() bool { return u.single }

func (u *union) Run(in []*column.Batch, _ Progress, out *Output) {
	if u.single {
		for _, b := range in {
			out.Send(b)
		}
		return
	}
	for u.start(in); u.next(); {
		for i, b := range in {
			out.AppendRange(b, u.from[i], u.to[i])
		}
	}
}
