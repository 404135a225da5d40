package weir

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
)

var parameterPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{([^{}\s'"]+)\}`) })

// parametersIn returns the places of each ${name} in a text, outside its comments.
func parametersIn(text string) map[string][]int {
	places := map[string][]int{}
	if !strings.Contains(text, "${") {
		return places
	}
	for _, t := range lang.Tokens(text) {
		if t.Kind != lang.StringToken && t.Kind != lang.ParameterToken {
			continue
		}
		for _, match := range parameterPattern().FindAllStringSubmatchIndex(text[t.Start:t.End], -1) {
			name := text[t.Start+match[2] : t.Start+match[3]]
			places[name] = append(places[name], t.Start+match[0])
		}
	}
	return places
}

// usedParameters returns those of a request's that a text has.
func usedParameters(text string, given map[string]string) map[string]string {
	used, places := maps.Clone(given), parametersIn(text)
	maps.DeleteFunc(used, func(name, _ string) bool { return places[name] == nil })
	return used
}

// holdsSecret reports whether a statement, with its request's parameters, spells out a secret.
func holdsSecret(text string, parameters map[string]string) bool {
	filled := parameterPattern().ReplaceAllStringFunc(text, func(parameter string) string {
		if value, given := parameters[parameter[len("${"):len(parameter)-1]]; given {
			return strings.NewReplacer("'", "''", "${", "$ {").Replace(value)
		}
		return parameter
	})
	return slices.ContainsFunc(lang.Secrets(filled), func(secret string) bool { return !parameterPattern().MatchString(secret) })
}

// credentialOptions are never shown, and go only to the host of their address.
var credentialOptions = []string{"user", "password", "token", "headers", "registry_user", "registry_password"}

var errOwnParameter = errors.New("a parameter of the server's can stand only in the address of a host, or in an option such as user, password, token or headers")

// admitParameters refuses the engine's own parameters wherever a statement could give their values back.
func admitParameters(statement lang.Statement, own map[string]bool) error {
	var safe []lang.Span
	onHost := func(address string) bool {
		return slices.Contains([]string{"kafka", "amqp", "amqps", "http", "https"}, plan.Scheme(address))
	}
	for _, at := range endpointsOf(statement) {
		if onHost(at.address.Text) {
			safe = append(safe, at.address.Span)
		}
		for _, o := range at.options {
			if slices.Contains(credentialOptions, optionName(o)) || slices.Contains(addressOptions, optionName(o)) && onHost(o.Value) {
				safe = append(safe, o.Span)
			}
		}
	}
	span := statement.Where()
	if advance, ok := statement.(*lang.Advance); ok && advance.Then != nil {
		span.End = advance.Then.Where().Start
	}
	for name, places := range parametersIn(span.Source()) {
		for _, place := range places {
			if place += span.Start; own[name] && !slices.ContainsFunc(safe, func(s lang.Span) bool { return s.Start <= place && place < s.End }) {
				return deny(lang.Span{File: span.File, Start: place, End: place + len(name)}, errOwnParameter)
			}
		}
	}
	return nil
}

// secrets keeps the values of the parameters that Access names out of what the engine says.
type secrets struct {
	mutex    sync.RWMutex
	values   map[string]string
	replacer *strings.Replacer
}

func (e *Engine) ownParameter(name string) (value string, ok bool) {
	if e.config.Parameters == nil {
		return "", false
	}
	if value, ok = e.config.Parameters(name); value != "" && slices.Contains(e.config.Access.Parameters, name) {
		e.secrets.add(name, value)
	}
	return value, ok
}

// shortestSecret spares the digits and letters of other words.
const shortestSecret = 3

func (s *secrets) add(name, value string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(value) < shortestSecret || s.values[value] != "" {
		return
	} else if s.values == nil {
		s.values = map[string]string{}
	}
	s.values[value], s.values[strings.ToLower(value)] = name, name
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(s.values), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, value, "${"+s.values[value]+"}")
	}
	s.replacer = strings.NewReplacer(pairs...)
}

func (s *secrets) scrub(text string) string {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	if s.replacer == nil {
		return text
	}
	return s.replacer.Replace(text)
}

// scrubError keeps an error's place, and how ExitStatus classes it.
func (s *secrets) scrubError(err error) error {
	if err == nil || s.scrub(err.Error()) == err.Error() {
		return err
	}
	scrubbed := errors.New(s.scrub(err.Error()))
	if d, placed := errors.AsType[*lang.Diagnostic](err); placed {
		scrubbed = &lang.Diagnostic{Span: d.Span, Message: s.scrub(d.Message), Hint: s.scrub(d.Hint)}
	}
	if _, unreachable := errors.AsType[Unreachable](err); unreachable {
		return planner.CannotReach(scrubbed)
	} else if _, refused := errors.AsType[Refusal](err); refused {
		return Refusal{scrubbed}
	}
	return scrubbed
}

func (s *secrets) scrubReport(report *Report) {
	report.Text = s.scrub(report.Text)
	for _, row := range report.Rows {
		for i, cell := range row {
			if !slices.Contains(report.Numbers, report.Columns[i]) {
				row[i] = s.scrub(cell)
			}
		}
	}
}

func (s *secrets) scrubAnswer(answer *Answer) {
	for _, report := range answer.Reports {
		s.scrubReport(report)
	}
	for i, notice := range answer.Notices {
		answer.Notices[i] = s.scrub(notice)
	}
}

func (s *secrets) scrubRow(bad BadRow) BadRow {
	bad.Source, bad.Position, bad.Reason = s.scrub(bad.Source), s.scrub(bad.Position), s.scrub(bad.Reason)
	return bad
}

// ParameterNames lists each ${name} of a script's text.
func ParameterNames(text string) []string { return slices.Sorted(maps.Keys(parametersIn(text))) }
