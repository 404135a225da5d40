package file

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/url"
	"strings"
	"sync"
)

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// digest stands for the first bytes of a file.
type digest struct {
	Size int64  `json:"size"`
	CRC  uint32 `json:"crc32c"`
}

// cover takes in the bytes at an offset, as far as they are new. A nil digest does nothing.
func (d *digest) cover(offset int64, data []byte) {
	if d != nil && offset+int64(len(data)) > d.Size {
		data = data[d.Size-offset:]
		d.Size, d.CRC = d.Size+int64(len(data)), crc32.Update(d.CRC, castagnoli(), data)
	}
}

// digestOf reads a file up to a size, or to its end if that comes first.
func digestOf(ctx context.Context, file io.ReaderAt, size int64) (d digest, err error) {
	block := make([]byte, min(max(size, 0), 256<<10))
	for err == nil && d.Size < size {
		var n int
		n, err = file.ReadAt(block[:min(int64(len(block)), size-d.Size)], d.Size)
		if d.cover(d.Size, block[:n]); ctx.Err() != nil {
			return d, ctx.Err()
		}
	}
	if err == io.EOF {
		err = nil
	}
	return d, err
}

// errChanged starts the errors about a file that is not as a checkpoint left it.
var errChanged = errors.New("the file has changed since the checkpoint")

// verify checks that a file still starts with the same bytes.
func (d digest) verify(ctx context.Context, file io.ReaderAt) error {
	switch now, err := digestOf(ctx, file, d.Size); {
	case err != nil:
		return err
	case now.Size < d.Size:
		return fmt.Errorf("%w: it had at least %d bytes and now has %d, so it was truncated or replaced", errChanged, d.Size, now.Size)
	case now != d:
		return fmt.Errorf("%w: its first %d bytes are not the same, so it was rewritten or replaced", errChanged, d.Size)
	}
	return nil
}

// mismatch adds the remedy to an error about a file that differs from the saved state.
func mismatch(name string, err error) error {
	if errors.Is(err, errChanged) {
		return fmt.Errorf("%s: %w; put it back as it was, or start over with an empty state folder", name, err)
	}
	return pathError(name, err)
}

// savedName is a file's name in a mark. It has % escapes, since JSON cannot hold every name.
type savedName string

func (n savedName) MarshalText() ([]byte, error) {
	return []byte(strings.ReplaceAll(url.PathEscape(string(n)), "%2F", "/")), nil
}

func (n *savedName) UnmarshalText(text []byte) error {
	name, err := url.PathUnescape(string(text))
	*n = savedName(name)
	return err
}
