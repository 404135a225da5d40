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
		return inCaseOf(word, []string{"STREAMS", "TABLES", "VIEWS", "QUERIES", "FUNCTIONS", "TOPICS", "SUBSCRIPTIONS", "PENDING", "FAULTS", "CLUSTER"})
	case "PENDING", "SUBSCRIPTION":
		return r.firstCells("SHOW SUBSCRIPTIONS")
	case "FAULT":
		return r.firstCells("SHOW FAULTS")
	case "PAUSE", "RESUME":
		return inCaseOf(word, []string{"QUERY"})
	case "RETRY", "ABORT":
		return inCaseOf(word, []string{"FAULT", "ALL FAULTS"})
	case "DROP":
		return inCaseOf(word, []string{"STREAM", "TABLE", "VIEW", "QUERY", "FUNCTION", "SUBSCRIPTION"})
	case "", ";":
		return inCaseOf(word, strings.Fields("ABORT ADVANCE AT CREATE DELETE DESCRIBE DROP EXPLAIN INCLUDE INSERT ISTREAM DSTREAM RSTREAM PAUSE RESUME RETRY SELECT SHOW UPDATE WHY WITH"))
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
	for _, name := range r.catalog() {
		if slices.Contains(kinds, name.Kind) {
			names = append(names, lang.QuoteName(name.Name))
		}
	}
	return names
}

func (r *REPL) queryNames(string) (names []string) {
	for _, entry := range r.catalog() {
		if entry.Kind == "QUERY" {
			names = append(names, entry.Name)
		}
	}
	for _, t := range r.tasks {
		if t.forgotten {
			names = append(names, t.query.Name)
		}
	}
	return names
}

// catalog is empty if it cannot be had soon.
func (r *REPL) catalog() []weir.Entry {
	ctx, stop := context.WithTimeout(r.ctx, lookupWait)
	defer stop()
	entries, _ := r.backend.Catalog(ctx)
	return entries
}

// firstCells lists what a SHOW has in its first column.
func (r *REPL) firstCells(statement string) (cells []string) {
	if answer := r.lookUp(statement, false); answer != nil {
		for _, row := range answer.Reports[0].Rows {
			cells = append(cells, row[0])
		}
	}
	return slices.DeleteFunc(cells, func(cell string) bool { return cell == "" })
}

// columns lists those of the sources that a statement names or, before its FROM is written, of all that are known.
func (r *REPL) columns(statement string) (names []string) {
	var named, all []weir.Column
	words, previous := map[string]bool{}, ""
	for _, t := range lang.Tokens(statement) {
		text := strings.ToLower(statement[t.Start:t.End])
		if t.Kind == lang.StringToken && !t.Unclosed && (previous == "from" || previous == "join") {
			named = append(named, r.columnsAt(statement[t.Start:t.End])...)
		}
		words[strings.Trim(text, "`")], previous = true, text
	}
	for _, name := range r.catalog() {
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
func (r *REPL) columnsAt(quoted string) []weir.Column {
	if _, known := r.known[quoted]; !known {
		r.known[quoted] = nil
		if answer := r.lookUp("SELECT * FROM "+quoted, true); answer != nil {
			r.known[quoted] = answer.Queries[0].Columns
		}
	}
	return r.known[quoted]
}

// lookUp runs or only checks a statement. It returns nil if that fails or takes long.
func (r *REPL) lookUp(statement string, check bool) *weir.Answer {
	ctx, stop := context.WithTimeout(r.ctx, lookupWait)
	defer stop()
	request := requestOf(typed(statement))
	request.Check = check
	if answer, err := r.backend.Do(ctx, request); err == nil && len(answer.Reports)+len(answer.Queries) > 0 {
		return answer
	}
	return nil
}

// addresses lists what may follow an opening quote. A whole address gets its closing quote.
func (r *REPL) addresses(typed, quote, after string) []string {
	candidates := []string{"demo://payments", "demo://ticks", "kafka://", "amqp://", "topic://", "queue://"}
	if _, local := r.backend.(Local); local {
		candidates = append(r.files(typed), candidates...)
	}
	if rest, ok := strings.CutPrefix(typed, "kafka://"); ok && strings.Contains(rest, "/") {
		cluster := clusterOf(typed)
		for _, topic := range r.firstCells("SHOW TOPICS FROM " + lang.QuoteString(cluster) + r.logins[cluster]) {
			candidates = append(candidates, cluster+"/"+topic)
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
