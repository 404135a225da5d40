package weir

import (
	"maps"
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
)

// thing is a query, a function, or a stream, table or view. Each of the three has its own names, here in lower case.
type thing struct {
	name            string
	query, function bool
}

func (d definition) thing() thing {
	if d.query != nil {
		return thing{name: strings.ToLower(d.query.Name), query: true}
	}
	return thing{name: d.subject, function: d.isFunction()}
}

// pruning returns the DROP statements that make room for an edited script.
func (c *change) pruning(statements []Statement) ([]Statement, error) {
	stale := c.outdated(statements)
	for known := -1; known < len(stale); {
		known = len(stale)
		for _, def := range c.definitions.list {
			if def.stored == nil || slices.Contains(stale, def.thing()) {
				continue
			}
			names := namesIn(def.stored.Text)
			at := slices.IndexFunc(stale, func(t thing) bool { return !t.query && names[t.name] })
			if at >= 0 && def.stored.Restricted {
				return nil, refuse("the script changes `%s`, which `%s` reads, and that is not the script's\n"+
					"hint: start without the script, drop `%[2]s`, and submit it again after the change", stale[at].name, def.thing().name)
			} else if at >= 0 {
				stale = append(stale, def.thing())
			}
		}
	}
	var drops strings.Builder
	for _, def := range slices.Backward(c.definitions.list) {
		t := def.thing()
		if !slices.Contains(stale, t) {
			continue
		}
		stale = slices.DeleteFunc(stale, func(other thing) bool { return other == t })
		kind, names := "QUERY", c.session.Names()
		if at := slices.IndexFunc(names, func(n planner.Name) bool {
			return strings.EqualFold(n.Name, t.name) && n.Kind != "QUERY" && (n.Kind == "FUNCTION") == t.function
		}); !t.query && at < 0 {
			continue
		} else if !t.query {
			kind = names[at].Kind
		}
		drops.WriteString("DROP " + kind + " " + lang.QuoteName(t.name) + ";\n")
		c.notice("the script has changed, so the %s `%s` is dropped with its state", strings.ToLower(kind), t.name)
	}
	return c.parse(Request{Scripts: []Script{{Name: "the edit", Text: drops.String()}}})
}

// outdated lists what a script now defines in other words, and its queries and INSERTs that it no longer has.
// A stream or a table that it no longer mentions keeps its rows.
func (c *change) outdated(statements []Statement) (stale []thing) {
	created := map[thing]bool{}
	for _, statement := range statements {
		if creation, creates := creationOf(statement.Statement); creates && !creation.IfNotExists {
			_, query := statement.Statement.(*lang.CreateQuery)
			created[thing{strings.ToLower(creation.Name.Text), query, isAboutFunction(statement.Statement)}] = true
		}
	}
	for i, def := range c.definitions.list {
		if def.stored == nil {
			continue
		}
		// The script's own statements mostly keep their places, so the search starts there.
		from := min(i, len(statements))
		same := func(s Statement) bool { return sameWords(def.stored.Text, s.text()) }
		if slices.ContainsFunc(statements[from:], same) || slices.ContainsFunc(statements[:from], same) {
			continue
		}
		_, creates := creationOf(def.Statement.Statement)
		_, inserts := def.Statement.Statement.(*lang.Insert)
		if t := def.thing(); creates && created[t] || !def.stored.Restricted && (t.query || inserts) {
			stale = append(stale, t)
		}
	}
	return stale
}

// has reports whether a statement of a script that is run at every start has been run before.
func (c *change) has(statement Statement) bool {
	subject, text := subjectOf(statement.Statement), statement.text()
	if changesRows(statement.Statement) && subject != "" {
		return c.kept[subject]
	}
	used := usedParameters(text, c.request.Parameters)
	known := slices.ContainsFunc(c.definitions.list, func(def definition) bool {
		return def.stored != nil && def.stored.Script != c.id && maps.Equal(def.stored.Parameters, used) && sameWords(def.stored.Text, text)
	})
	if creation, creates := creationOf(statement.Statement); creates && creation.OrReplace {
		for name := range namesIn(text) {
			known = known && !c.renewed[name]
		}
	}
	if c.kept[subject] = c.kept[subject] || known; !known {
		c.renewed[subject] = true
	}
	return known
}
