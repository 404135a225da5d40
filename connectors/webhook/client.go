package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/weir-cql/weir/connectors/remote"
)

const (
	// mostRead is how much of a response is read, so that its connection can be used again.
	mostRead = 64 << 10
	// mostShown is how many characters of it an error has.
	mostShown     = 120
	mostRedirects = 5
	// Shorter values are not looked for in a response, since they would match any text.
	shortestSecret = 4
)

// Dial makes every connection of a webhook, and so can refuse hosts. With one, no proxy is used.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// client posts rows to one address.
type client struct {
	*settings
	http http.Client
	// slots keeps retries by hand within the concurrency too.
	slots chan struct{}
}

func newClient(s *settings, dial Dial) (*client, error) {
	config, err := s.tls.Config()
	transport := &http.Transport{DialContext: dial, TLSClientConfig: config, ForceAttemptHTTP2: true, DisableCompression: true,
		MaxIdleConnsPerHost: s.concurrency, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 1 << 20}
	if dial == nil {
		transport.Proxy = http.ProxyFromEnvironment
	}
	return &client{s, http.Client{Transport: transport, CheckRedirect: checkRedirect}, make(chan struct{}, s.concurrency)}, err
}

// checkRedirect follows only a redirect that keeps the body and the host. Any other is the response.
func checkRedirect(next *http.Request, before []*http.Request) error {
	if first := before[0].URL; next.Method != http.MethodPost || next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(before) > mostRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// post makes one attempt. Its error has no secret, and is harmless on a terminal.
func (c *client) post(ctx context.Context, idempotencyKey string, body []byte) error {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.Address, bytes.NewReader(body))
	var response *http.Response
	if err == nil {
		request.Header = c.header.Clone()
		request.Header[idempotencyHeader] = []string{idempotencyKey}
		response, err = c.http.Do(request)
	}
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		err = withAddress.Err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the server did not answer within %v", c.timeout)
	} else if err != nil {
		return errors.New("the server " + c.harmless(remote.Symptom(err)))
	}
	// The status decides, whatever becomes of the text.
	text, _ := io.ReadAll(io.LimitReader(response.Body, mostRead))
	_ = response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	answer := strings.TrimSpace(fmt.Sprintf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode)))
	if response.StatusCode/100 == 3 {
		return errors.New(answer + "; only a 307 or 308 to the same host is followed")
	} else if shown := c.harmless(string(text)); shown != "" {
		return errors.New(answer + ": " + shown)
	}
	return errors.New(answer)
}

// harmless makes one short line of a server's text, which may repeat the request.
func (c *client) harmless(text string) string {
	for _, secret := range c.secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, hidden)
		}
	}
	if c.url.User != nil {
		password, _ := c.url.User.Password()
		basic := http.Request{Header: http.Header{}}
		basic.SetBasicAuth(c.url.User.Username(), password)
		text = strings.ReplaceAll(text, strings.TrimPrefix(basic.Header.Get("Authorization"), "Basic "), hidden)
	}
	line := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	if len(line) > mostShown {
		return string(line[:mostShown]) + "..."
	}
	return string(line)
}
