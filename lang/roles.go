package lang

// role is what the parser learnt about a token that the formatter needs.
type role uint16

const (
	nameRole          role = 1 << iota // keeps its case
	functionRole                       // the name in a call
	prefixRole                         // takes no space after it
	suffixRole                         // takes no space before it
	operatorRole                       // an infix operator
	joinRole                           // starts a join
	clauseRole                         // starts a clause of a query or a pattern
	statementPartRole                  // starts the query of a statement, or a clause of CREATE
	ownLineRole                        // starts a line even where all would fit on one
	verbatimRole                       // is copied as written, from the token before it
)

func (p *parser) mark(i int, r role) { p.token(i).role |= r }

// keepAsWritten stops the formatter from changing a range of tokens, or what lies between them.
func (p *parser) keepAsWritten(first, past int) {
	if !p.formatting {
		return
	}
	p.token(first).role = nameRole
	for i := first + 1; i < past; i++ {
		p.mark(i, verbatimRole)
	}
}
