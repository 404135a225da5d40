package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir-cql/weir/connectors/codec"
)

var (
	gzipMagic = []byte{0x1f, 0x8b}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}
)

// textReader reads raw bytes as UTF-8 text. It looks at nothing until it is first read.
type textReader struct {
	origin *origin
	raw    io.Reader
	text   io.Reader
	// plain says that the text is the raw bytes.
	plain bool
}

func (r *textReader) Read(p []byte) (n int, err error) {
	if r.text == nil {
		r.text, r.plain, err = r.origin.decode(r.raw)
	}
	if err == nil {
		n, err = r.text.Read(p)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the compressed data is cut off, or still being written: %w", err)
	}
	return n, err
}

// startsWith waits for no more bytes than it needs to tell.
func startsWith(r *bufio.Reader, magic []byte) bool {
	for n := 1; n <= len(magic); n++ {
		if head, _ := r.Peek(n); !bytes.Equal(head, magic[:n]) {
			return false
		}
	}
	return true
}

func (o *origin) decode(raw io.Reader) (text io.Reader, unchanged bool, err error) {
	buffered := bufio.NewReader(raw)
	if _, err := buffered.Peek(1); err != nil {
		return nil, false, err
	}
	var plain io.Reader
	switch {
	case startsWith(buffered, gzipMagic):
		plain, err = gzip.NewReader(bufio.NewReaderSize(buffered, 64<<10))
	case startsWith(buffered, zstdMagic):
		// Without concurrency the decoder has no goroutine, and so needs no closing.
		plain, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
	}
	if err != nil {
		return nil, false, err
	}
	if plain != nil {
		buffered = bufio.NewReader(plain)
	}
	var fallback transform.Transformer = transform.Nop
	if o.encoding != nil {
		fallback = o.encoding.NewDecoder()
	} else if head, err := buffered.Peek(1); err != nil || head[0] < 0xef {
		// No byte-order mark starts so, and the transformer would only copy.
		return buffered, plain == nil, err
	}
	return transform.NewReader(bufio.NewReaderSize(buffered, 64<<10), unicode.BOMOverride(fallback)), false, nil
}

// split prepares to cut raw bytes into chunks.
func (o *origin) split(input codec.Input) *codec.Splitter {
	input.Reader = &textReader{origin: o, raw: input.Reader}
	return codec.NewSplitter(input, o.settings)
}

// movable is a file that can be read from any offset up to which it has been read before.
type movable interface {
	io.Reader
	moveTo(offset int64)
}

// splitFrom is split for a file that has been read up to a position. Plain text is entered there,
// and any other is decoded from its start.
func (o *origin) splitFrom(ctx context.Context, file movable, input codec.Input, from codec.Position) (_ *codec.Splitter, err error) {
	text := &textReader{origin: o, raw: file}
	for left := from.Offset; left > 0 && err == nil; {
		if text.plain {
			file.moveTo(from.Offset)
			text.text = file
			break
		}
		var n int64
		if n, err = io.CopyN(io.Discard, text, min(left, 64<<10)); err == nil {
			left, err = left-n, ctx.Err()
		}
	}
	input.Reader = text
	splitter := codec.NewSplitter(input, o.settings)
	if err == nil {
		err = splitter.Resume(from)
	}
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return splitter, err
}
