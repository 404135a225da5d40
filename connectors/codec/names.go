package codec

import "strings"

// twinSuffix ends the name of an inferred column whose key differs from another's only in case.
const twinSuffix = "__2"

// fold gives the form in which keys are compared.
func fold(key string) string { return strings.ToLower(strings.TrimSpace(key)) }

// nameIndex finds the column for a key.
type nameIndex struct {
	exact, folded map[string]int
	inferred      bool
}

func newNameIndex(inferred bool) nameIndex {
	return nameIndex{exact: map[string]int{}, folded: map[string]int{}, inferred: inferred}
}

func (n nameIndex) add(name string, index int) { n.exact[name], n.folded[fold(name)] = index, index }

func (n nameIndex) columnOf(key string) (index int, ok bool) {
	key = strings.TrimSpace(key)
	if index, ok = n.exact[key]; ok {
		return index, true
	}
	if index, ok = n.exact[key+twinSuffix]; ok && n.inferred {
		return index, true
	}
	index, ok = n.folded[fold(key)]
	return index, ok
}
