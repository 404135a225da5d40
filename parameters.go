package weir

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/cluster"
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
		return cluster.OnSharedBroker(address) || isWebhook(address)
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

func (e *Engine) ownParameter(name string) (value string, ok bool) {
	if e.config.Parameters == nil {
		return "", false
	}
	if value, ok = e.config.Parameters(name); value != "" && slices.Contains(e.config.Access.Parameters, name) {
		e.secrets.add(name, value)
	}
	return value, ok
}
