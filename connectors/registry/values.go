package registry

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/runtime/scalar"
)

// maxSeconds fits in nanoseconds, with room for any 32-bit number of them on top.
const maxSeconds = math.MaxInt64/int64(time.Second) - 3

var (
	errTooDeep  = fmt.Errorf("it is nested more than %d deep", maxDepth)
	errTooLarge = fmt.Errorf("it is larger than %d MiB as JSON", codec.MaxRowSize>>20)
	errTooLong  = errors.New("it has a length of time of more than 292 years")
	errNotUTF8  = errors.New("a string is not UTF-8")
)

// appendFloat adds a number of 32 or 64 bits in the shortest form that reads back as that.
func appendFloat(dst []byte, f float64, bits int) []byte {
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return append(scalar.AppendFloat(append(dst, '"'), f), '"')
	case bits == 32:
		return strconv.AppendFloat(dst, f, 'g', -1, 32)
	}
	return scalar.AppendFloat(dst, f)
}

func appendBytes(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}

// appendInstant leaves it to a TIMESTAMP column to refuse a year that it cannot hold.
func appendInstant(dst []byte, seconds, nanos int64) []byte {
	if dst = append(dst, '"'); -maxSeconds < seconds && seconds < maxSeconds {
		dst = scalar.AppendTimestamp(dst, seconds*int64(time.Second)+nanos)
	} else {
		dst = time.Unix(seconds, nanos).UTC().AppendFormat(dst, time.RFC3339Nano)
	}
	return append(dst, '"')
}

func appendInterval(dst []byte, seconds, nanos int64) ([]byte, error) {
	if seconds <= -maxSeconds || seconds >= maxSeconds {
		return dst, errTooLong
	}
	return append(scalar.AppendInterval(append(dst, '"'), seconds*int64(time.Second)+nanos), '"'), nil
}

// closeWith replaces the comma after the last member of an object or array, if it has any.
func closeWith(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}
