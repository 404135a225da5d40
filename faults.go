package weir

import (
	"context"
	"fmt"

	"github.com/weir-cql/weir/connectors/webhook"
	"github.com/weir-cql/weir/lang"
)

func (s *Session) keepsFaults() bool { return s.options.State != nil && s.connectors.local.inUse() }

func (s *Session) showFaults(context.Context) (*Report, error) {
	report := &Report{Columns: []string{"fault", "address", "state", "attempts", "error", "first", "last", "key", "held", "body"},
		Numbers: []string{"fault", "attempts", "held"}}
	if !s.keepsFaults() {
		return report, nil
	}
	faults, err := s.connectors.local.outboxes.Faults()
	for _, f := range faults {
		state := "recovery required"
		if f.Marked {
			state = string(webhook.Marked)
		}
		report.Rows = append(report.Rows, []string{count(f.Number), f.Address, state, count(int64(f.Attempts)), f.Error,
			timeText(f.First), timeText(f.Last), f.Key, count(f.Held), f.Body})
	}
	return report, err
}

// resolve retries or aborts faults, and says what became of each.
func (s *Session) resolve(ctx context.Context, ast *lang.Resolve) (*Report, error) {
	report := &Report{Columns: []string{"fault", "outcome", "attempts", "error"}, Numbers: []string{"fault", "attempts"}}
	number, resolve := ast.Fault, s.connectors.local.outboxes.Retry
	if ast.All {
		number = webhook.All
	}
	if ast.Abort {
		resolve = s.connectors.local.outboxes.Abort
	}
	if !s.keepsFaults() && ast.All {
		return report, nil
	} else if !s.keepsFaults() {
		return nil, fmt.Errorf("there is no fault %d; faults are kept in the folder of --state", number)
	}
	results, err := resolve(ctx, number)
	for _, r := range results {
		if r.Outcome != webhook.Failed {
			r.Error = ""
		}
		report.Rows = append(report.Rows, []string{count(r.Number), string(r.Outcome), count(int64(r.Attempts)), r.Error})
	}
	return report, err
}

// tellUndelivered says what the webhooks have yet to get.
func (s *Session) tellUndelivered() {
	switch faults, rows := s.connectors.local.outboxes.Left(); {
	case faults > 0:
		s.options.Notify(fmt.Sprintf("recovery required: faults: %d, other rows that wait: %d; SHOW FAULTS lists them, and RETRY FAULT or ABORT FAULT settles one", faults, rows))
	case rows > 0:
		s.options.Notify(fmt.Sprintf("rows that wait for a webhook: %d; the next run sends them", rows))
	}
}

// Faults counts the deliveries that wait for RETRY or ABORT. It does not wait for a statement.
func (e *Engine) Faults() int64 {
	faults, _ := e.session.connectors.local.outboxes.Left()
	return faults
}
