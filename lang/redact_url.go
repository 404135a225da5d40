package lang

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// shortestToken is longer than most words and version numbers.
const shortestToken = 16

// webAddress has the host in its first group, and all that follows in its second.
var webAddress = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)https?://(?:[^\s/'"]*@)?([^\s/?'"]*)([^\s'"]*)`)
})

// addressTokens finds the secrets of webhooks, which often have no other than a part of their path or query that
// looks random. On a host named hooks.*, all of the path is secret but its first part.
func addressTokens(text string) (tokens []byteRange) {
	for _, match := range webAddress().FindAllStringSubmatchIndex(text, -1) {
		hook, start := strings.HasPrefix(text[match[2]:match[3]], "hooks."), match[4]
		for number := 0; start < match[5]; number++ {
			end := match[5]
			if length := strings.IndexAny(text[start:end], "/?&="); length >= 0 {
				end = start + length
			}
			if part := text[start:end]; !strings.Contains(part, "${") && (looksRandom(part) || hook && number > 1 && part != "") {
				tokens = append(tokens, byteRange{start, end})
			}
			hook, start = hook && strings.HasPrefix(text[end:], "/"), end+1
		}
	}
	return tokens
}

// looksRandom tells a token from words: it has a digit among letters, or many capitals among small letters.
func looksRandom(part string) bool {
	var digits, capitals, small int
	for _, r := range part {
		switch {
		case unicode.IsDigit(r):
			digits++
		case unicode.IsUpper(r):
			capitals++
		case unicode.IsLower(r):
			small++
		}
	}
	return len(part) >= shortestToken && (digits > 0 && capitals+small > 0 || small > 0 && 4*capitals > len(part))
}
