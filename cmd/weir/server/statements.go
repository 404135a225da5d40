package server

import (
	"cmp"
	"encoding/json"
	"mime"
	"net/http"
	"strings"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/server/wire"
)

func mediaType(r *http.Request) string {
	// A malformed type is like any other that has no meaning here.
	name, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return name
}

// readRequest reports false if it has refused the request.
func (s *Server) readRequest(w http.ResponseWriter, r *http.Request) (request weir.Request, ok bool) {
	body := s.readBody(w, r, s.config.Limits.Script)
	if body == nil {
		return request, false
	}
	defer body.release()
	if mediaType(r) != wire.SubmissionType {
		return weir.Request{Restricted: true, Scripts: []weir.Script{{Name: "input", Text: body.String()}}}, true
	}
	var submission wire.Submission
	if err := json.Unmarshal(body.Bytes(), &submission); err != nil {
		refuse(w, http.StatusBadRequest, "the body is no submission: "+err.Error())
		return request, false
	}
	request = submission.Request()
	request.Restricted = true
	return request, true
}

func (s *Server) check(w http.ResponseWriter, r *http.Request) {
	request, ok := s.readRequest(w, r)
	if !ok {
		return
	}
	request.Check = true
	if _, err := s.engine.Do(r.Context(), request); err != nil {
		fail(w, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (s *Server) submit(w http.ResponseWriter, r *http.Request) {
	options := r.URL.Query()
	format, mode := cmp.Or(options.Get("format"), "jsonl"), cmp.Or(options.Get("mode"), wire.Apply)
	if contentTypes[format] == "" {
		refuse(w, http.StatusBadRequest, "format takes jsonl, csv, table, trace, frames or batches")
		return
	} else if mode != wire.Apply && mode != wire.Run {
		refuse(w, http.StatusBadRequest, "mode takes apply or run")
		return
	}
	request, ok := s.readRequest(w, r)
	if !ok {
		return
	}
	a := &answer{w: w, format: format, timed: options.Get("timed") == "true", pause: s.config.Limits.KeepAlive}
	defer a.close()
	request.Keep = mode == wire.Apply
	out := a.output(request.Trace)
	out.Applied = func(queries []weir.QueryInfo) {
		var named []string
		for _, q := range queries {
			if !q.Bare {
				named = append(named, q.Name)
			}
		}
		if named != nil {
			s.config.Log.Info("queries started", "queries", strings.Join(named, ","), "client", r.RemoteAddr)
		}
		a.begin(named)
	}
	a.end(s.engine.Run(r.Context(), request, out))
}

func (s *Server) why(w http.ResponseWriter, r *http.Request) {
	if q, err := s.engine.Query(r.PathValue("name")); err != nil {
		fail(w, err)
	} else {
		reply(w, http.StatusOK, wire.Diagnosis(q.Why))
	}
}
