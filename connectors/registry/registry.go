// Package registry reads and writes messages whose schemas are in a Confluent-compatible registry.
//
// Avro and Protobuf are read by turning each message into JSON, so that columns are matched,
// converted and reported on by the same rules as in any other source.
package registry

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/runtime/scalar"
)

// The formats that need a registry.
const (
	Avro     = "avro"
	Protobuf = "protobuf"
)

const (
	requestTimeout = 5 * time.Second
	maxReply       = 16 << 20
	maxReferences  = 1000
	contentType    = "application/vnd.schemaregistry.v1+json"
)

var (
	// ErrUnavailable marks a failure that trying again may cure.
	ErrUnavailable = errors.New("is not available")
	errNotFound    = errors.New("does not have it")
)

// Config is how to reach the schemas of one topic.
type Config struct {
	// address has no user or password, so it can be shown.
	address, user, password string
	caFile                  string
	subject, keySubject     string
}

// ReadConfig reads the registry's options, given the name of the format. It returns nil if there is no registry.
func ReadConfig(options *option.Set, format, folder, topic string) *Config {
	address, given := options.Lookup("registry")
	if !given {
		if format == Avro || format == Protobuf {
			options.Fail("format", "format '"+format+"' needs a schema registry", "add registry = 'http://host:8081'")
		}
		return nil
	}
	if format == codec.CSV {
		options.Fail("registry", "a schema registry is not for CSV", "")
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" ||
		parsed.RawQuery != "" || parsed.Fragment != "" || strings.Contains(parsed.Path, "@") {
		// The value is not quoted, as it may hold a password.
		options.Fail("registry", "option registry must be an address such as 'http://host:8081'",
			"give a user and password in registry_user and registry_password")
		parsed = &url.URL{}
	}
	password, _ := parsed.User.Password()
	c := &Config{user: options.Text("registry_user", parsed.User.Username()), password: options.Text("registry_password", password),
		caFile: options.Path("registry_ca", folder), subject: options.Text("subject", topic+"-value"), keySubject: topic + "-key"}
	parsed.User = nil
	c.address = strings.TrimRight(parsed.String(), "/")
	return c
}

type client struct {
	*Config
	http *http.Client
}

func (c *Config) newClient() (*client, error) {
	// Schemas are asked for too rarely for a connection to be worth keeping, and closing.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if c.caFile != "" {
		pem, err := os.ReadFile(c.caFile)
		if err != nil {
			return nil, fmt.Errorf("option registry_ca: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("option registry_ca: %s has no certificate in PEM form", c.caFile)
		}
	}
	return &client{c, &http.Client{Transport: transport, Timeout: requestTimeout}}, nil
}

// entry is a schema as the registry has it, or the reason why not.
type entry struct {
	ID         uint32 `json:"id,omitempty"`
	Schema     string `json:"schema"`
	SchemaType string `json:"schemaType,omitempty"`
	References []struct {
		Name    string `json:"name"`
		Subject string `json:"subject"`
		Version int    `json:"version"`
	} `json:"references,omitempty"`

	ErrorCode int    `json:"error_code,omitempty"`
	Message   string `json:"message,omitempty"`
}

// ask gets an entry, or posts one. Causes are quoted and not wrapped, so that a connection's io.EOF
// cannot pass for the end of a source.
func (c *client) ask(ctx context.Context, path string, post *entry) (*entry, error) {
	method, body := http.MethodGet, new(bytes.Buffer)
	if post != nil {
		method = http.MethodPost
		if err := json.NewEncoder(body).Encode(post); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.address+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", contentType+", application/json")
	request.Header.Set("Content-Type", contentType)
	if c.user != "" || c.password != "" {
		request.SetBasicAuth(c.user, c.password)
	}
	status, reply, err := c.exchange(request)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var e entry
	understood := json.Unmarshal(reply, &e) == nil
	switch {
	case err != nil:
		err = fmt.Errorf("%w: %v", ErrUnavailable, err)
	case status == http.StatusOK && understood && (e.Schema != "" || e.ID != 0):
		return &e, nil
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		err = fmt.Errorf("refused access (status %d); check registry_user and registry_password", status)
	case status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		err = fmt.Errorf("%w: status %d", ErrUnavailable, status)
	case status == http.StatusNotFound && e.ErrorCode > 40400 && post == nil:
		err = errNotFound
	case status == http.StatusConflict:
		err = fmt.Errorf("refused the result's columns, as they do not fit the earlier schemas of subject %s: %q", c.subject, e.Message)
	case e.Message != "":
		err = fmt.Errorf("answered with status %d: %s", status, scalar.Quote(e.Message))
	default:
		err = fmt.Errorf("does not answer as a schema registry does (status %d)", status)
	}
	return nil, fmt.Errorf("the schema registry %s %w", c.address, err)
}

func (c *client) exchange(request *http.Request) (status int, reply []byte, err error) {
	response, err := c.http.Do(request)
	if err != nil {
		// The outer error only repeats the address.
		return 0, nil, errors.Unwrap(err)
	}
	reply, err = io.ReadAll(io.LimitReader(response.Body, maxReply))
	return response.StatusCode, reply, errors.Join(err, response.Body.Close())
}

func versions(subject string) string { return "/subjects/" + url.PathEscape(subject) + "/versions" }

// latest returns nil for a subject that does not exist.
func (c *client) latest(ctx context.Context, subject string) (*entry, error) {
	e, err := c.ask(ctx, versions(subject)+"/latest", nil)
	if errors.Is(err, errNotFound) {
		return nil, nil
	}
	return e, err
}

// document is the text of a schema that another refers to.
type document struct{ name, text string }

// references returns all that an entry refers to, each after those that it needs.
func (c *client) references(ctx context.Context, root *entry) (documents []document, err error) {
	seen := map[string]bool{}
	var visit func(e *entry) error
	visit = func(e *entry) error {
		for _, r := range e.References {
			if seen[r.Name] {
				continue
			}
			if seen[r.Name] = true; len(seen) > maxReferences {
				return fmt.Errorf("a schema refers to more than %d others", maxReferences)
			}
			referred, err := c.ask(ctx, fmt.Sprintf("%s/%d", versions(r.Subject), r.Version), nil)
			if err == nil {
				err = visit(referred)
			}
			if err != nil {
				return err
			}
			documents = append(documents, document{r.Name, referred.Schema})
		}
		return nil
	}
	err = visit(root)
	return documents, err
}
