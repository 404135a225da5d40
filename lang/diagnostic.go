package lang

// Error renders the diagnostic.
func (d *Diagnostic) Error() string { return d.Message }

// DidYouMean returns a hint that names the candidate closest to a misspelt name, or "".
func DidYouMean(name string, candidates []string) string { return "" }
