// Package client talks to a weir server, for weir run --connect and the REPL.
package client

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/weir-cql/weir/cmd/weir/server/wire"
)

const (
	dialWait = 10 * time.Second
	// longestSilence is several of a server's keep-alives.
	longestSilence = time.Minute
	longestProblem = 1 << 20
)

// Client is safe for concurrent use.
type Client struct {
	base    *url.URL
	token   string
	http    *http.Client
	silence time.Duration
}

// New connects to nothing yet. An address without a scheme is http. The file of certificates may be "".
func New(address, token, authorities string) (*Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	switch {
	case err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "":
		return nil, errors.New("--connect takes a server's address, such as http://localhost:7070")
	case base.User != nil || base.RawQuery != "" || base.Fragment != "":
		return nil, errors.New("--connect takes only the server's address; its token goes in WEIR_TOKEN")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: dialWait}).DialContext,
		TLSHandshakeTimeout: dialWait, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 8}
	if authorities != "" {
		text, err := os.ReadFile(authorities)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s has no PEM certificate", authorities)
		}
	}
	// A redirect could take the script's secrets elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{base, strings.TrimSpace(token), &http.Client{Transport: transport, CheckRedirect: stay}, longestSilence}, nil
}

// Close ends the idle connections.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// request returns the body of an answer that is no refusal. A submission makes it a POST.
func (c *Client) request(ctx context.Context, route string, submission *wire.Submission) (io.ReadCloser, error) {
	method, body := http.MethodGet, &bytes.Buffer{}
	if submission != nil {
		method = http.MethodPost
		encoder := json.NewEncoder(body)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(submission); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.base.String(), "/")+route, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", wire.SubmissionType)
	answer, err := c.http.Do(request)
	if err != nil {
		return nil, c.unanswered(ctx, err, submission != nil)
	} else if answer.StatusCode < http.StatusMultipleChoices {
		return answer.Body, nil
	}
	defer func() { _ = answer.Body.Close() }()
	return nil, c.refusal(answer)
}

func (c *Client) unanswered(ctx context.Context, err error, submitted bool) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	operation, _ := errors.AsType[*net.OpError](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("cannot connect to %s: nothing listens there\nhint: weir serve starts a server", c.base)
	case untrusted:
		return fmt.Errorf("cannot trust %s: %w\nhint: --ca-file names the authority that signed its certificate", c.base, err)
	case submitted && (errors.Is(err, io.EOF) || operation != nil && operation.Op == "read"):
		return fmt.Errorf("the server at %s has gone away without an answer, so it has applied either all of the script or none", c.base)
	}
	return fmt.Errorf("cannot connect to %s: %w", c.base, err)
}

func (c *Client) refusal(answer *http.Response) error {
	problem := &wire.Problem{}
	switch err := json.NewDecoder(io.LimitReader(answer.Body, longestProblem)).Decode(problem); {
	case answer.StatusCode == http.StatusUnauthorized && c.token == "":
		return fmt.Errorf("%s needs its token; set WEIR_TOKEN", c.base)
	case answer.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%s refuses the token in WEIR_TOKEN", c.base)
	case err != nil || problem.Text == "":
		return fmt.Errorf("%s answers %s, and not as a weir server does; check the address and its scheme", c.base, answer.Status)
	}
	return problem
}

func (c *Client) call(ctx context.Context, route string, submission *wire.Submission, into any) error {
	body, err := c.request(ctx, route, submission)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if err := json.NewDecoder(body).Decode(into); err != nil {
		return c.gone(ctx, err)
	}
	return nil
}

func (c *Client) gone(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	} else if _, garbled := errors.AsType[*json.SyntaxError](err); garbled {
		return fmt.Errorf("%s does not answer as a weir server does", c.base)
	}
	return fmt.Errorf("the server at %s has gone away", c.base)
}

// frames is an answer that goes on.
type frames struct {
	client *Client
	body   io.ReadCloser
	lines  *bufio.Reader
}

func (c *Client) framesOf(ctx context.Context, route string, submission *wire.Submission) (*frames, error) {
	body, err := c.request(ctx, route, submission)
	if err != nil {
		return nil, err
	}
	return &frames{c, body, bufio.NewReaderSize(body, 64<<10)}, nil
}

// Nothing is lost when an answer that is only read fails to close.
func (f *frames) close() { _ = f.body.Close() }

func (f *frames) next(ctx context.Context) (frame wire.Frame, err error) {
	defer time.AfterFunc(f.client.silence, f.close).Stop()
	line, err := f.lines.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &frame)
	}
	if err != nil {
		return frame, f.client.gone(ctx, err)
	}
	return frame, nil
}
