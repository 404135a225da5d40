package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"path/filepath"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/weir-cql/weir/runtime/contract"
)

const (
	ledgerFile = "ledger"
	magic      = "weir store\n"
	version    = 1
	headerSize = len(magic) + 4 + 8 + 4
	// frameHead is a frame's checksum, size and count of messages.
	frameHead = 12
	// ledgerSlack is how much of the ledger may be out of date, beyond half of it.
	ledgerSlack = 64 << 10
)

// ledger is a map of records on disk: a header, and then frames of changes. The header says how
// much had been synced, which tells damage from a write that a crash cut short.
type ledger struct {
	path       string
	disk       contract.Disk
	records    map[string][]byte
	size, live int
	// stale says that the file is missing or has a doubtful end, and so is replaced before anything is added.
	stale bool
}

func appendFrame(dst, payload []byte, count int) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint32(append(dst, 0, 0, 0, 0), uint32(len(payload)))
	dst = append(binary.LittleEndian.AppendUint32(dst, uint32(count)), payload...)
	binary.LittleEndian.PutUint32(dst[start:], crc32.ChecksumIEEE(dst[start+4:]))
	return dst
}

func cutFrame(data []byte) (payload []byte, count int, rest []byte, err error) {
	if len(data) < frameHead {
		return nil, 0, nil, ErrDamaged
	}
	end := frameHead + int64(binary.LittleEndian.Uint32(data[4:]))
	if end > int64(len(data)) || crc32.ChecksumIEEE(data[4:end]) != binary.LittleEndian.Uint32(data) {
		return nil, 0, nil, ErrDamaged
	}
	return data[frameHead:end:end], int(binary.LittleEndian.Uint32(data[8:])), data[end:], nil
}

func header(synced int) []byte {
	h := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32([]byte(magic), version), uint64(synced))
	return binary.LittleEndian.AppendUint32(h, crc32.ChecksumIEEE(h))
}

var decoding = sync.OnceValue(func() cbor.DecMode {
	mode, err := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32}.DecMode()
	if err != nil {
		panic(err) // the options are constant
	}
	return mode
})

func encode[T any](value T) []byte {
	data, err := cbor.Marshal(value)
	if err != nil {
		panic(err) // records are plain data
	}
	return data
}

func decode[T any](data []byte, value *T) error {
	if decoding().Unmarshal(data, value) != nil {
		return ErrDamaged
	}
	return nil
}

func (l *ledger) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", l.path, err)
}

func (l *ledger) parse(data []byte) error {
	if len(data) < headerSize || !bytes.HasPrefix(data, []byte(magic)) {
		return ErrDamaged
	}
	if found := binary.LittleEndian.Uint32(data[len(magic):]); found > version {
		return fmt.Errorf("%w, in version %d of the format; this one reads version %d", ErrNewer, found, version)
	}
	synced := int(binary.LittleEndian.Uint64(data[len(magic)+4:]))
	if !bytes.HasPrefix(data, header(synced)) {
		return ErrDamaged
	}
	for l.size = headerSize; ; {
		var changes map[string][]byte
		payload, _, rest, err := cutFrame(data[l.size:])
		if err != nil || decode(payload, &changes) != nil {
			break
		}
		l.remember(changes)
		l.size = len(data) - len(rest)
	}
	if l.stale = synced != len(data); l.size < synced {
		return ErrDamaged
	}
	return nil
}

func (l *ledger) remember(changes map[string][]byte) {
	for key, record := range changes {
		if old, found := l.records[key]; found {
			l.live -= len(key) + len(old)
			delete(l.records, key)
		}
		if record != nil {
			l.records[key] = record
			l.live += len(key) + len(record)
		}
	}
}

// apply makes changes durable, all or none. A nil record is removed.
func (l *ledger) apply(changes map[string][]byte) error {
	if l.remember(changes); l.stale || l.size > 2*l.live+ledgerSlack {
		return l.replace()
	} else if len(changes) == 0 {
		return nil
	}
	frame := appendFrame(nil, encode(changes), 0)
	return withFile(l.disk, l.path, os.O_RDWR, func(file contract.File) error {
		err := writeAndSync(file, frame, l.size)
		if l.size += len(frame); err == nil {
			_, err = file.WriteAt(header(l.size), 0)
		}
		return err
	})
}

func (l *ledger) replace() error {
	frame := appendFrame(nil, encode(l.records), 0)
	l.size, l.stale = headerSize+len(frame), false
	err := withFile(l.disk, l.path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, func(file contract.File) error {
		return writeAndSync(file, append(header(l.size), frame...), 0)
	})
	if err == nil {
		err = l.disk.Rename(l.path+".new", l.path)
	}
	if err == nil {
		err = l.disk.SyncFolder(filepath.Dir(l.path))
	}
	return err
}

func writeAndSync(file contract.File, data []byte, offset int) error {
	if _, err := file.WriteAt(data, int64(offset)); err != nil {
		return err
	}
	return file.Sync()
}

func withFile(disk contract.Disk, path string, flag int, use func(contract.File) error) error {
	file, err := disk.OpenFile(path, flag, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}
