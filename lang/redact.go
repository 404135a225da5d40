package lang

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	hidden = "***"
	// secretName matches the name of an option, a header or a query parameter whose value is a secret.
	secretName = `[\w.-]*(?:password|passwd|passphrase|pwd|secret|token|credentials?|authorization|signature|(?:api|access|private)[_.-]?key)[\w.-]*`
)

// secretPatterns each hold a secret in their first group.
var secretPatterns = sync.OnceValue(func() []*regexp.Regexp {
	return mapped([]string{
		// A colon with digits and a slash after it starts a port. Any other starts a password.
		`://[^\s/:'"]*:(\d*(?:(?:[^\s\d/'",]|'')(?:[^\r\n']|'')*)?)@`,
		`(?i)https?://([^\s/:@'"]+)@`,
		`(?i)[?&;](?:` + secretName + `|key|sig)=([^\s&'"]+)`,
		`(?i)\b` + secretName + "['\"`]?" + `\s*=\s*'((?:[^']|'')+)`,
		`(?i)\b` + secretName + "['\"`]?" + `\s*=\s*"((?:[^"]|"")+)`,
		`(?i)\bauthorization"?\s*:\s*"?([^'"\r\n]+)`,
	}, regexp.MustCompile)
})

// secretWords are the options that hold a secret even when they are misspelt.
var secretWords = []string{"password", "registry_password", "secret", "token"}

var secretOption = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)` + secretName + `|\bheaders?\b`)
})

// Redact hides the passwords and tokens in addresses, and the values of options such as password, secret
// and token, in a statement or a bare address. A value that is only a ${name} stays.
func Redact(text string) string {
	var redacted strings.Builder
	done := 0
	for _, secret := range findSecrets(text) {
		redacted.WriteString(text[done:secret.start])
		redacted.WriteString(hidden)
		done = secret.end
	}
	return redacted.String() + text[done:]
}

// Secrets returns what Redact would hide.
func Secrets(text string) (secrets []string) {
	for _, secret := range findSecrets(text) {
		if secret.end > secret.start {
			secrets = append(secrets, text[secret.start:secret.end])
		}
	}
	return secrets
}

type byteRange struct{ start, end int }

// findSecrets returns ranges that are in order and do not touch.
func findSecrets(text string) []byteRange {
	found := append(secretOptionValues(text), addressTokens(text)...)
	for _, pattern := range secretPatterns() {
		for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
			found = append(found, byteRange{match[2], match[3]})
		}
	}
	slices.SortFunc(found, func(a, b byteRange) int { return cmp.Compare(a.start, b.start) })
	var merged []byteRange
	for _, r := range found {
		switch last := len(merged) - 1; {
		case parameterLength(text[r.start:r.end]) == r.end-r.start:
		// A message may go on after an address that has been redacted already.
		case strings.TrimRight(text[r.start:r.end], ":;,.)`") == hidden && r.end-r.start > len(hidden):
		case last >= 0 && r.start <= merged[last].end:
			merged[last].end = max(merged[last].end, r.end)
		default:
			merged = append(merged, r)
		}
	}
	return merged
}

// secretOptionValues finds the secrets in each WITH (...), however wrongly they are written:
// a line that is shown in a diagnostic often has a mistake in it.
func secretOptionValues(text string) (values []byteRange) {
	const (
		outside = iota
		inName
		afterSecretName
		inSecret
		inOtherValue
	)
	state, previous := outside, ""
	for t, ok := scan(text, 0); ok; t, ok = scan(text, t.End) {
		if t.Kind == CommentToken {
			continue
		}
		source := text[t.Start:t.End]
		switch {
		case state == outside:
			if source == "(" && strings.EqualFold(previous, "WITH") {
				state = inName
			}
		case source == ")" || source == ";":
			state = outside
		case source == ",":
			state = inName
		case state == inName && source == "=":
			state = inOtherValue
		case state == inName && (secretOption().MatchString(source) || len(similar(source, secretWords)) > 0):
			state = afterSecretName
		case state == afterSecretName && (source == "=" || source == "." || previous == "."):
		case state == afterSecretName:
			state = inSecret
			if t.Kind == StringToken {
				t.Start++
			}
			values = append(values, byteRange{t.Start, t.Start})
			fallthrough
		case state == inSecret:
			values[len(values)-1].end = t.End
			if t.Kind == StringToken && !t.Unclosed {
				values[len(values)-1].end--
			}
		}
		previous = source
	}
	return values
}
