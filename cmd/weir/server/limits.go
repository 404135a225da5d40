package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
)

// Limits bound what clients can make a server hold or wait for.
type Limits struct {
	// Script and Events bound one body, and Bodies all that are held at once, in bytes.
	Script, Events, Bodies int64
	Connections, Followers int64
	// Header and Request are the times to send those. Write is the time to take a part of an answer.
	Header, Request, Write, Idle time.Duration
	// KeepAlive is the longest silence in an answer that goes on.
	KeepAlive time.Duration
}

// DefaultLimits are those that the manual states.
func DefaultLimits() Limits {
	return Limits{Script: 8 << 20, Events: 32 << 20, Bodies: 256 << 20, Connections: 4096, Followers: 2000,
		Header: 10 * time.Second, Request: time.Minute, Write: time.Minute, Idle: 2 * time.Minute, KeepAlive: 15 * time.Second}
}

const (
	mostHeaderBytes = 64 << 10
	// spareConnections are accepted past the limit, only to be told so.
	spareConnections = 256
	// writePiece is how much a client must take within Limits.Write.
	writePiece = 256 << 10
)

// listener counts its connections, and bounds the time of their writes.
type listener struct {
	*net.TCPListener
	limits Limits
	open   atomic.Int64
}

type connection struct {
	*net.TCPConn
	patience time.Duration
	excess   bool
	release  func()
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		open := l.open.Add(1)
		c := &connection{accepted, l.limits.Write, open > l.limits.Connections, sync.OnceFunc(func() { l.open.Add(-1) })}
		if open <= l.limits.Connections+spareConnections {
			return c, nil
		}
		// Nothing was written that a failed close could lose.
		_ = c.Close()
	}
}

func (c *connection) Write(p []byte) (written int, err error) {
	for n := 0; written < len(p) && err == nil; written += n {
		if n, err = 0, c.SetWriteDeadline(time.Now().Add(c.patience)); err == nil {
			n, err = c.TCPConn.Write(p[written:min(written+writePiece, len(p))])
		}
	}
	return written, err
}

func (c *connection) Close() error {
	c.release()
	return c.TCPConn.Close()
}

type excessKey struct{}

func markExcess(ctx context.Context, c net.Conn) context.Context {
	if secure, ok := c.(interface{ NetConn() net.Conn }); ok {
		c = secure.NetConn()
	}
	return context.WithValue(ctx, excessKey{}, c.(*connection).excess)
}

func isExcess(r *http.Request) bool { return r.Context().Value(excessKey{}) == true }

// body is a request's, in memory that is reused.
type body struct {
	bytes.Buffer
	from    io.Reader
	server  *Server
	charged int64
}

var (
	bodies     = sync.Pool{New: func() any { return new(body) }}
	errCrowded = errors.New("too many large requests are under way; try again in a moment")
)

// meteredBody charges the server for bytes as they come, so that a mere promise of them holds nothing.
type meteredBody struct{ *body }

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	if b.charged += int64(n); b.server.bodyBytes.Add(int64(n)) > b.server.config.Limits.Bodies {
		return n, errCrowded
	}
	return n, err
}

func (b *body) release() {
	b.server.bodyBytes.Add(-b.charged)
	b.Reset()
	b.from, b.server, b.charged = nil, nil, 0
	bodies.Put(b)
}

// readBody returns nil if it has refused the request.
func (s *Server) readBody(w http.ResponseWriter, r *http.Request, most int64) *body {
	if coding := r.Header.Get("Content-Encoding"); coding != "" && coding != "identity" {
		refuse(w, http.StatusUnsupportedMediaType, "the body must not be compressed")
		return nil
	}
	b := bodies.Get().(*body)
	b.from, b.server = http.MaxBytesReader(nil, r.Body, most), s
	var err error = &http.MaxBytesError{}
	if r.ContentLength <= most {
		_, err = b.ReadFrom(meteredBody{b})
	}
	if err == nil {
		return b
	}
	b.release()
	w.Header().Set("Connection", "close")
	switch _, large := errors.AsType[*http.MaxBytesError](err); {
	case large:
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body has over %s; send it in parts", humanize.IBytes(uint64(most))))
	case errors.Is(err, errCrowded):
		refuse(w, http.StatusTooManyRequests, err.Error())
	case errors.Is(err, os.ErrDeadlineExceeded):
		refuse(w, http.StatusRequestTimeout, fmt.Sprintf("the body did not come within %v", s.config.Limits.Request))
	default:
		refuse(w, http.StatusBadRequest, "cannot read the body: "+err.Error())
	}
	return nil
}
