package server

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir-cql/weir"
	. "github.com/weir-cql/weir/connectors/testkit"
)

const secret = "a token for tests"

// site is a server on a port of its own.
type site struct {
	testing.TB
	address string
	client  *http.Client
	// stop waits until it has ended.
	stop func()
	log  Transcript
}

type setup struct {
	Config
	engine weir.Config
}

func start(t testing.TB, changes ...func(*setup)) *site {
	s := &site{TB: t, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}}
	config := setup{Config: Config{Token: TokenOf(secret), Limits: DefaultLimits(), Log: slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug}))}}
	for _, change := range changes {
		change(&config)
	}
	engine, err := weir.Open(t.Context(), config.engine)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- New(engine, config.Config).Serve(ctx, listener) }()
	s.address, s.stop = listener.Addr().String(), sync.OnceFunc(func() {
		s.client.CloseIdleConnections()
		cancel()
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(s.stop)
	return s
}

// opened is a response whose body is yet to be read.
type opened struct {
	*http.Response
	close func()
}

// open sends a request such as "GET /readyz" with the token. Headers are names and values in turn, and an empty value removes one.
func (s *site) open(route, body string, headers ...string) opened {
	s.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(s.Context(), method, "http://"+s.address+path, strings.NewReader(body))
	if err != nil {
		s.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+secret)
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			request.Header.Del(headers[i])
		}
	}
	request.Host = request.Header.Get("Host")
	response, err := s.client.Do(request)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = response.Body.Close() })
	return opened{response, func() { _ = response.Body.Close() }}
}

func (s *site) read(response opened) string {
	s.Helper()
	defer response.close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		s.Fatal(err)
	}
	return string(text)
}

// expect returns the body of an answer, which must have a status.
func (s *site) expect(status int, route, body string, headers ...string) string {
	s.Helper()
	response := s.open(route, body, headers...)
	text := s.read(response)
	if response.StatusCode != status {
		s.Fatalf("%s %.80q %q gives %d, and not %d: %s", route, body, headers, response.StatusCode, status, text)
	}
	return text
}

func (s *site) submit(script string) string {
	s.Helper()
	return s.expect(http.StatusOK, "POST /v1/statements", script)
}

func (s *site) has(text string, parts ...string) {
	s.Helper()
	WantText(s, text, parts...)
}

func (s *site) same(got, want string) {
	s.Helper()
	if got != want {
		s.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

// await asks until the answer has some text.
func (s *site) await(route, part string) {
	s.Helper()
	Until(s, func() string {
		if text := s.read(s.open(route, "")); !strings.Contains(text, part) {
			return fmt.Sprintf("%q is not in\n%s", part, text)
		}
		return ""
	})
}

// feed is an answer that goes on.
type feed struct {
	*site
	close func()
	lines *bufio.Reader
}

func (s *site) listen(route, body string) *feed {
	s.Helper()
	response := s.open(route, body)
	if response.StatusCode != http.StatusOK {
		s.Fatalf("%s gives %d: %s", route, response.StatusCode, s.read(response))
	}
	return &feed{s, response.close, bufio.NewReader(response.Body)}
}

// gives expects these lines next, apart from empty ones.
func (f *feed) gives(lines ...string) {
	f.Helper()
	defer time.AfterFunc(Patience, f.close).Stop()
	for len(lines) > 0 {
		line, err := f.lines.ReadString('\n')
		if err != nil {
			f.Fatalf("%v before %s", err, lines[0])
		} else if line != "\n" {
			f.same(strings.TrimSuffix(line, "\n"), lines[0])
			lines = lines[1:]
		}
	}
}

// dial returns a connection on which some text has been sent.
func (s *site) dial(text string) net.Conn {
	s.Helper()
	conn, err := net.Dial("tcp", s.address)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = conn.Close() })
	if err = conn.SetDeadline(time.Now().Add(Patience)); err == nil {
		_, err = io.WriteString(conn, text)
	}
	if err != nil {
		s.Fatal(err)
	}
	return conn
}

func head(route, more string) string {
	return route + " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + secret + "\r\n" + more + "\r\n"
}

// rest reads until the server closes a connection.
func (s *site) rest(conn net.Conn) string {
	s.Helper()
	text, err := io.ReadAll(conn)
	if err != nil {
		s.Fatal(err)
	}
	return string(text)
}
