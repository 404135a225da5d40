package server

import (
	"net/http"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/server/wire"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

// These routes are the engine's own calls, which the REPL makes.

func (s *Server) do(w http.ResponseWriter, r *http.Request) {
	request, ok := s.readRequest(w, r)
	if !ok {
		return
	}
	if request.Check = r.URL.Query().Get("check") == "true"; r.URL.Query().Get("attach") == "true" {
		request.Attach = &weir.Following{}
	}
	if answer, err := s.engine.Do(r.Context(), request); answer == nil {
		fail(w, err)
	} else {
		reply(w, http.StatusOK, wire.Answer{Answer: *answer, Problem: problemOf(err)})
	}
}

func (s *Server) query(w http.ResponseWriter, r *http.Request) {
	if q, err := s.engine.Query(r.PathValue("name")); err != nil {
		fail(w, err)
	} else {
		reply(w, http.StatusOK, q)
	}
}

func (s *Server) catalog(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, listed(s.engine.Catalog()))
}

func (s *Server) script(w http.ResponseWriter, r *http.Request) {
	if script, err := s.engine.Script(r.Context(), r.URL.Query().Get("folder")); err != nil {
		fail(w, err)
	} else {
		reply(w, http.StatusOK, wire.Script{Name: "catalog", Text: lang.Redact(script)})
	}
}

// batchFrames gives a follower its rows as they are held.
func batchFrames() dialect {
	return dialect{contentType: jsonLines, keepAlive: line(wire.Frame{}),
		start: func(q weir.QueryInfo) []byte { return line(wire.Frame{Open: []contract.Shape{q.Shape}}) },
		end:   func(ending wire.Ending) []byte { return line(wire.Frame{Ending: &ending}) },
		appendChunk: func(dst []byte, chunk *weir.Chunk) []byte {
			return append(dst, line(wire.Frame{Parts: wire.PartsOf(contract.Part{Batch: chunk.Rows}), Snapshot: chunk.Snapshot, BadRow: (*wire.BadRow)(chunk.BadRow)})...)
		}}
}
