package engine

import (
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/contract"
)

// Tenanted is a source that keeps its rows for the queries that read it.
type Tenanted interface {
	// For returns the source of one cohort, and what is told of each of its marks that a checkpoint has made safe.
	For(queries []string) (source contract.Source, saved func(mark []byte))
}

// tenancy returns the source that a cohort reads.
func (j *Job) tenancy(source *plan.Source, cohort int, from contract.Source) (contract.Source, func([]byte)) {
	if tenanted, ok := from.(Tenanted); ok {
		return tenanted.For(j.readersOf(source, func(o *plan.Output, s *plan.Source) bool { return s == source && o.Cohort == cohort }))
	}
	return from, nil
}

// tenantMarks notes where the cohorts stand, and returns what tells their sources.
func (j *Job) tenantMarks() (tell func()) {
	marks := map[*input][]byte{}
	for _, in := range j.inputs {
		if in.saved != nil && in.mark != nil {
			marks[in] = in.mark()
		}
	}
	return func() {
		for in, mark := range marks {
			in.saved(mark)
		}
	}
}
