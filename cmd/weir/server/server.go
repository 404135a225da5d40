// Package server is weir serve: an engine behind HTTP. openapi.yaml describes its routes.
package server

import (
	"context"
	"crypto/tls"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/console"
	"github.com/weir-cql/weir/cmd/weir/server/wire"
)

// Config sets a server up.
type Config struct {
	Token Token
	// Public says that it listens beyond loopback. Names are what clients may call it, beside localhost and its addresses.
	Public bool
	Names  []string
	// Certificate, if set, makes it speak TLS.
	Certificate *tls.Certificate
	Limits      Limits
	Log         *slog.Logger
	// Version and Durable are for its status.
	Version string
	Durable bool
}

// Server answers for an engine.
type Server struct {
	config   Config
	engine   *weir.Engine
	started  time.Time
	sessions sessions
	metrics  *metrics

	stopping             atomic.Bool
	bodyBytes, followers atomic.Int64
}

// New makes a server, which will close the engine.
func New(engine *weir.Engine, config Config) *Server {
	s := &Server{config: config, engine: engine, started: time.Now()}
	s.metrics = newMetrics(s)
	return s
}

//go:embed openapi.yaml
var openAPI string

func (s *Server) routes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"GET /":                           console.Handler().ServeHTTP,
		"GET /healthz":                    fixed("text/plain", "ok\n"),
		"GET /readyz":                     fixed("text/plain", "ready\n"),
		"GET /openapi.yaml":               fixed("application/yaml", openAPI),
		"GET /metrics":                    s.metrics.handler.ServeHTTP,
		"POST /v1/session":                s.signIn,
		"DELETE /v1/session":              s.signOut,
		"POST /v1/statements":             s.submit,
		"POST /v1/check":                  s.check,
		"GET /v1/status":                  func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, s.status()) },
		"GET /v1/queries/{name}/follow":   s.follow,
		"POST /v1/requests":               s.do,
		"GET /v1/catalog":                 s.catalog,
		"GET /v1/script":                  s.script,
		"GET /v1/queries/{name}":          s.query,
		"GET /v1/queries/{name}/why":      s.why,
		"POST /v1/streams/{name}/events":  s.publishEvents,
		"POST /v1/topics/{name}/messages": s.publishTo("topic://"),
		"POST /v1/queues/{name}/messages": s.publishTo("queue://"),
	}
}

func (s *Server) handler() http.Handler {
	routes := http.NewServeMux()
	for pattern, handler := range s.routes() {
		routes.Handle(pattern, handler)
	}
	return s.observe(s.guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case isExcess(r):
			refuse(w, http.StatusServiceUnavailable, fmt.Sprintf("the server takes at most %d connections", s.config.Limits.Connections))
		case s.stopping.Load() && r.URL.Path != "/healthz":
			fail(w, weir.ErrClosed)
		case strings.HasPrefix(r.URL.Path, "/v1/") && !serves(routes, r.Method, r):
			refuseRoute(w, r, routes)
		default:
			routes.ServeHTTP(w, r)
		}
	})))
}

// serves reports whether a route other than the console's takes a request's path with some method.
func serves(routes *http.ServeMux, method string, r *http.Request) bool {
	_, pattern := routes.Handler(&http.Request{Method: method, URL: r.URL})
	return strings.Contains(pattern, "/v1/")
}

func refuseRoute(w http.ResponseWriter, r *http.Request, routes *http.ServeMux) {
	methods := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodDelete}, func(method string) bool { return !serves(routes, method, r) })
	if len(methods) == 0 {
		refuse(w, http.StatusNotFound, "there is no such route; GET /openapi.yaml describes them")
		return
	}
	w.Header().Set("Allow", strings.Join(methods, ", "))
	refuse(w, http.StatusMethodNotAllowed, "this route takes "+strings.Join(methods, " or "))
}

// farewell is how long a stopping server waits for its queries to catch up, and then for its clients.
const farewell = 3 * time.Second

// Serve answers until ctx ends. It then closes the engine, which takes a checkpoint.
func (s *Server) Serve(ctx context.Context, on *net.TCPListener) error {
	limits := s.config.Limits
	web := &http.Server{Handler: s.handler(), ConnContext: markExcess, ErrorLog: slog.NewLogLogger(s.config.Log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: limits.Header, ReadTimeout: limits.Request, IdleTimeout: limits.Idle, MaxHeaderBytes: mostHeaderBytes, DisableGeneralOptionsHandler: true}
	var accepting net.Listener = &listener{TCPListener: on, limits: limits}
	if s.config.Certificate != nil {
		// Without HTTP/2, the limit on connections bounds requests too.
		accepting = tls.NewListener(accepting, &tls.Config{Certificates: []tls.Certificate{*s.config.Certificate}, MinVersion: tls.VersionTLS12})
	}
	served := make(chan error, 1)
	go func() { served <- web.Serve(accepting) }()
	select {
	case err := <-served:
		return errors.Join(err, web.Close(), s.engine.Close())
	case <-ctx.Done():
	}
	s.stopping.Store(true)
	s.config.Log.Info("stopping")
	briefly := func(do func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
		defer cancel()
		return do(ctx)
	}
	if err := briefly(s.engine.Flush); err != nil && !s.config.Durable {
		s.config.Log.Warn("some events have not been processed, and without --state they are lost")
	}
	// The engine waits for the requests that use it, so clients that do not read are dropped meanwhile.
	closed := make(chan error, 1)
	go func() { closed <- s.engine.Close() }()
	if briefly(web.Shutdown) != nil {
		// The listener, whose error this would be, is closed already.
		_ = web.Close()
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return errors.Join(err, <-closed)
	}
	return <-closed
}

func fixed(contentType, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		// A client that has gone needs no answer.
		_, _ = io.WriteString(w, text)
	}
}

func reply(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(status)
	// A client that has gone needs no answer.
	_ = json.NewEncoder(w).Encode(value)
}

func refuse(w http.ResponseWriter, status int, reason string) {
	reply(w, status, wire.Problem{Text: reason})
}

func problemOf(err error) *wire.Problem {
	if errors.Is(err, weir.ErrClosed) {
		err = errors.New("the server is stopping")
	}
	return wire.ProblemOf(err)
}

// fail refuses a request with an error of the engine's.
func fail(w http.ResponseWriter, err error) {
	problem, status := problemOf(err), http.StatusUnprocessableEntity
	switch {
	case errors.Is(err, weir.ErrClosed):
		status = http.StatusServiceUnavailable
	case errors.Is(err, weir.ErrLimit):
		status = http.StatusTooManyRequests
	case errors.Is(err, weir.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, weir.ErrDenied):
		status = http.StatusForbidden
	case errors.Is(err, weir.ErrBadInput) || problem.Status == weir.StatusRefused:
		status = http.StatusBadRequest
	}
	reply(w, status, problem)
}
