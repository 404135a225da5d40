package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/runtime/contract"
)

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
	raw    io.Writer
	header []byte
	// begin writes the header. It is nil unless that has yet to be done.
	begin      func() error
	compressor compressor
	// inMembers makes each write a whole member, so that those of other processes may come between. Otherwise open says that one has begun.
	inMembers, open bool
}

func (d *destination) newOutput(raw io.Writer, shapes []contract.Shape, empty bool) *output {
	o := &output{destination: d, raw: raw, header: codec.Header(d.format, shapes)}
	if o.Sink = codec.NewSink(d.format, o, shapes, true); empty {
		o.begin = o.writeHeader
	}
	if d.compression == ".gz" {
		o.compressor = gzip.NewWriter(raw)
	} else if d.compression != "" {
		// Only a bad option can fail.
		o.compressor, _ = zstd.NewWriter(nil, zstd.WithZeroFrames(true))
	}
	return o
}

func (o *output) writeHeader() error { return o.write(o.header) }

func (o *output) ensureBegun() error {
	begin := o.begin
	if o.begin = nil; begin == nil {
		return nil
	}
	return begin()
}

func (o *output) Write(p []byte) (int, error) {
	err := o.ensureBegun()
	if err == nil {
		err = o.write(p)
	}
	if err != nil {
		return 0, o.named(err)
	}
	return len(p), nil
}

func (o *output) write(p []byte) error {
	if o.compressor == nil || o.inMembers {
		return o.writeWhole(o.raw, p)
	}
	if !o.open {
		o.compressor.Reset(o.raw)
		o.open = true
	}
	if _, err := o.compressor.Write(p); err != nil {
		return err
	}
	return o.compressor.Flush()
}

// writeWhole makes one write, after which the file is valid.
func (o *output) writeWhole(to io.Writer, p []byte) error {
	if o.compressor != nil {
		var member bytes.Buffer
		o.compressor.Reset(&member)
		_, err := o.compressor.Write(p)
		if err = errors.Join(err, o.compressor.Close()); err != nil {
			return err
		}
		p = member.Bytes()
	}
	_, err := to.Write(p)
	return err
}

// complete makes what has been written a whole file. More may follow.
func (o *output) complete() error {
	err := o.ensureBegun()
	if o.open && err == nil {
		o.open, err = false, o.compressor.Close()
	}
	return o.named(err)
}

// fileSink adds to a file without checkpoints. The other instances of an application may do so too.
type fileSink struct {
	*output
	file *os.File
	// start writes at the start of a regular file that was empty.
	start *os.File
}

// beginOnce gives the file one header however many processes found it empty. It needs no lock, since two that race put the same bytes in the same place.
func (s *fileSink) beginOnce() error {
	info, err := s.start.Stat()
	switch streams := s.compressor != nil && !s.inMembers; {
	case err != nil:
		return err
	case streams && info.Size() > 0:
		return errors.New("another process has begun to write it, and a compressed file takes several writers only if all have WITH (append = true)")
	case streams:
		return s.writeHeader()
	case info.Size() > 0:
		return nil
	}
	return s.writeWhole(s.start, s.header)
}

func (s *fileSink) Close(context.Context) error {
	err := errors.Join(s.complete(), s.named(s.file.Close()))
	if s.start != nil {
		err = errors.Join(err, s.named(s.start.Close()))
	}
	return err
}
