package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weir-cql/weir/connectors/saved"
	"github.com/weir-cql/weir/runtime/contract"
)

const outputKind = "output file"

// outputState has the bytes of a destination that a checkpoint accounts for.
type outputState struct {
	Name savedName `json:"name"`
	digest
}

// regularFile is a destination that can be cut back to a checkpoint.
type regularFile struct{ *destination }

// Resume implements contract.Resumable.
func (d regularFile) Resume(ctx context.Context, shapes []contract.Shape, notify contract.Notify, _ string,
	recovery contract.Recovery) (contract.Committer, error) {
	var state outputState
	if recovery.Saved != nil {
		if _, err := saved.Decode(recovery.Saved, outputKind, &state); err != nil {
			return nil, d.named(err)
		}
	}
	c := &committer{disk: recovery.Disk, accounted: recovery.Saved != nil && string(state.Name) == d.address}
	if c.accounted {
		c.prepared = state.digest
	}
	err := c.open(d.path)
	if err != nil {
		return nil, d.named(err)
	}
	if err := c.rewind(ctx, d.destination, notify); err != nil {
		return nil, errors.Join(d.named(err), c.file.Close())
	}
	c.output = d.newOutput(&c.file, shapes, c.prepared.Size == 0)
	return c, nil
}

// committer writes rows as they come. A checkpoint holds the file's length, and a restart cuts the file back to it.
type committer struct {
	*output
	disk contract.Disk
	file guardedFile
	// prepared is the file as of the last Prepare.
	prepared digest
	// accounted says that a checkpoint names the file. Until then it gets no header, for which a restart would refuse it.
	accounted bool
	// unsynced has the folders whose names may not be safe yet. It is nil after the first Prepare.
	unsynced []string
}

func (c *committer) open(path string) (err error) {
	folder := filepath.Dir(path)
	c.unsynced = []string{folder}
	for at := folder; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Stat(at); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		c.unsynced = append(c.unsynced, filepath.Dir(at))
	}
	mode := os.O_RDWR
	if c.prepared.Size == 0 {
		mode |= os.O_CREATE
		err = os.MkdirAll(folder, 0o777)
	}
	if err == nil {
		c.file.File, err = c.disk.OpenFile(path, mode, 0o666)
	}
	if errors.Is(err, fs.ErrNotExist) && c.prepared.Size > 0 {
		return fmt.Errorf("%w: it had %d bytes, and is no longer there", errChanged, c.prepared.Size)
	}
	return err
}

// rewind leaves the file as the checkpoint has it, or else as the options ask.
func (c *committer) rewind(ctx context.Context, d *destination, notify contract.Notify) error {
	info, err := c.file.Stat()
	switch {
	case err != nil:
	case c.accounted:
		err = c.prepared.verify(ctx, c.file)
	case d.appends:
		c.prepared, err = digestOf(ctx, c.file, info.Size())
	default:
		err = d.admit(info.Size())
	}
	if c.file.written = c.prepared; err != nil || info.Size() == c.prepared.Size {
		return err
	}
	if c.accounted && notify != nil {
		notify(fmt.Sprintf("%s: taking back the %d bytes that were written after the last checkpoint", d.address, info.Size()-c.prepared.Size))
	}
	return c.file.Truncate(c.prepared.Size)
}

func (c *committer) Prepare(context.Context) (contract.Pending, error) {
	if c.accounted {
		if err := c.complete(); err != nil {
			return contract.Pending{}, err
		}
	}
	if err := c.file.check(); err != nil {
		return contract.Pending{}, c.named(err)
	}
	folders, grown := c.unsynced, c.file.written != c.prepared
	c.prepared, c.accounted, c.unsynced = c.file.written, true, nil
	state := outputState{savedName(c.address), c.prepared}
	return contract.Pending{State: saved.Encode(outputKind, state), Flush: func(context.Context) (err error) {
		if grown || folders != nil {
			err = c.file.Sync()
		}
		for i := 0; i < len(folders) && err == nil; i++ {
			err = c.disk.SyncFolder(folders[i])
		}
		if err == nil {
			err = c.checkPath()
		}
		return c.named(err)
	}}, nil
}

// checkPath fails if the rows are going to a file that no longer has the destination's name.
func (c *committer) checkPath() error {
	file, err := c.disk.OpenFile(c.path, os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: another program has removed or renamed it", errChanged)
	} else if err != nil {
		return err
	}
	named, namedErr := file.Stat()
	own, err := c.file.Stat()
	if err = errors.Join(namedErr, err, file.Close()); err == nil && inodeOf(named) != inodeOf(own) {
		return fmt.Errorf("%w: another program has replaced it", errChanged)
	}
	return err
}

func (c *committer) Close(context.Context) (err error) {
	// What another program has written is not weir's to take back.
	if !errors.Is(c.file.fault, errChanged) && (c.file.written != c.prepared || c.file.fault != nil) {
		if err = c.file.Truncate(c.prepared.Size); err == nil {
			err = c.file.Sync()
		}
	}
	return c.named(errors.Join(err, c.file.Close()))
}

// guardedFile adds to a file that nobody else may write to. After one failure it takes no more.
type guardedFile struct {
	contract.File
	written digest
	fault   error
}

func (f *guardedFile) check() error {
	if f.fault != nil {
		return f.fault
	}
	var info fs.FileInfo
	if info, f.fault = f.Stat(); f.fault == nil && info.Size() != f.written.Size {
		f.fault = fmt.Errorf("%w: weir left it at %d bytes, and another program has made that %d", errChanged, f.written.Size, info.Size())
	}
	return f.fault
}

func (f *guardedFile) Write(p []byte) (n int, err error) {
	if f.check() == nil && len(p) > 0 {
		n, f.fault = f.WriteAt(p, f.written.Size)
		f.written.cover(f.written.Size, p[:n])
	}
	return n, f.fault
}
