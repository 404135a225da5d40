package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-faster/jx"
	"github.com/zeebo/xxh3"
)

// digest stands for a bag of rows, in whatever order they came and however often they changed on the way.
type digest struct {
	rows int64
	sum  uint64
}

func (d digest) String() string { return fmt.Sprintf("%d rows with the checksum %x", d.rows, d.sum) }

// digestOf reads files of JSON lines: plain rows, weir's changes with _op, or Debezium's. With keys, a row replaces the last that agrees with it in so many first values.
func digestOf(pattern string, keys int) (d digest) {
	latest, decoder := map[uint64]uint64{}, &jx.Decoder{}
	for _, path := range must(filepath.Glob(pattern)) {
		file := must(os.Open(path))
		lines := bufio.NewScanner(file)
		for lines.Buffer(make([]byte, 1<<20), 1<<20); lines.Scan(); {
			decoder.ResetBytes(lines.Bytes())
			r := parsedRow{sign: 1, keys: keys}
			check(r.read(decoder))
			if keys > 0 && r.sign > 0 {
				latest[r.key] = r.hash
			} else if keys == 0 {
				d.rows, d.sum = d.rows+r.sign, d.sum+uint64(r.sign)*r.hash
			}
		}
		check(lines.Err())
		check(file.Close())
	}
	for _, hash := range latest {
		d.rows, d.sum = d.rows+1, d.sum+hash
	}
	return d
}

type parsedRow struct {
	sign         int64
	hash, key    uint64
	keys, values int
}

func (r *parsedRow) read(decoder *jx.Decoder) error {
	return decoder.ObjBytes(func(decoder *jx.Decoder, name []byte) error {
		if (string(name) == "before" || string(name) == "after") && decoder.Next() == jx.Object {
			return r.read(decoder)
		}
		value, err := decoder.Raw()
		switch string(name) {
		case "before", "after":
		case "_op", "op":
			if string(value) == `"-"` || string(value) == `"d"` {
				r.sign = -1
			}
		default:
			if r.hash, r.values = xxh3.HashSeed(value, r.hash), r.values+1; r.values == r.keys {
				r.key = r.hash
			}
		}
		return err
	})
}
