package server

import (
	"cmp"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir-cql/weir"
)

// metrics are made with the server, so that other commands pay nothing for them.
type metrics struct {
	server            *Server
	handler           http.Handler
	requests          *prometheus.CounterVec
	published, cutOff prometheus.Counter
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	m := &metrics{server: s, handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}),
		requests:  with.NewCounterVec(prometheus.CounterOpts{Name: "weir_http_requests_total", Help: "Requests that have been answered."}, []string{"route", "code"}),
		published: with.NewCounter(prometheus.CounterOpts{Name: "weir_published_events_total", Help: "Events and messages taken over HTTP."}),
		cutOff:    with.NewCounter(prometheus.CounterOpts{Name: "weir_followers_cut_off_total", Help: "Followers that were too slow."})}
	registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Describe implements prometheus.Collector. The metrics come and go with the queries.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(into chan<- prometheus.Metric) {
	described := map[string]*prometheus.Desc{}
	// put takes the names and values of labels in turn.
	put := func(name, help string, value float64, labels ...string) {
		kind, names, values := prometheus.GaugeValue, []string(nil), []string(nil)
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		for i := 0; i < len(labels); i += 2 {
			names, values = append(names, labels[i]), append(values, strings.ToValidUTF8(labels[i+1], "\uFFFD"))
		}
		if described[name] == nil {
			described[name] = prometheus.NewDesc(name, help, names, nil)
		}
		into <- prometheus.MustNewConstMetric(described[name], kind, value, values...)
	}
	status := m.server.status()
	put("weir_bad_rows_total", "Rows that could not be decoded, came too late or raised an error.", float64(status.BadRows))
	put("weir_checkpoints_total", "Checkpoints that are safe.", float64(status.Checkpoints))
	put("weir_checkpoint_age_seconds", "The time since the latest checkpoint.", status.CheckpointAge)
	put("weir_checkpoint_duration_seconds", "How long the latest checkpoint took.", status.CheckpointTook)
	put("weir_faults", "Deliveries that wait for RETRY or ABORT.", float64(status.Faults))
	put("weir_followers", "Connections that follow a query.", float64(status.Followers))
	states := map[weir.QueryState]float64{weir.Running: 0, weir.Paused: 0, weir.Failed: 0, weir.Ended: 0}
	for _, q := range status.Queries {
		// Each bare query has a new name, which would be a new series.
		if states[weir.QueryState(q.State)]++; q.Bare {
			continue
		}
		put("weir_query_rows_in_total", "Rows that a query has read.", float64(q.RowsIn), "query", q.Name)
		put("weir_query_rows_out_total", "Rows that a query has given.", float64(q.RowsOut), "query", q.Name)
		put("weir_query_bad_rows_total", "A query's bad rows.", float64(q.BadRows), "query", q.Name)
		put("weir_query_state_bytes", "An estimate of what a query's operators hold.", float64(q.StateBytes), "query", q.Name)
		put("weir_query_lag_seconds", "How far a query of a live address is behind the clock.", *cmp.Or(q.Lag, new(0.0)), "query", q.Name)
	}
	for state, count := range states {
		put("weir_queries", "Queries in each state.", count, "state", string(state))
	}
	for _, stream := range status.Streams {
		if stream.Takes {
			put("weir_stream_rows_total", "Rows added to a stream or table.", float64(stream.Sent), "stream", stream.Name)
			put("weir_stream_kept_bytes", "Bytes of a stream or table that wait for queries.", float64(stream.Kept), "stream", stream.Name)
		}
	}
}

// recorder notes the status of a response.
type recorder struct {
	http.ResponseWriter
	status int
}

func (r *recorder) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// observe counts and logs requests by their route. No path, header or body is logged, since any may hold a secret.
func (s *Server) observe(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isExcess(r) {
			w.Header().Set("Connection", "close")
		}
		began, recorded := time.Now(), &recorder{w, http.StatusOK}
		next.ServeHTTP(recorded, r)
		route, level := cmp.Or(r.Pattern, "none"), slog.LevelDebug
		if recorded.status >= http.StatusBadRequest && r.Pattern != "POST /v1/check" {
			level = slog.LevelWarn
		} else if r.Pattern == "POST /v1/statements" {
			level = slog.LevelInfo
		}
		s.metrics.requests.WithLabelValues(route, strconv.Itoa(recorded.status)).Inc()
		s.config.Log.LogAttrs(r.Context(), level, "request", slog.String("route", route), slog.Int("status", recorded.status),
			slog.Duration("took", time.Since(began)), slog.String("client", r.RemoteAddr))
	})
}
