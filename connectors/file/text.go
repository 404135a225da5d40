package file

import (
	"bufio"
	"bytes"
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
}

func (r *textReader) Read(p []byte) (n int, err error) {
	if r.text == nil {
		if r.text, err = r.origin.decode(r.raw); err != nil {
			return 0, err
		}
	}
	return r.text.Read(p)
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

func (o *origin) decode(raw io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(raw)
	if _, err := buffered.Peek(1); err != nil {
		return nil, err
	}
	var plain io.Reader
	var err error
	switch {
	case startsWith(buffered, gzipMagic):
		plain, err = gzip.NewReader(bufio.NewReaderSize(buffered, 64<<10))
	case startsWith(buffered, zstdMagic):
		// Without concurrency the decoder has no goroutine, and so needs no closing.
		plain, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
	}
	if err != nil {
		return nil, err
	}
	if plain != nil {
		buffered = bufio.NewReader(plain)
	}
	var fallback transform.Transformer = transform.Nop
	if o.encoding != nil {
		fallback = o.encoding.NewDecoder()
	} else if head, err := buffered.Peek(1); err != nil || head[0] < 0xef {
		// No byte-order mark starts so, and the transformer would only copy.
		return buffered, err
	}
	return transform.NewReader(bufio.NewReaderSize(buffered, 64<<10), unicode.BOMOverride(fallback)), nil
}

// split prepares to cut raw bytes into chunks.
func (o *origin) split(input codec.Input) *codec.Splitter {
	input.Reader = &textReader{origin: o, raw: input.Reader}
	return codec.NewSplitter(input, o.settings)
}
