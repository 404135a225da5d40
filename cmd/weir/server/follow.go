package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/server/wire"
)

// fullWrite is how many bytes of the rows that wait for a follower go out together.
const fullWrite = 64 << 10

// writes are shared, so that an idle follower holds none.
var writes = sync.Pool{New: func() any { return new([]byte) }}

// dialect is a way to write a follower's answer.
type dialect struct {
	contentType string
	keepAlive   []byte
	start       func(weir.QueryInfo) []byte
	appendChunk func(dst []byte, chunk *weir.Chunk) []byte
	end         func(wire.Ending) []byte
}

func event(name string, data any) []byte {
	return slices.Concat([]byte("event: "+name+"\ndata: "), line(data), []byte("\n"))
}

// serverSentEvents gives an event for each row, or for each chunk. JSON has no raw line break, so a row cannot forge one.
func serverSentEvents(batched, timed bool) dialect {
	linesOf := (*weir.Chunk).JSON
	if timed {
		linesOf = (*weir.Chunk).TimedJSON
	}
	return dialect{contentType: "text/event-stream", keepAlive: []byte(": alive\n\n"),
		start: func(q weir.QueryInfo) []byte { return event("start", wire.ShapeOf(q.Shape)) },
		end:   func(ending wire.Ending) []byte { return event("end", ending) },
		appendChunk: func(dst []byte, chunk *weir.Chunk) []byte {
			if chunk.Rows.Len() == 0 {
				return dst
			} else if batched {
				dst = append(dst, "event: rows\n"...)
			}
			for row := range bytes.Lines(linesOf(chunk)) {
				if dst = append(append(dst, "data: "...), row...); !batched {
					dst = append(dst, '\n')
				}
			}
			if batched {
				dst = append(dst, '\n')
			}
			return dst
		}}
}

func (s *Server) follow(w http.ResponseWriter, r *http.Request) {
	options := r.URL.Query()
	how, speaks := weir.Following{Ticket: options.Get("ticket")}, serverSentEvents(options.Get("batch") == "true", options.Get("timed") == "true")
	if options.Get("format") == wire.Batches {
		speaks = batchFrames()
	}
	if options.Has("recent") {
		var err error
		if how.Recent, err = strconv.Atoi(options.Get("recent")); err != nil || how.Recent < 0 || how.Recent > weir.KeptRows {
			refuse(w, http.StatusBadRequest, fmt.Sprintf("recent takes a number from 0 to %d", weir.KeptRows))
			return
		}
	}
	defer s.followers.Add(-1)
	if most := s.config.Limits.Followers; s.followers.Add(1) > most {
		refuse(w, http.StatusTooManyRequests, fmt.Sprintf("the server takes at most %d followers", most))
		return
	}
	follower, err := s.engine.Follow(r.PathValue("name"), how)
	if err != nil {
		fail(w, err)
		return
	}
	defer follower.Close()
	w.Header().Set("Content-Type", speaks.contentType)
	w.Header().Set("X-Accel-Buffering", "no")
	if r.Method == http.MethodHead {
		return
	}
	if ending, told := s.relay(r.Context(), w, follower, speaks); ending.Reason == wire.CutOff || !told && r.Context().Err() == nil {
		s.metrics.cutOff.Inc()
		s.config.Log.Warn("a follower was too slow, and has been cut off", "query", follower.Info.Name, "client", r.RemoteAddr)
	}
}

// relay passes a follower's rows on until its end, or that of the connection.
func (s *Server) relay(ctx context.Context, w http.ResponseWriter, follower *weir.Follower, speaks dialect) (ending wire.Ending, told bool) {
	for text := speaks.start(follower.Info); ctx.Err() == nil && push(w, text) == nil; text = speaks.keepAlive {
		// One deadline serves all the waits until the next keep-alive.
		spell, stop := context.WithTimeout(ctx, s.config.Limits.KeepAlive)
		over := relayRows(spell, w, follower, speaks)
		if stop(); over != nil {
			ending = endingOf(over)
			return ending, push(w, speaks.end(ending)) == nil
		}
	}
	return ending, false
}

// relayRows returns why the follower has ended, or nil if ctx or the connection has.
func relayRows(ctx context.Context, w http.ResponseWriter, follower *weir.Follower, speaks dialect) error {
	for {
		chunk, err := follower.Next(ctx)
		if chunk == nil && ctx.Err() != nil {
			// Poll tells the follower's own end from ctx's.
			if chunk, err = follower.Poll(); chunk == nil {
				return err
			}
		}
		text := writes.Get().(*[]byte)
		for *text = (*text)[:0]; chunk != nil; chunk, err = follower.Poll() {
			if *text = speaks.appendChunk(*text, chunk); len(*text) >= fullWrite {
				break
			}
		}
		failed := push(w, *text) != nil
		if writes.Put(text); failed || err != nil {
			return err
		}
	}
}

func endingOf(err error) wire.Ending {
	switch {
	case errors.Is(err, io.EOF):
		return wire.Ending{Reason: wire.Ended}
	case errors.Is(err, weir.ErrDropped):
		return wire.Ending{Reason: wire.Ended, Error: err.Error()}
	case errors.Is(err, weir.ErrCutOff):
		return wire.Ending{Reason: wire.CutOff, Error: err.Error()}
	case errors.Is(err, weir.ErrClosed):
		return wire.Ending{Reason: wire.Shutdown, Error: problemOf(err).Text}
	}
	return wire.Ending{Reason: wire.Failed, Error: problemOf(err).Text}
}
