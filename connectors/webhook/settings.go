// Package webhook posts rows to http:// and https:// addresses.
//
// Rows go through an outbox, which is a log of the store. Under --state that is on disk, and a row
// whose retries run out stays there as a fault. Otherwise it is in memory, and such a row is an error.
package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/connectors/remote"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/scalar"
)

const (
	hidden            = "***"
	idempotencyHeader = "Idempotency-Key"
)

// ownHeaders are those that weir or HTTP sets.
var ownHeaders = []string{idempotencyHeader, "Content-Length", "Transfer-Encoding", "Connection", "Host"}

// settings is a checked endpoint.
type settings struct {
	endpoint contract.Endpoint
	url      *url.URL
	// shown is the address without its secrets, which are among secrets.
	shown                string
	secrets              []string
	header               http.Header
	tls                  remote.TLS
	timeout, retryWait   time.Duration
	retries, concurrency int
	key                  []string
}

func readSettings(endpoint contract.Endpoint) (*settings, error) {
	s := &settings{endpoint: endpoint, header: http.Header{"Content-Type": {"application/json"}, "User-Agent": {"weir"}}}
	var err error
	if s.url, err = url.Parse(endpoint.Address); err != nil || s.url.Hostname() == "" || s.url.Scheme != "http" && s.url.Scheme != "https" {
		return nil, errors.New("a webhook's address is such as https://host/path or http://host:8080/path")
	}
	s.shown, s.secrets = lang.Redact(endpoint.Address), lang.Secrets(endpoint.Address)
	options := option.New(endpoint.Options)
	s.timeout, s.retryWait = options.Duration("timeout", 10*time.Second), options.Duration("retry_wait", 2*time.Second)
	s.retries, s.concurrency = int(options.Int("retries", 3, 0, 1_000_000)), int(options.Int("concurrency", 1, 1, 1000))
	if s.timeout == 0 {
		options.Reject("timeout", "a length of time above 0", "")
	}
	if s.tls = remote.ReadTLS(options, endpoint.Folder, s.url.Scheme == "https"); s.tls.Secure && s.url.Scheme == "http" {
		options.Fail("tls_ca", "the TLS options need an address that starts with https://", "")
	}
	s.key = options.Columns("key")
	s.readHeaders(options)
	return s, options.Err()
}

// readHeaders never quotes a value in an error.
func (s *settings) readHeaders(options *option.Set) {
	var headers map[string]string
	if text, given := options.Lookup("headers"); given && json.Unmarshal([]byte(text), &headers) != nil {
		options.Fail("headers", "option headers must be a JSON object of texts", `such as headers = '{"X-Team": "billing"}'`)
	}
	notInName := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		switch value := headers[name]; {
		case name == "" || strings.ContainsFunc(name, notInName):
			options.Fail("headers", "a header's name has a character that HTTP does not allow", "")
		case strings.ContainsFunc(value, unicode.IsControl):
			options.Fail("headers", fmt.Sprintf("the header %s has a line break or another control character", scalar.Quote(name)), "")
		case slices.Contains(ownHeaders, http.CanonicalHeaderKey(name)):
			options.Fail("headers", fmt.Sprintf("weir sets the header %s itself", http.CanonicalHeaderKey(name)), "")
		default:
			s.header.Set(name, value)
			s.secrets = append(append(s.secrets, value), strings.Fields(value)...)
		}
	}
	switch token, given := options.Lookup("token"); {
	case !given:
	case token == "" || strings.ContainsFunc(token, unicode.IsControl):
		options.Fail("token", "option token is empty, or has a line break or another control character", "")
	case s.header.Get("Authorization") != "" || s.url.User != nil:
		options.Fail("token", "option token contradicts the Authorization header or the address's user", "")
	default:
		s.header.Set("Authorization", "Bearer "+token)
		s.secrets = append(s.secrets, token)
	}
}

// storable reports whether the endpoint is free of secrets.
func (s *settings) storable() bool { return len(s.secrets) == 0 && s.shown == s.endpoint.Address }

// identity tells receivers apart. It stays the same when a password changes.
func (s *settings) identity() string {
	u := *s.url
	if u.Fragment = ""; u.User != nil {
		u.User = url.User(u.User.Username())
	}
	return u.String()
}
