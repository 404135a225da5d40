package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/runtime/contract"
)

type destination struct {
	address, path       string
	format              codec.Format
	compression         string
	appends, overwrites bool
	stdout              io.Writer
}

// CSVPath returns the file that a destination writes as CSV, or "" if it writes another format or a standard stream.
func CSVPath(endpoint contract.Endpoint) string {
	if d := destinationAt(endpoint, option.New(endpoint.Options)); d.format.Name == codec.CSV && d.address != standardStream {
		return d.path
	}
	return ""
}

func destinationAt(endpoint contract.Endpoint, options *option.Set) *destination {
	format, compression := splitExtensions(endpoint.Address)
	d := &destination{address: endpoint.Address, path: resolve(endpoint.Folder, endpoint.Address), compression: compression,
		format: codec.ReadFormat(options, format), appends: options.Bool("append", false), overwrites: options.Bool("overwrite", false)}
	d.format.Name = cmp.Or(d.format.Name, codec.JSON)
	return d
}

// NewDestination returns the destination for a path or "-". The path's endings choose the format and the
// compression. A file that has data needs overwrite = true or append = true. Only a regular file is Resumable.
func NewDestination(endpoint contract.Endpoint, stdout io.Writer) (contract.Destination, error) {
	options := option.New(endpoint.Options)
	d := destinationAt(endpoint, options)
	d.stdout = stdout
	if d.appends && d.overwrites {
		options.Fail("overwrite", "overwrite = true contradicts append = true", "keep one of them")
	}
	if err := options.Err(); err != nil {
		return nil, err
	}
	if info, err := os.Stat(d.path); d.address == standardStream || namesDescriptor(d.path) || err == nil && !info.Mode().IsRegular() {
		d.appends, d.overwrites = true, false
		return d, nil
	}
	return regularFile{d}, nil
}

// namesDescriptor reports whether a path is an open stream, which is not weir's to cut even if it leads to a file.
func namesDescriptor(path string) bool {
	return path == "/dev/stdout" || path == "/dev/stderr" || filepath.Dir(path) == "/dev/fd"
}

// admit refuses a file that has data which the script does not mention.
func (d *destination) admit(size int64) error {
	if size == 0 || d.appends || d.overwrites {
		return nil
	}
	return errors.New("the file exists and is not empty; remove it, or add WITH (overwrite = true) to replace it " +
		"or WITH (append = true) to add to it")
}

// named words a failure to write.
func (d *destination) named(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w: the disk is full", pathError(d.address, err))
	}
	return mismatch(d.address, err)
}

func (d *destination) Open(_ context.Context, shapes []contract.Shape, _ contract.Notify) (contract.Sink, error) {
	if d.address == standardStream {
		return codec.NewSink(d.format, d.stdout, shapes, false), nil
	}
	if err := os.MkdirAll(filepath.Dir(d.path), 0o777); err != nil {
		return nil, d.named(err)
	}
	mode := os.O_APPEND
	if d.overwrites {
		mode |= os.O_TRUNC
	}
	file, err := os.OpenFile(d.path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return nil, d.named(err)
	}
	info, err := file.Stat()
	if err == nil {
		err = d.admit(info.Size())
	}
	if err != nil {
		return nil, errors.Join(d.named(err), file.Close())
	}
	return fileSink{d.newOutput(file, shapes, info.Size() == 0), file}, nil
}

// compressor writes gzip members or zstd frames, any number of which make a valid file.
type compressor interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

// output encodes rows for a file, and holds nothing back, even when it compresses them.
type output struct {
	*destination
	contract.Sink
	raw io.Writer
	// empty says that the header has yet to be written.
	empty  bool
	header []byte
	// open says that the compressor has begun a member.
	compressor compressor
	open       bool
}

func (d *destination) newOutput(raw io.Writer, shapes []contract.Shape, empty bool) *output {
	o := &output{destination: d, raw: raw, empty: empty, header: codec.Header(d.format, shapes)}
	o.Sink = codec.NewSink(d.format, o, shapes, true)
	if d.compression == ".gz" {
		o.compressor = gzip.NewWriter(raw)
	} else if d.compression != "" {
		// Only a bad option can fail.
		o.compressor, _ = zstd.NewWriter(nil, zstd.WithZeroFrames(true))
	}
	return o
}

func (o *output) Write(p []byte) (int, error) {
	if o.empty {
		o.empty = false
		if _, err := o.Write(o.header); err != nil {
			return 0, err
		}
	}
	if o.compressor == nil {
		n, err := o.raw.Write(p)
		return n, o.named(err)
	}
	if !o.open {
		o.compressor.Reset(o.raw)
		o.open = true
	}
	n, err := o.compressor.Write(p)
	if err == nil {
		err = o.compressor.Flush()
	}
	return n, o.named(err)
}

// complete makes what has been written a whole file. More may follow.
func (o *output) complete() (err error) {
	if o.empty {
		_, err = o.Write(nil)
	}
	if o.open && err == nil {
		o.open, err = false, o.named(o.compressor.Close())
	}
	return err
}

type fileSink struct {
	*output
	file *os.File
}

func (s fileSink) Close(context.Context) error {
	return errors.Join(s.complete(), s.named(s.file.Close()))
}
