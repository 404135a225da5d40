package repl

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
)

// helpText has topics that start with "# name". Each is a script that compiles.
//
//go:embed help.txt
var helpText string

type topic struct{ name, examples string }

func topics() (all []topic) {
	for _, section := range strings.Split("\n"+helpText, "\n# ")[1:] {
		name, examples, _ := strings.Cut(section, "\n")
		all = append(all, topic{name, strings.TrimSpace(examples)})
	}
	return all
}

func (*REPL) helpChoices(typed string) (choices []string) {
	for _, t := range topics() {
		choices = append(choices, t.name)
	}
	for _, f := range function.All() {
		if typed != "" {
			choices = append(choices, strings.ToLower(f.Name))
		}
	}
	return append(choices, "functions")
}

func (r *REPL) help(subject string) error {
	text := r.helpOn(subject)
	if text == "" {
		return fmt.Errorf("there is no help on %s; %s", subject, cmp.Or(lang.DidYouMean(subject, r.helpChoices(subject)), `\help lists the topics`))
	}
	r.terminal.say("", strings.TrimSpace(text))
	return nil
}

func (r *REPL) helpOn(subject string) string {
	if subject == "" {
		return overview()
	}
	if c := commandNamed(`\` + strings.TrimPrefix(subject, `\`)); c != nil && strings.HasSuffix(c.name, subject) {
		return fmt.Sprintf("%s %s: %s", c.name, c.argument, c.help)
	}
	named := func(name string) bool { return strings.EqualFold(name, subject) }
	for _, t := range topics() {
		if named(t.name) || named(strings.TrimSuffix(t.name, "s")) {
			return paint(r.terminal.Style, t.examples, 0)
		}
	}
	var names []string
	for _, f := range function.All() {
		if names = append(names, f.Name); !named(f.Name) && !slices.ContainsFunc(f.Aliases, named) {
			continue
		}
		text := f.Signature + "\n" + f.Help
		if f.Example != "" && f.Result != "" {
			text += "\nExample: " + f.Example + " gives " + f.Result
		}
		return text
	}
	if named("functions") {
		var text strings.Builder
		for _, line := range r.terminal.Wrap(strings.Join(names, " "), "") {
			text.WriteString(line.Text + "\n")
		}
		return text.String() + `\help NAME explains one.`
	}
	// A keyword leads to the first topic that uses it.
	for _, t := range topics() {
		if slices.ContainsFunc(lang.Tokens(t.examples), func(token lang.Token) bool { return named(t.examples[token.Start:token.End]) }) {
			return paint(r.terminal.Style, t.examples, 0)
		}
	}
	return ""
}

func overview() string {
	var text strings.Builder
	text.WriteString(`Statements end with a semicolon. For example:
  DESCRIBE 'demo://payments';
  SELECT * FROM 'demo://payments' WHERE amount > 500;
  SELECT brand, COUNT(*) FROM 'demo://payments' [RANGE 1 MINUTE] GROUP BY brand;

`)
	for _, c := range commands() {
		fmt.Fprintf(&text, "%-22s%s\n", c.name+" "+c.argument, c.help)
	}
	text.WriteString("\nA QUERY is a name or a SELECT; the default is the last. Topics:\n ")
	for _, t := range topics() {
		text.WriteString(" " + t.name)
	}
	return text.String() + " functions"
}
