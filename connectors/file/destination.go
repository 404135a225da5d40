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
	s := &fileSink{file: file}
	if err == nil && info.Size() == 0 && info.Mode().IsRegular() && !namesDescriptor(d.path) {
		s.start, err = os.OpenFile(d.path, os.O_WRONLY, 0)
	}
	if err != nil {
		return nil, errors.Join(d.named(err), file.Close())
	}
	if s.output = d.newOutput(file, shapes, info.Size() == 0); s.start != nil {
		s.begin = s.beginOnce
	}
	s.inMembers = d.appends && info.Mode().IsRegular()
	return s, nil
}
