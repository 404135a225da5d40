package weir

import (
	"context"

	"github.com/weir-cql/weir/lang"
)

// Errand is a statement that works on a broker or a state folder. Any goroutine may do it.
type Errand struct {
	// Asks says that it changes nothing.
	Asks bool
	// Do may return no report.
	Do func(ctx context.Context) (*Report, error)
}

// errandOf returns nil for any other statement.
func (s *Session) errandOf(statement lang.Statement) *Errand {
	var do func(context.Context) (*Report, error)
	sources, asks := s.planner.Sources, false
	switch ast := statement.(type) {
	case *lang.Show:
		switch asks = true; ast.What {
		case "SUBSCRIPTIONS":
			do = s.subscriptionsOf(sources()).show
		case "PENDING":
			known := s.subscriptionsOf(sources())
			do = func(ctx context.Context) (*Report, error) { return known.showPending(ctx, ast.Name.Text) }
		case "CLUSTER":
			declared := sources()
			do = func(ctx context.Context) (*Report, error) { return s.showCluster(ctx, declared) }
		case "FAULTS":
			do = s.showFaults
		}
	case *lang.Drop:
		if ast.What == "SUBSCRIPTION" {
			known := s.subscriptionsOf(sources())
			do = func(ctx context.Context) (*Report, error) { return nil, known.drop(ctx, ast.Name.Text, ast.IfExists) }
		}
	case *lang.Resolve:
		do = func(ctx context.Context) (*Report, error) { return s.resolve(ctx, ast) }
	}
	if do == nil {
		return nil
	} else if !s.options.Mode.contactsBrokers() {
		do = func(context.Context) (*Report, error) { return nil, nil }
	}
	return &Errand{Asks: asks, Do: do}
}
