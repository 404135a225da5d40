package server

import (
	"slices"
	"strings"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/server/wire"
)

func (s *Server) status() wire.Status {
	now := s.engine.Status()
	status := wire.Status{Version: s.config.Version, Now: now.Time.UTC(), Started: s.started.UTC(), Durable: s.config.Durable,
		Streams: []weir.Entry{}, Queries: []wire.Query{}, Nodes: networkOf(now), BadRows: now.BadRows, LatestBadRows: listed(now.RecentBadRows),
		Checkpoints: now.Checkpoints.Count, CheckpointAge: now.Checkpoints.Age.Seconds(), CheckpointTook: now.Checkpoints.Duration.Seconds(),
		Faults: s.engine.Faults(), Followers: s.followers.Load()}
	for _, entry := range now.Catalog {
		if entry.Kind != "QUERY" && entry.Kind != "FUNCTION" {
			entry.Kind = strings.ToLower(entry.Kind)
			status.Streams = append(status.Streams, entry)
		}
	}
	held, lags := map[string]int64{}, map[string]*float64{}
	for _, node := range status.Nodes {
		for _, name := range node.Queries {
			if held[name] += node.StateBytes; node.Result {
				lags[name] = node.Lag
			}
		}
	}
	for _, q := range now.Queries {
		status.Queries = append(status.Queries, wire.Query{Name: q.Name, Statement: q.Statement, State: string(q.State), Error: q.Error, Columns: q.Columns,
			Relation: q.Shape.Changes, Bare: q.Bare, Destination: q.Destination, RowsIn: q.Progress.RowsIn, RowsOut: q.Progress.RowsOut,
			BadRows: q.Progress.BadRows, Lag: lags[q.Name], StateBytes: held[q.Name], Followers: q.Followers})
	}
	return status
}

// networkOf gives each node its inputs, and the queries that it works for.
func networkOf(status weir.Status) []wire.Node {
	nodes, byID := make([]wire.Node, len(status.Nodes)), map[string]*wire.Node{}
	for i, n := range status.Nodes {
		nodes[i] = wire.Node{ID: n.ID, Kind: n.Kind, Label: n.Label, Detail: n.Detail, Inputs: []string{}, Queries: []string{}, Rows: n.Rows, StateBytes: n.StateBytes}
		if byID[n.ID] = &nodes[i]; n.Lag > 0 {
			nodes[i].Lag = new(n.Lag.Seconds())
		}
		if n.Kind == "query" {
			nodes[i].Kind, nodes[i].Result = "destination", true
		}
	}
	for _, edge := range status.Edges {
		from, to := byID[edge.From], byID[edge.To]
		if from == nil || to == nil {
			continue
		}
		if to.Inputs = append(to.Inputs, from.ID); from.Result {
			// Its rows go on, to an address or a stream.
			if from.Kind = "operator"; to.Kind == "destination" {
				to.Queries = append(to.Queries, from.Label)
			}
		}
	}
	var claim func(n *wire.Node, query string)
	claim = func(n *wire.Node, query string) {
		if slices.Contains(n.Queries[max(len(n.Queries)-1, 0):], query) {
			return
		}
		n.Queries = append(n.Queries, query)
		for _, input := range n.Inputs {
			// An INSERT that is a query of its own works for itself.
			if !byID[input].Result {
				claim(byID[input], query)
			}
		}
	}
	for i := range nodes {
		if nodes[i].Result {
			claim(&nodes[i], nodes[i].Label)
		}
	}
	return nodes
}
