package lang

// File is the text of a script, under the name that messages call it.
type File struct {
	Name string
	Text string
}

// Span is a range of bytes in a file. Every node of the syntax tree embeds one.
type Span struct {
	File       *File
	Start, End int
}

// Where returns the span itself, and so makes every node that embeds one a Node.
func (s Span) Where() Span { return s }

// Source returns the text as written.
func (s Span) Source() string {
	if s.File == nil {
		return ""
	}
	return s.File.Text[s.Start:s.End]
}

// Node is any part of the syntax tree.
type Node interface{ Where() Span }
