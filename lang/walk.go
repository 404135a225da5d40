package lang

// Operands lists the expressions directly inside e. It does not look into subqueries.
func Operands(e Expr) []Expr {
	var found []Expr
	add := func(operands ...Expr) {
		for _, operand := range operands {
			if operand != nil {
				found = append(found, operand)
			}
		}
	}
	switch e := e.(type) {
	case *Field:
		add(e.Of)
	case *Subscript:
		add(e.Of, e.Index)
	case *Unary:
		add(e.Operand)
	case *Binary:
		add(e.Left, e.Right)
	case *Is:
		add(e.Operand)
	case *Like:
		add(e.Operand, e.Pattern, e.Escape)
	case *Between:
		add(e.Operand, e.Low, e.High)
	case *In:
		add(e.Operand)
		add(e.List...)
	case *Quantified:
		add(e.Operand)
	case *Tuple:
		add(e.Items...)
	case *Case:
		add(e.Operand)
		for _, when := range e.Whens {
			add(when.If, when.Then)
		}
		add(e.Else)
	case *Cast:
		add(e.Operand)
	case *Call:
		add(e.Args...)
		add(e.Filter)
		for _, key := range e.OrderBy {
			add(key.Expr)
		}
	}
	return found
}

// Walk visits e, and then its operands if visit returns true. A nil e is not visited.
func Walk(e Expr, visit func(Expr) bool) {
	if e == nil || !visit(e) {
		return
	}
	for _, operand := range Operands(e) {
		Walk(operand, visit)
	}
}
