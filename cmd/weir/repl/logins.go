package repl

import (
	"slices"
	"strings"

	"github.com/weir-cql/weir/lang"
)

// loginOptions are those that a connection to Kafka may need.
var loginOptions = []string{"tls", "tls_ca", "tls_cert", "tls_key", "sasl", "user", "password"}

// logins has, for the address of a Kafka cluster, the WITH that statements have reached it by. Completion lists its topics with that.
type logins map[string]string

// learn notes the options that follow each Kafka address in a script.
func (l logins) learn(script string) {
	var words []string
	for _, t := range lang.Tokens(script) {
		if t.Kind != lang.CommentToken {
			words = append(words, script[t.Start:t.End])
		}
	}
	cluster := ""
	for i, word := range words {
		switch upper := strings.ToUpper(word); {
		case strings.HasPrefix(word[1:], "kafka://"):
			cluster = clusterOf(strings.Trim(word, word[:1]))
		case slices.Contains([]string{";", "FROM", "JOIN", "SELECT"}, upper):
			cluster = ""
		case upper == "WITH" && cluster != "":
			if login := loginIn(words[i+1:]); login != nil {
				l[cluster] = " WITH (" + strings.Join(login, ", ") + ")"
			}
			cluster = ""
		}
	}
}

// loginIn takes words that start with a list such as (a = 1, b = 2).
func loginIn(words []string) (login []string) {
	for ; len(words) >= 4 && (words[0] == "(" || words[0] == ",") && words[2] == "="; words = words[4:] {
		if slices.Contains(loginOptions, strings.ToLower(words[1])) {
			login = append(login, strings.Join(words[1:4], " "))
		}
	}
	return login
}

// clusterOf is a Kafka address without its topic.
func clusterOf(address string) string {
	hosts, _, _ := strings.Cut(strings.TrimPrefix(address, "kafka://"), "/")
	return "kafka://" + hosts
}
