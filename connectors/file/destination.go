package file

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/runtime/contract"
)

type destination struct {
	address, path string
	format        codec.Format
	compression   string
	appends       bool
	stdout        io.Writer
}

// NewDestination returns the destination for a path or "-". The path's endings choose the format
// and the compression. The file is replaced when the destination is opened, unless append = true.
func NewDestination(endpoint contract.Endpoint, stdout io.Writer) (contract.Destination, error) {
	options := option.New(endpoint.Options)
	address := strings.TrimPrefix(endpoint.Address, "file://")
	format, compression := splitExtensions(address)
	d := &destination{address: address, path: resolve(endpoint.Folder, address), compression: compression,
		format: codec.ReadFormat(options, format), appends: options.Bool("append", false), stdout: stdout}
	d.format.Name = cmp.Or(d.format.Name, codec.JSON)
	if err := options.Err(); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *destination) Open(_ context.Context, shapes []contract.Shape, _ contract.Notify) (contract.Sink, error) {
	if d.address == standardStream {
		return codec.NewSink(d.format, d.stdout, shapes, false), nil
	}
	if err := os.MkdirAll(filepath.Dir(d.path), 0o777); err != nil {
		return nil, pathError(d.address, err)
	}
	mode := os.O_TRUNC
	if d.appends {
		mode = os.O_APPEND
	}
	file, err := os.OpenFile(d.path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return nil, pathError(d.address, err)
	}
	info, err := file.Stat()
	out := &output{file: file}
	if d.compression == ".gz" {
		out.compressor = gzip.NewWriter(file)
	} else if d.compression != "" && err == nil {
		out.compressor, err = zstd.NewWriter(file)
	}
	if err != nil {
		return nil, errors.Join(pathError(d.address, err), file.Close())
	}
	return fileSink{codec.NewSink(d.format, out, shapes, info.Size() > 0), out}, nil
}

// output is a file that holds nothing back, even when it is compressed.
type output struct {
	file       *os.File
	compressor interface {
		io.WriteCloser
		Flush() error
	}
}

func (o *output) Write(p []byte) (int, error) {
	if o.compressor == nil {
		return o.file.Write(p)
	}
	n, err := o.compressor.Write(p)
	if err != nil {
		return n, err
	}
	return n, o.compressor.Flush()
}

type fileSink struct {
	contract.Sink
	out *output
}

func (s fileSink) Close(ctx context.Context) error {
	err := s.Sink.Close(ctx)
	if s.out.compressor != nil {
		err = errors.Join(err, s.out.compressor.Close())
	}
	return errors.Join(err, s.out.file.Close())
}
