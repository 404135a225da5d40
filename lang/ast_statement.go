package lang

// Statement is one statement of a script.
type Statement interface {
	Node
	statement()
}

// Creation is what every CREATE has.
type Creation struct {
	Name        Name
	OrReplace   bool
	IfNotExists bool
}

// ColumnDef declares a column.
type ColumnDef struct {
	Name Name
	Type Type
}

// Timing is TIMESTAMP BY, with its LATENESS. Column is absent where LATENESS stands alone.
type Timing struct {
	Span
	Column   Name
	Lateness *Duration
}

// Option is one item of WITH (...). Value is the content of a string, or any other value as written.
type Option struct {
	Span
	Name  Name
	Value string
}

// Assignment is one item of UPDATE's SET.
type Assignment struct {
	Column Name
	Value  Expr
}

// Parameter is a parameter of CREATE FUNCTION. Its Type is optional.
type Parameter struct {
	Name Name
	Type *Type
}

type (
	// CreateSource is CREATE STREAM or CREATE TABLE.
	CreateSource struct {
		Span
		Creation
		Table      bool
		Columns    []ColumnDef
		PrimaryKey []Name
		Addresses  []*Literal
		Timing     *Timing
		// Groups are the items of PARTITION BY SELECTOR.
		Groups  []Option
		Options []Option
	}
	// CreateView is CREATE VIEW.
	CreateView struct {
		Span
		Creation
		Columns []Name
		Query   *Query
	}
	// CreateQuery is CREATE QUERY, or a bare query, which has no name.
	CreateQuery struct {
		Span
		Creation
		Query *Query
	}
	// CreateFunction is CREATE FUNCTION f(x) AS expression.
	CreateFunction struct {
		Span
		Creation
		Parameters []Parameter
		Body       Expr
	}
	// Insert sends Rows or a Query to a Target or an Address.
	Insert struct {
		Span
		Op      string // "ISTREAM", "DSTREAM" or "RSTREAM" right after INSERT, or ""
		Target  Name
		Address *Literal
		Columns []Name
		Options []Option
		Rows    []*Tuple
		Query   *Query
	}
	// Update is UPDATE.
	Update struct {
		Span
		Table  Name
		Set    []Assignment
		Filter Expr // WHERE
	}
	// Delete is DELETE.
	Delete struct {
		Span
		Table  Name
		Filter Expr // WHERE
	}
	// Advance is ADVANCE TIME, with To or By. AT t is an Advance with its statement in Then.
	Advance struct {
		Span
		To   Expr
		By   *Duration
		Then Statement
	}
	// Include is INCLUDE.
	Include struct {
		Span
		Path *Literal
	}
	// Drop removes What: "STREAM", "TABLE", "VIEW", "QUERY", "FUNCTION" or "SUBSCRIPTION".
	Drop struct {
		Span
		What     string
		Name     Name
		IfExists bool
	}
	// Show lists What: "STREAMS", "TABLES", "VIEWS", "QUERIES", "FUNCTIONS", "SUBSCRIPTIONS", "FAULTS", "CLUSTER",
	// the messages "PENDING" for a Name, or the "TOPICS" From an address.
	Show struct {
		Span
		What    string
		Name    Name
		From    *Literal
		Options []Option
	}
	// Describe is DESCRIBE of a Name or an Address.
	Describe struct {
		Span
		Name    Name
		Address *Literal
		Options []Option
	}
	// Explain is EXPLAIN of a Query, of an Insert, or of a query or view by Name.
	Explain struct {
		Span
		Name   Name
		Query  *Query
		Insert *Insert
		// Format is "TEXT", "DOT" or "MERMAID", or empty for text.
		Format string
	}
	// Pause is PAUSE QUERY, or RESUME QUERY.
	Pause struct {
		Span
		Name   Name
		Resume bool
	}
	// Resolve is RETRY FAULT or ABORT FAULT, of one Fault by its number or of All.
	Resolve struct {
		Span
		Abort, All bool
		Fault      int64
	}
	// Why is WHY.
	Why struct {
		Span
		Name Name
	}
)

func (*CreateSource) statement()   {}
func (*CreateView) statement()     {}
func (*CreateQuery) statement()    {}
func (*CreateFunction) statement() {}
func (*Insert) statement()         {}
func (*Update) statement()         {}
func (*Delete) statement()         {}
func (*Advance) statement()        {}
func (*Include) statement()        {}
func (*Drop) statement()           {}
func (*Show) statement()           {}
func (*Describe) statement()       {}
func (*Explain) statement()        {}
func (*Pause) statement()          {}
func (*Resolve) statement()        {}
func (*Why) statement()            {}
