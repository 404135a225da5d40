package weir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// MostSent is the most bytes of text in one call of SendText.
const MostSent = 256 << 20

// SendText is Send for JSON lines, a JSON array or CSV with a header, in the format jsonl or csv. It returns the number of rows.
// Its error names the first bad line.
func (e *Engine) SendText(ctx context.Context, stream, format string, text []byte) (rows int, err error) {
	in, err := e.admitSend(ctx, stream)
	if err != nil {
		return 0, err
	}
	defer e.background.Done()
	if len(text) > MostSent {
		return 0, errorOf(ErrBadInput, "there are over 256 MiB of events; send fewer at a time")
	}
	decoded, err := in.decode(format, text)
	if err != nil {
		return 0, classed{err, ErrBadInput}
	} else if err := in.add(ctx, decoded); err != nil {
		return 0, err
	}
	return decoded.Len(), nil
}

func (in *inlet) decode(format string, text []byte) (*column.Batch, error) {
	given := map[string]string{"format": format}
	if in.TimeUnit != "" {
		given["time_unit"] = in.TimeUnit
	}
	options := option.New(given)
	settings := codec.ReadSettings(options, "")
	if err := options.Err(); err != nil {
		return nil, err
	}
	request := contract.Request{Columns: in.Columns, Used: slices.Repeat([]bool{true}, len(in.Columns)), TimeColumn: in.Feed.TimeColumn, Notify: func(string) {}}
	splitter := codec.NewSplitter(codec.Input{Reader: bytes.NewReader(text), Name: "input", Declared: codec.Names(in.Columns)}, settings)
	decoder := codec.NewDecoder(settings, request)
	all := column.NewBatch(request.Types())
	for {
		chunk, err := splitter.Next()
		if errors.Is(err, io.EOF) && decoder.OnlyUnknownKeys() {
			// That is a misspelling, or the wrong stream.
			return nil, fmt.Errorf("no field is one of the columns of `%s`: %s", in.Name, strings.Join(codec.Names(in.Columns), ", "))
		} else if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		rows := contract.Rows{Batch: column.NewBatch(request.Types())}
		decoder.Decode(chunk, &rows)
		if chunk.Release(); len(rows.Bad) > 0 {
			return nil, fmt.Errorf("line %s: %s", strings.TrimPrefix(rows.Bad[0].Position, "input:"), rows.Bad[0].Reason)
		} else if all.Len() == 0 {
			all = rows.Batch
		} else {
			all.AppendRange(rows.Batch, 0, rows.Batch.Len())
		}
	}
}
