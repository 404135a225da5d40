package lang

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// DidYouMean returns a hint that names the candidate closest to a misspelt name, or "".
func DidYouMean(name string, candidates []string) string {
	if found := similar(name, candidates); len(found) > 0 {
		return suggest(found[0])
	}
	return ""
}

func suggest(name string) string { return "did you mean `" + name + "`?" }

// similar lists the candidates that a name may be a slip for, closest first.
func similar(name string, candidates []string) []string {
	// Longer names are not typed by hand, and comparing them takes quadratic time.
	const maxLength = 200
	length := utf8.RuneCountInString(name)
	if length > maxLength {
		return nil
	}
	allowed := min(length/2, 1+length/5, 3)
	distances := map[string]int{}
	var found []string
	for _, candidate := range candidates {
		if candidate == name || utf8.RuneCountInString(candidate) > length+allowed {
			continue
		}
		if d := slips(strings.ToLower(name), strings.ToLower(candidate)); d <= allowed {
			distances[candidate], found = d, append(found, candidate)
		}
	}
	slices.SortStableFunc(found, func(a, b string) int { return cmp.Compare(distances[a], distances[b]) })
	return found
}

// slips is the edit distance, in which two letters that changed places count once.
func slips(a, b string) int {
	distance := levenshtein.ComputeDistance(a, b)
	if distance == 2 && slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b)))) {
		return 1
	}
	return distance
}
