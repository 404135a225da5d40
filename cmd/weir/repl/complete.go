package repl

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/display"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/function"
)

// lookupWait is how long a key may wait for a broker or a file.
const lookupWait = 1500 * time.Millisecond

// complete finishes the word before the cursor as far as all its choices agree.
func (r *REPL) complete(earlier, before, after string) (completed string, choices []string) {
	word, candidates := r.candidates(earlier, before, after)
	for _, candidate := range candidates {
		fits := len(candidate) >= len(word) && strings.EqualFold(candidate[:len(word)], word)
		if fits && display.Harmless(candidate) == candidate && !slices.Contains(choices, candidate) {
			choices = append(choices, candidate)
		}
	}
	if len(choices) == 0 {
		return before, nil
	}
	common := []rune(choices[0])
	for _, choice := range choices[1:] {
		other, n := []rune(choice), 0
		for n < min(len(common), len(other)) && unicode.ToLower(common[n]) == unicode.ToLower(other[n]) {
			n++
		}
		common = common[:n]
	}
	if len(choices) > 1 && len(string(common)) <= len(word) {
		return before, choices
	}
	return strings.TrimSuffix(before, word) + string(common), nil
}

// candidates returns the word before the cursor, and what may stand there.
func (r *REPL) candidates(earlier, before, after string) (word string, candidates []string) {
	if name, argument, spaced := strings.Cut(strings.TrimLeft(before, " "), " "); strings.HasPrefix(name, `\`) {
		if !spaced {
			for _, c := range commands() {
				candidates = append(candidates, c.name)
			}
			return name, candidates
		}
		if c := commandNamed(name); c != nil && c.choices != nil && !strings.Contains(argument, " ") {
			return argument, c.choices(r, argument)
		}
	}
	text := earlier + before
	tokens := lang.Tokens(text)
	if n := len(tokens) - 1; n >= 0 && tokens[n].End == len(text) {
		switch last := tokens[n]; {
		case last.Kind == lang.CommentToken || last.Unclosed && last.Start < len(earlier):
			return "", nil
		case last.Kind == lang.StringToken && last.Unclosed:
			return text[last.Start+1:], r.addresses(text[last.Start+1:], text[last.Start:][:1], after)
		case last.Kind == lang.NameToken || last.Kind == lang.KeywordToken || last.Unclosed:
			word, tokens = text[last.Start:], tokens[:n]
		}
	}
	previous := ""
	if n := len(tokens) - 1; n >= 0 {
		previous = strings.ToUpper(text[tokens[n].Start:tokens[n].End])
	}
	return word, r.words(word, previous, text+after)
}

func (r *REPL) words(word, previous, statement string) []string {
	switch previous {
	case "FROM", "JOIN", "INTO", "DESCRIBE", "UPDATE":
		if names := r.names("STREAM", "TABLE", "VIEW"); word == "" || slices.ContainsFunc(names, startsLike(word)) {
			return names
		}
	case "WHY", "QUERY":
		return r.queryNames("")
	case "SHOW":
		return inCaseOf(word, []string{"STREAMS", "TABLES", "VIEWS", "QUERIES", "FUNCTIONS", "TOPICS"})
	case "", ";":
		return inCaseOf(word, strings.Fields("ADVANCE AT CREATE DELETE DESCRIBE DROP EXPLAIN INCLUDE INSERT ISTREAM DSTREAM RSTREAM SELECT SHOW UPDATE WHY WITH"))
	}
	candidates := r.columns(statement)
	if word == "" || previous == "." {
		return candidates
	}
	// A short start that fits a column is far more often that than one of the many keywords.
	if slices.ContainsFunc(candidates, startsLike(word)) && len(word) > 1 && !slices.Contains(lang.Keywords(), strings.ToUpper(word)) {
		return candidates
	}
	builtIn := lang.Keywords()
	for _, f := range function.All() {
		builtIn = append(builtIn, f.Name)
	}
	slices.Sort(builtIn)
	return slices.Concat(candidates, r.names("STREAM", "TABLE", "VIEW", "FUNCTION"), inCaseOf(word, builtIn))
}

func startsLike(word string) func(string) bool {
	return func(name string) bool { return strings.HasPrefix(strings.ToLower(name), strings.ToLower(word)) }
}

// inCaseOf writes keywords in lower case for someone who does.
func inCaseOf(word string, keywords []string) []string {
	if word == strings.ToUpper(word) {
		return keywords
	}
	lower := make([]string, len(keywords))
	for i, keyword := range keywords {
		lower[i] = strings.ToLower(keyword)
	}
	return lower
}

func (r *REPL) names(kinds ...string) (names []string) {
	for _, name := range r.session.Names() {
		if slices.Contains(kinds, name.Kind) {
			names = append(names, lang.QuoteName(name.Name))
		}
	}
	return names
}

func (r *REPL) queryNames(string) (names []string) {
	for _, t := range r.tasks {
		names = append(names, t.query.Name)
	}
	return names
}

// columns lists those of the sources that a statement names or, before its FROM is written, of all that are known.
func (r *REPL) columns(statement string) (names []string) {
	var named, all []lang.Column
	words, previous := map[string]bool{}, ""
	for _, t := range lang.Tokens(statement) {
		text := strings.ToLower(statement[t.Start:t.End])
		if t.Kind == lang.StringToken && !t.Unclosed && (previous == "from" || previous == "join") {
			named = append(named, r.columnsAt(statement[t.Start:t.End])...)
		}
		words[strings.Trim(text, "`")], previous = true, text
	}
	for _, name := range r.session.Names() {
		if words[strings.ToLower(name.Name)] && name.Kind != "QUERY" {
			named = append(named, name.Columns...)
		} else if name.Name != "errors" && name.Kind != "QUERY" {
			all = append(all, name.Columns...)
		}
	}
	if len(named) == 0 {
		for _, address := range slices.Sorted(maps.Keys(r.known)) {
			all = append(all, r.known[address]...)
		}
		named = all
	}
	for _, c := range named {
		names = append(names, lang.QuoteName(c.Name))
	}
	return names
}

// columnsAt infers the columns of a quoted address, once.
func (r *REPL) columnsAt(quoted string) []lang.Column {
	if _, known := r.known[quoted]; !known {
		r.known[quoted] = nil
		if compiled := r.lookUp("SELECT * FROM " + quoted); compiled != nil {
			r.known[quoted] = compiled.Queries[0].Node.Columns
		}
	}
	return r.known[quoted]
}

// lookUp compiles a statement apart from the session. It returns nil if that fails or takes long.
func (r *REPL) lookUp(statement string) *weir.Compiled {
	ctx, stop := context.WithTimeout(r.ctx, lookupWait)
	defer stop()
	compiled, _ := weir.NewSession(weir.Options{Parameters: r.options.Parameters, Stdin: r.options.Stdin}).Compile(ctx, weir.Script{Text: statement})
	return compiled
}

// addresses lists what may follow an opening quote. A whole address gets its closing quote.
func (r *REPL) addresses(typed, quote, after string) []string {
	candidates := append(r.files(typed), "demo://payments", "demo://ticks", "kafka://")
	if rest, ok := strings.CutPrefix(typed, "kafka://"); ok && strings.Contains(rest, "/") {
		cluster := typed[:strings.LastIndex(typed, "/")]
		if compiled := r.lookUp("SHOW TOPICS FROM " + lang.QuoteString(cluster)); compiled != nil {
			for _, row := range compiled.Reports[0].Rows {
				candidates = append(candidates, cluster+"/"+row[0])
			}
		}
	}
	for i, candidate := range candidates {
		if candidates[i] = strings.ReplaceAll(candidate, quote, quote+quote); !strings.HasSuffix(candidate, "/") && !strings.HasPrefix(after, quote) {
			candidates[i] += quote
		}
	}
	return candidates
}

func (*REPL) files(typed string) (paths []string) {
	folder, start := filepath.Split(typed)
	// A folder that cannot be read has nothing to offer.
	entries, _ := os.ReadDir(filepath.Clean(folder))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") && !strings.HasPrefix(start, ".") {
			continue
		}
		path := folder + entry.Name()
		if entry.IsDir() {
			path += "/"
		}
		paths = append(paths, path)
	}
	return paths
}
