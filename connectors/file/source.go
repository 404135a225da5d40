// Package file reads and writes files, globs and the standard streams.
package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/runtime/contract"
)

// standardStream is the address of standard input and output.
const standardStream = "-"

// origin is what every kind of file source knows.
type origin struct {
	// address is as the script wrote it, and folder is where it starts.
	address, folder string
	settings        codec.Settings
	// encoding is nil for UTF-8.
	encoding encoding.Encoding
}

// NewSource returns the source for a path, a glob or "-". Files and redirected standard input are
// finite; pipes, terminals and files with follow = true are live. A missing file fails when it is read.
func NewSource(endpoint contract.Endpoint, stdin *os.File) (contract.Source, error) {
	options := option.New(endpoint.Options)
	format, _ := splitExtensions(endpoint.Address)
	o := &origin{address: endpoint.Address, folder: endpoint.Folder,
		settings: codec.ReadSettings(options, format)}
	o.settings.ReadSelector(options)
	var err error
	if o.encoding, err = htmlindex.Get(options.Text("encoding", "utf-8")); err != nil {
		options.Reject("encoding", "a name such as 'utf-8', 'utf-16le', 'windows-1252' or 'shift_jis'", "")
	} else if o.encoding == unicode.UTF8 {
		o.encoding = nil
	}
	follow := options.Bool("follow", false)
	if options.Choice("stop", "", "latest") != "" {
		follow = false
	}
	fromEnd := options.Choice("start", "earliest", "earliest", "latest") == "latest"
	if fromEnd && !follow {
		options.Fail("start", "a file that is read from its end has no rows", "add follow = true")
	}
	if err := options.Err(); err != nil {
		return nil, err
	}

	if o.address == standardStream {
		return o.standardInput(stdin)
	}
	if info, err := os.Stat(o.path()); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return &pipeSource{origin: o, name: o.address, open: func() (*os.File, error) { return os.Open(o.path()) }}, nil
	}
	if follow {
		return &followedSource{origin: o, fromEnd: fromEnd}, nil
	}
	return &finiteSource{origin: o, list: o.listFiles}, nil
}

// splitExtensions returns the format and the compression that a name's endings show, if any.
func splitExtensions(name string) (format, compression string) {
	name = strings.ToLower(name)
	if ending := filepath.Ext(name); ending == ".gz" || ending == ".zst" || ending == ".zstd" {
		name, compression = strings.TrimSuffix(name, ending), ending
	}
	if format = strings.TrimPrefix(filepath.Ext(name), "."); !slices.Contains([]string{"json", "jsonl", "ndjson", "csv", "tsv"}, format) {
		format = ""
	}
	return format, compression
}

func resolve(folder, address string) string {
	if filepath.IsAbs(address) {
		return address
	}
	return filepath.Join(folder, address)
}

func (o *origin) path() string { return resolve(o.folder, o.address) }

// nameOf returns a path as the script would write it.
func (o *origin) nameOf(path string) string {
	if name, err := filepath.Rel(filepath.Clean(o.folder), path); err == nil && !filepath.IsAbs(o.address) {
		return name
	}
	return path
}

func (o *origin) isGlob() bool { return strings.ContainsAny(o.address, "*?[") }

// matches returns the files that the address names now, in name order.
func (o *origin) matches() ([]string, error) {
	switch info, err := os.Stat(o.path()); {
	case err == nil && info.IsDir():
		return nil, fmt.Errorf("%s is a folder; name its files with a glob such as '%s'", o.address, filepath.Join(o.address, "*.jsonl"))
	case err == nil:
		return []string{o.path()}, nil
	case !o.isGlob():
		return nil, pathError(o.address, err)
	}
	literalFolder := strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(o.folder)
	paths, err := filepath.Glob(resolve(literalFolder, o.address))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.address, err)
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !info.Mode().IsRegular()
	})
	slices.Sort(paths)
	return paths, nil
}

// pathError words a failure with the name that the user knows.
func pathError(name string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

func declaredNames(request contract.Request) []string {
	if request.Inferred {
		return nil
	}
	return codec.Names(request.Columns)
}

// piece wraps a chunk for the runtime.
func piece(decoder *codec.Decoder, chunk codec.Chunk) contract.Piece {
	return contract.Piece{Decode: func(into *contract.Rows) { decoder.Decode(chunk, into) }, Release: chunk.Release}
}

// inferenceError names the source in an error that has no place of its own.
func (o *origin) inferenceError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if errors.Is(err, codec.ErrNoRows) {
		return fmt.Errorf("%s: %w; declare them, as in CREATE STREAM s (id BIGINT, name VARCHAR)", o.address, err)
	}
	return err
}
