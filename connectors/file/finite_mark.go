package file

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/saved"
	"github.com/weir-cql/weir/runtime/contract"
)

const finiteKind = "files"

// finiteMark is where a finite source stands.
type finiteMark struct {
	// Files have all been read to their end, but for the last, which Position is in.
	Files       []readFile                  `json:"files"`
	Position    codec.Position              `json:"position"`
	Conventions map[string]codec.Convention `json:"conventions,omitempty"`
}

// readFile has the bytes that were taken from a file, before any decompression.
type readFile struct {
	Name savedName `json:"name"`
	digest
}

// mark returns the Mark of the chunk that was just read.
func (r *finiteReader) mark() func() []byte {
	finished, current, position := r.finished, r.current.read(), r.splitter.Position()
	return func() []byte {
		return saved.Encode(finiteKind, finiteMark{append(slices.Clip(finished), current), position, r.decoder.Conventions()})
	}
}

// recover takes a new reader to a mark, or makes it end there.
func (r *finiteReader) recover(ctx context.Context, recovery contract.Recovery) error {
	if r.marks = true; recovery.Saved == nil {
		if recovery.Again {
			r.files = nil
		}
		return nil
	}
	var m finiteMark
	if _, err := saved.Decode(recovery.Saved, finiteKind, &m); err != nil {
		return pathError(r.address, err)
	} else if len(m.Files) == 0 {
		return pathError(r.address, saved.ErrDamaged)
	}
	if err := m.verify(ctx, r.files); err != nil {
		return err
	}
	r.decoder.Adopt(m.Conventions)
	last := len(m.Files) - 1
	if recovery.Again {
		r.files, r.stop = r.files[:last+1], &m.Position
		return nil
	}
	for _, file := range r.files[:last] {
		r.done.Add(file.size)
	}
	r.finished, r.files = m.Files[:last], r.files[last:]
	return r.openNext(ctx, m.Files[last].digest, m.Position)
}

// verify checks that the input starts with what was read. The file that was being read may have grown.
func (m *finiteMark) verify(ctx context.Context, files []stored) error {
	for i, was := range m.Files {
		name := string(was.Name)
		switch at := slices.IndexFunc(files[i:], func(f stored) bool { return f.name == name }); {
		case at < 0:
			return mismatch(name, fmt.Errorf("%w: it is no longer there", errChanged))
		case at > 0:
			return fmt.Errorf("%s is new since the checkpoint, and comes before %s, which has been read; "+
				"give it a later name, or start over with an empty state folder", files[i].name, name)
		}
		file, err := files[i].open()
		if err != nil {
			return pathError(name, err)
		}
		if err := errors.Join(was.verify(ctx, file), file.Close()); err != nil {
			return mismatch(name, err)
		}
		if ended := i < len(m.Files)-1 || m.Position.Cut || m.Position.Unclosed; ended && files[i].size > was.Size {
			return mismatch(name, fmt.Errorf("%w: it was read to its end at %d bytes, and now has %d", errChanged, was.Size, files[i].size))
		}
	}
	return nil
}
