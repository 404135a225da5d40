package lang

// classifyBrackets decides which round brackets hold a query, so that the grammar never has to
// try one reading and then another. It also refuses deep nesting before any recursion starts.
func (p *parser) classifyBrackets() {
	var open []int
	closers := map[int]int{}
	for i := range p.tokens {
		switch p.tokens[i].word {
		case "(", "[", "{":
			if open = append(open, i); len(open) > MaxNesting {
				panic(tooDeep(p.spanOf(i)))
			}
		case ")", "]", "}":
			if last := len(open) - 1; last >= 0 {
				closers[open[last]], open = i, open[:last]
			}
		}
	}
	for i := len(p.tokens) - 1; i >= 0; i-- {
		t := &p.tokens[i]
		if t.word != "(" {
			continue
		}
		t.class = symbol
		if p.token(i+1).class == openQuery {
			if closer, closed := closers[i+1]; !closed || continuesQuery(p.token(closer+1).word) {
				t.class = openQuery
			}
		} else if p.startsQuery(i + 1) {
			t.class = openQuery
		} else if i > 0 && isStreamOperator(p.tokens[i-1].word) && p.token(closers[i]+1).word == "FROM" {
			t.class = openItems
		}
	}
}

func continuesQuery(word string) bool {
	return isSetOperator(word) || word == ")" || word == "ORDER" || word == "LIMIT" || word == "FETCH"
}

func (p *parser) startsQuery(i int) bool {
	t, next := p.token(i), p.token(i+1)
	switch t.word {
	case "SELECT", "ISTREAM", "DSTREAM", "RSTREAM":
		return true
	case "WITH":
		return next.isName()
	case "VALUES":
		return next.word == "("
	}
	return t.class == openQuery || t.isName() && (isSetOperator(next.word) || p.afterIn(i+1).isName() || p.afterIn(i+1).word == "SELECT")
}

// afterIn returns the token that follows an IN or NOT IN at an index, or one that is nothing.
func (p *parser) afterIn(i int) *token {
	if p.token(i).word == "NOT" {
		i++
	}
	if p.token(i).word != "IN" {
		return &p.tokens[len(p.tokens)-1]
	}
	return p.token(i + 1)
}
