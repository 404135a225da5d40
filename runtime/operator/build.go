package operator

import (
	"fmt"

	"github.com/weir-cql/weir/planner/plan"
)

// New makes the operator of a node in a finished graph.
func New(n *plan.Node) (Operator, error) {
	switch op := n.Op.(type) {
	case *plan.Scan:
		return &union{single: true}, nil
	case *plan.Union:
		return &union{single: len(n.Inputs) < 2 || op.Unordered}, nil
	case *plan.Filter:
		return newFilter(op)
	case *plan.Project:
		return newProject(n, op)
	case *plan.Flatten:
		return newFlatten(op), nil
	case *plan.Unnest:
		return &unnest{Unnest: op}, nil
	case *plan.Number:
		return &number{}, nil
	case *plan.Sequence:
		return &sequence{own: op.Own}, nil
	case *plan.Gate:
		return &gate{Gate: op}, nil
	case *plan.Limit:
		return &limit{left: op.N}, nil
	case *plan.Begin:
		return newBegin(n), nil
	case *plan.Stop:
		return &stop{last: op.Last}, nil
	case *plan.Stamp:
		return newStamp(n), nil
	case *plan.Range:
		return newRange(n, op), nil
	case *plan.Tumble:
		return newTumble(op)
	case *plan.Session:
		return newSession(n, op), nil
	case *plan.Latest:
		return newLatest(n, op), nil
	case *plan.Ranked:
		return newRanked(n, op), nil
	case *plan.Table:
		return newTable(n, op), nil
	case *plan.Join:
		return newJoin(n, op), nil
	case *plan.Lookup:
		return newLookup(n, op)
	case *plan.Presence:
		return newPresence(n, op), nil
	case *plan.Multiplicity:
		return newMultiplicity(n, op), nil
	case *plan.Aggregate:
		return newAggregate(n, op)
	case *plan.Over:
		return newOver(n, op)
	case *plan.TopN:
		return newTopN(n, op), nil
	case *plan.Difference:
		return newDifference(n, op), nil
	case *plan.Snapshot:
		return newSnapshot(n, op), nil
	case *plan.Sort:
		return newSort(n, op), nil
	case *plan.Pace:
		return newPace(n, op), nil
	}
	return nil, fmt.Errorf("no operator runs a %T", n.Op)
}
