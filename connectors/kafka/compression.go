package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/segmentio/kafka-go/compress"
)

// maxExpanded bounds the records of one batch.
const maxExpanded = 256 << 20

var errTooLarge = fmt.Errorf("it expands to more than %d MiB", maxExpanded>>20)

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxExpanded))
})

// expand appends what compressed data holds.
func expand(dst, data []byte, compression compress.Compression) ([]byte, error) {
	switch compression {
	case compress.Snappy:
		return expandSnappy(dst, data)
	case compress.Zstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return nil, err
		}
		if dst, err = decoder.DecodeAll(data, dst); errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			return nil, errTooLarge
		}
		return dst, err
	case compress.Gzip, compress.Lz4:
		reader, buffer := compression.Codec().NewReader(bytes.NewReader(data)), bytes.NewBuffer(dst)
		n, err := buffer.ReadFrom(io.LimitReader(reader, maxExpanded+1))
		if closeErr := reader.Close(); n > maxExpanded {
			return nil, errTooLarge
		} else if err == nil {
			err = closeErr
		}
		return buffer.Bytes(), err
	}
	return nil, fmt.Errorf("its compression, number %d, is unknown", int(compression))
}

// expandSnappy reads one block, as librdkafka writes, or Java's frame of blocks. The libraries'
// readers of that frame allocate whatever size a block claims.
func expandSnappy(dst, data []byte) ([]byte, error) {
	const frameMagic, frameHeader = "\x82SNAPPY\x00", 16
	limit := len(dst) + maxExpanded
	if len(data) < frameHeader || string(data[:len(frameMagic)]) != frameMagic {
		return expandSnappyBlock(dst, data, limit)
	}
	for data = data[frameHeader:]; len(data) > 0; {
		if len(data) < 4 || uint64(be.Uint32(data)) > uint64(len(data)-4) {
			return nil, s2.ErrCorrupt
		}
		end := 4 + int(be.Uint32(data))
		var err error
		if dst, err = expandSnappyBlock(dst, data[4:end], limit); err != nil {
			return nil, err
		}
		data = data[end:]
	}
	return dst, nil
}

func expandSnappyBlock(dst, block []byte, limit int) ([]byte, error) {
	size, err := s2.DecodedLen(block)
	if err != nil {
		return nil, err
	}
	if size > limit-len(dst) {
		return nil, errTooLarge
	}
	dst = slices.Grow(dst, size)
	_, err = s2.Decode(dst[len(dst):len(dst)+size], block)
	return dst[:len(dst)+size], err
}

func shrink(data []byte, compression compress.Compression) ([]byte, error) {
	if compression == compress.Snappy {
		// One block, as librdkafka writes. The library's own writer takes a slower encoder.
		return s2.EncodeSnappy(nil, data), nil
	}
	var packed bytes.Buffer
	writer := compression.Codec().NewWriter(&packed)
	_, err := writer.Write(data)
	err = errors.Join(err, writer.Close())
	return packed.Bytes(), err
}
