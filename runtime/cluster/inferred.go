package cluster

import (
	"context"
	"maps"

	"github.com/fxamacker/cbor/v2"

	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/contract"
)

// inferredLog has maps from an address to its columns. The first to name an address counts.
const inferredLog = "inferred.columns"

// Inferred returns the columns that the instances of an application have inferred for each address.
func Inferred(ctx context.Context, hub contract.Hub) (map[string][]checkpoint.Column, error) {
	all := map[string][]checkpoint.Column{}
	if logs, err := hub.Logs(ctx); err != nil || logs[inferredLog] == 0 {
		return all, err
	}
	first, end, err := hub.Span(ctx, inferredLog, 0)
	if err != nil {
		return nil, err
	}
	return all, readLog(ctx, hub, inferredLog, 0, &first, end, func(record contract.LogRecord) error {
		var later map[string][]checkpoint.Column
		if err := cbor.Unmarshal(record.Value, &later); err != nil {
			return err
		}
		for address, columns := range later {
			if all[address] == nil {
				all[address] = columns
			}
		}
		return nil
	})
}

// remember adds the addresses that are not known yet.
func remember(ctx context.Context, hub contract.Hub, inferred map[string][]checkpoint.Column) error {
	for len(inferred) > 0 {
		known, err := Inferred(ctx, hub)
		if err != nil {
			return err
		}
		inferred = maps.Clone(inferred)
		if maps.DeleteFunc(inferred, func(address string, _ []checkpoint.Column) bool { return known[address] != nil }); len(inferred) == 0 {
			break
		}
		// Another instance that starts at this moment may take the log over.
		if err = addInferred(ctx, hub, inferred); !hub.Passing(err) || !pause(ctx, restartPause) {
			return err
		}
	}
	return nil
}

func addInferred(ctx context.Context, hub contract.Hub, inferred map[string][]checkpoint.Column) error {
	record, err := cbor.Marshal(inferred)
	if err == nil {
		_, err = hub.Provide(ctx, inferredLog, 1)
	}
	if err != nil {
		return err
	}
	task, err := hub.Take(ctx, inferredLog, 0)
	if err != nil {
		return err
	}
	defer task.Close()
	writer, err := task.Writer(ctx, inferredLog)
	if err == nil {
		err = writer.Append(ctx, 0, record)
	}
	if err == nil {
		err = writer.Seal()(ctx)
	}
	if err != nil {
		return err
	}
	return task.Commit(ctx)
}
