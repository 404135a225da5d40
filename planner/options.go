package planner

import (
	"slices"
	"strings"
	"time"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// takeOptions applies the options that the engine reads, and returns the connector's.
func (p *Planner) takeOptions(source *plan.Source, s *lang.CreateSource) []lang.Option {
	if s.Timing != nil && s.Timing.Lateness != nil {
		source.Lateness, source.StatedLateness = time.Duration(s.Timing.Lateness.Nanos), true
	}
	return slices.DeleteFunc(p.takeSubscription(source, s), func(option lang.Option) bool {
		switch key(option.Name.Text) {
		case "lateness":
			source.Lateness, source.StatedLateness = durationOf(option), true
		case "idle":
			source.Idle = durationOf(option)
		case "max_ahead":
			source.MaxAhead = durationOf(option)
		case "on_error":
			if source.FailOnError = key(option.Value) == "fail"; !source.FailOnError && key(option.Value) != "continue" {
				fail(lang.ErrorAt(option, "on_error is 'fail' or 'continue'"))
			}
		case "delivery":
			source.ExactlyOnce = asksExactlyOnce(option)
		case "dead_letter":
			letters := p.endpoint(option.Value, nil)
			if !strings.Contains(option.Value, "://") && option.Value != "-" {
				letters.Options["append"] = "true"
			}
			source.DeadLetter = &letters
			connectorFault(p.connectors.CheckDestination(source.DeadLetter, plan.ErrorColumns()), option, nil)
		default:
			return false
		}
		return true
	})
}

func asksExactlyOnce(option lang.Option) bool {
	if key(option.Value) != "exactly_once" && key(option.Value) != "at_least_once" {
		fail(lang.ErrorAt(option, "delivery is 'exactly_once' or 'at_least_once'"))
	}
	return key(option.Value) == "exactly_once"
}

func durationOf(option lang.Option) time.Duration {
	nanos, err := lang.ParseDuration(option.Value)
	if err != nil || nanos < 0 {
		fail(lang.ErrorAt(option, "%s must be a length of time", option.Name.Text).WithHint("as in '2s' or '500ms'"))
	}
	return time.Duration(nanos)
}

func (p *Planner) endpoint(address string, options []lang.Option) plan.Endpoint {
	endpoint := plan.Endpoint{Address: address, Options: map[string]string{}, Folder: p.moment.Folder}
	for _, option := range options {
		if _, repeated := endpoint.Options[key(option.Name.Text)]; repeated {
			fail(lang.ErrorAt(option.Name, "the option %s is given twice", option.Name.Text))
		}
		endpoint.Options[key(option.Name.Text)] = option.Value
	}
	return endpoint
}

// optionNamed returns nil for an option that is not given.
func optionNamed(s *lang.CreateSource, name string) (found *lang.Option) {
	for i, option := range s.Options {
		if key(option.Name.Text) == name && found != nil {
			fail(lang.ErrorAt(option.Name, "the option %s is given twice", option.Name.Text))
		} else if key(option.Name.Text) == name {
			found = &s.Options[i]
		}
	}
	return found
}
