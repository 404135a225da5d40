package lang

import "strings"

// The hidden columns that PROPERTY and SELECTOR_GROUP read.
const (
	PropertiesColumn = "PROPERTY()"
	GroupColumn      = "SELECTOR_GROUP()"
)

// propertyNames lists the names that the statement gives to PROPERTY('name') or PROPERTY(source, 'name').
func (p *parser) propertyNames() (names []string) {
	for i := range p.tokens {
		if p.tokens[i].word != "PROPERTY" || p.token(i+1).word != "(" {
			continue
		}
		name := p.token(i + 2)
		if p.token(i+3).word == "," {
			name = p.token(i + 4)
		}
		if name.isString() {
			names = append(names, name.text)
		}
	}
	return names
}

// readHiddenColumn gives PROPERTY and SELECTOR_GROUP their column as a first argument, in place of
// the source's name if they have one. So whatever follows a query's paths finds it.
func readHiddenColumn(call *Call) {
	column, others, usage := GroupColumn, 0, "write SELECTOR_GROUP(), or in a join SELECTOR_GROUP(source)"
	if name := upper(call.Name.Text); name == "PROPERTY" {
		column, others, usage = PropertiesColumn, 1, "write PROPERTY('name'), or in a join PROPERTY(source, 'name')"
	} else if name != "SELECTOR_GROUP" {
		return
	}
	path, args := &Path{Span: call.Span}, call.Args
	if len(args) == others+1 {
		if source, ok := args[0].(*Path); ok && len(source.Parts) == 1 {
			path.Parts, args = source.Parts, args[1:]
		}
	}
	fits := len(args) == others
	if fits && others > 0 {
		name, ok := args[0].(*Literal)
		fits = ok && (name.Kind == StringLiteral || name.Kind == QuotedLiteral || name.Kind == ParameterLiteral)
		if fits && name.Kind == QuotedLiteral {
			name.Kind = StringLiteral // even if it spells a column
		}
	}
	if !fits {
		panic(ErrorAt(call, "these are not the arguments of %s", upper(call.Name.Text)).WithHint(usage))
	}
	path.Parts = append(path.Parts[:len(path.Parts):len(path.Parts)], Name{call.Span, column})
	call.Args = append([]Expr{path}, args...)
}

// ValueAt returns the place of a byte of the option's value, or of the whole option if the value has parameters.
func (o Option) ValueAt(offset int) Span {
	written := o.Source()
	quote := written[max(len(written)-1, 0):]
	spelt := func(text string) string { return strings.ReplaceAll(text, quote, quote+quote) }
	if quote != "'" && quote != `"` || !strings.HasSuffix(written, quote+spelt(o.Value)+quote) {
		return o.Span
	}
	start := o.End - len(quote) - len(spelt(o.Value[offset:]))
	return Span{o.File, start, o.End}
}
