package server

import (
	"net/http"
	"strings"

	"github.com/weir-cql/weir/cmd/weir/server/wire"
	"github.com/weir-cql/weir/connectors/codec"
)

func eventFormat(r *http.Request) string {
	if mediaType(r) == "text/csv" {
		return codec.CSV
	}
	return codec.JSON
}

func (s *Server) publishEvents(w http.ResponseWriter, r *http.Request) {
	body := s.readBody(w, r, s.config.Limits.Events)
	if body == nil {
		return
	}
	defer body.release()
	rows, err := s.engine.SendText(r.Context(), r.PathValue("name"), eventFormat(r), body.Bytes())
	s.acknowledge(w, wire.Receipt{Accepted: rows}, err)
}

func (s *Server) acknowledge(w http.ResponseWriter, receipt wire.Receipt, err error) {
	if err != nil {
		fail(w, err)
		return
	}
	s.metrics.published.Add(float64(receipt.Accepted))
	reply(w, http.StatusOK, receipt)
}

func (s *Server) publishTo(scheme string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body := s.readBody(w, r, s.config.Limits.Events)
		if body == nil {
			return
		}
		defer body.release()
		properties := strings.FieldsFunc(r.URL.Query().Get("properties"), func(r rune) bool { return r == ',' || r == ' ' })
		messages, err := messagesOf(body.Bytes(), eventFormat(r), properties)
		if err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
		receipt := wire.Receipt{Accepted: len(messages)}
		kept, err := s.engine.Publish(r.Context(), scheme+r.PathValue("name"), messages...)
		if !kept {
			receipt.Notice = "the topic has no subscriber, so nobody gets these messages"
		}
		s.acknowledge(w, receipt, err)
	}
}
