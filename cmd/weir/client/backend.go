package client

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/cmd/weir/server/wire"
	"github.com/weir-cql/weir/runtime/contract"
)

// Backend is a server as the REPL uses it.
type Backend struct {
	*Client
	// Parameters gives the value of ${name}.
	Parameters func(name string) (value string, ok bool)
}

// Do implements repl.Backend.
func (b Backend) Do(ctx context.Context, request weir.Request) (*weir.Answer, error) {
	bundled, err := weir.Bundle(b.Parameters, request.Scripts...)
	if err != nil {
		return nil, err
	}
	bundled.Trace = request.Trace
	var answer wire.Answer
	route := fmt.Sprintf("/v1/requests?check=%t&attach=%t", request.Check, request.Attach != nil)
	if err := b.call(ctx, route, wire.SubmissionOf(bundled), &answer); err != nil {
		return nil, err
	} else if answer.Problem != nil {
		return &answer.Answer, answer.Problem
	}
	return &answer.Answer, nil
}

func queryRoute(name string) string { return "/v1/queries/" + url.PathEscape(name) }

// Query implements repl.Backend.
func (b Backend) Query(ctx context.Context, name string) (status weir.QueryStatus, err error) {
	err = b.call(ctx, queryRoute(name), nil, &status)
	return status, err
}

// Catalog implements repl.Backend.
func (b Backend) Catalog(ctx context.Context) (entries []weir.Entry, err error) {
	err = b.call(ctx, "/v1/catalog", nil, &entries)
	return entries, err
}

// Script implements repl.Backend.
func (b Backend) Script(ctx context.Context, folder string) (string, error) {
	var script wire.Script
	folder, err := filepath.Abs(folder)
	if err == nil {
		err = b.call(ctx, "/v1/script?folder="+url.QueryEscape(folder), nil, &script)
	}
	return script.Text, err
}

// Follow implements repl.Backend.
func (b Backend) Follow(ctx context.Context, query string, how weir.Following, use func(*weir.Chunk) error) error {
	route := fmt.Sprintf("%s/follow?format=%s&recent=%d&ticket=%s", queryRoute(query), wire.Batches, how.Recent, url.QueryEscape(how.Ticket))
	answer, err := b.framesOf(ctx, route, nil)
	if err != nil {
		return err
	}
	defer answer.close()
	var shapes []contract.Shape
	for {
		frame, err := answer.next(ctx)
		switch {
		case err != nil:
			return err
		case frame.Ending != nil:
			return errorOf(*frame.Ending)
		case frame.Open != nil:
			shapes = frame.Open
		case frame.Parts != nil:
			parts, err := wire.DecodeParts(frame.Parts, shapes)
			if err == nil {
				err = use(&weir.Chunk{Rows: parts[0].Batch, Shape: &shapes[0], Snapshot: frame.Snapshot, BadRow: (*weir.BadRow)(frame.BadRow)})
			}
			if err != nil {
				return err
			}
		}
	}
}

func errorOf(ending wire.Ending) error {
	switch {
	case ending.Error == "":
		return nil
	case ending.Reason == wire.Ended:
		return weir.ErrDropped
	case ending.Reason == wire.CutOff:
		return weir.ErrCutOff
	}
	return errors.New(ending.Error)
}
