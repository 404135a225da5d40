package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/saved"
)

const followKind = "followed files"

// followMark is where a followed source stands.
type followMark struct {
	Partitions []*place `json:"partitions"`
	// Finished files have been rotated away, and may still match the glob under another name.
	Finished    []identity                  `json:"finished,omitempty"`
	Conventions map[string]codec.Convention `json:"conventions,omitempty"`
}

// identity finds a file under any name. Its bytes decide, and its inode chooses among files that start alike.
type identity struct {
	digest
	Inode uint64 `json:"inode,omitempty"`
}

func (id identity) sameInode(info fs.FileInfo) bool {
	return id.Inode != 0 && id.Inode == inodeOf(info)
}

// place is where a partition stands. It does not change once the feed has it.
type place struct {
	// Name is the path that is followed. It is empty while a glob has matched nothing.
	Name savedName `json:"name"`
	// File is nil until one has been opened.
	File     *identity      `json:"file,omitempty"`
	Position codec.Position `json:"position,omitzero"`
	// AfterLine is the last line that start = 'latest' leaves out.
	AfterLine int `json:"after_line,omitempty"`
	// Earlier is the CSV header of the file before this one.
	Earlier []string `json:"earlier,omitempty"`
	// Left says that the file was read to its end after it had left the path, so nothing is lost with it.
	Left bool `json:"left,omitempty"`
}

// mark returns the Mark of the last arrival taken. It needs the feed's mutex.
func (f *feed) mark() func() []byte {
	places, finished := f.places, f.finished
	return func() []byte {
		m := followMark{Partitions: places, Conventions: f.decoder.Conventions()}
		for _, c := range finished {
			if !c.forgotten.Load() {
				m.Finished = append(m.Finished, c.read)
			}
		}
		return saved.Encode(followKind, m)
	}
}

// advance takes note of an arrival. The slices that marks hold are replaced, and never changed.
func (f *feed) advance(a arrival) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if a.place != nil && f.marks {
		f.places = slices.Clone(f.places)
		f.places[a.partition] = a.place
	}
	if a.finished != nil && f.marks {
		f.finished = append(slices.DeleteFunc(slices.Clone(f.finished), func(c *claim) bool { return c.forgotten.Load() }), a.finished)
	}
}

// candidate is a file that a mark may be about.
type candidate struct {
	path string
	info fs.FileInfo
}

func statAll(paths []string) (found []candidate) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			found = append(found, candidate{path, info})
		}
	}
	return found
}

// namesakes returns the files beside a path whose names start as its own does, as those of its rotations do.
func namesakes(path string) []candidate {
	stem := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	// A folder that cannot be listed has none, and the caller reports the file that it misses.
	entries, _ := os.ReadDir(filepath.Dir(path))
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stem) {
			paths = append(paths, filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
	return statAll(paths)
}

// recover makes the tracks of a mark, each with the files that it has to read before the one now at its path.
func (w *follower) recover(ctx context.Context, m followMark, paths []string) ([]*track, error) {
	matches := statAll(paths)
	var tracks []*track
	for _, p := range m.Partitions {
		if p == nil {
			return nil, pathError(w.address, saved.ErrDamaged)
		}
		tracks = append(tracks, w.newTrack(*p))
	}
	// Files that have kept their inodes are claimed first, so that none is taken for a copy of another.
	finished := slices.Clone(m.Finished)
	for _, byInode := range []bool{true, false} {
		for _, t := range tracks {
			if err := w.findCurrent(ctx, t, matches, byInode); err != nil {
				return nil, mismatch(string(t.place.Name), err)
			}
		}
		var missing []identity
		for _, id := range finished {
			c, err := w.find(ctx, id, matches, func(info fs.FileInfo) bool {
				return byInode && id.sameInode(info) || !byInode && info.Size() == id.Size
			})
			if err != nil {
				return nil, pathError(w.address, err)
			} else if c == nil {
				missing = append(missing, id)
				continue
			}
			c.read = identity{id.digest, inodeOf(c.info)}
			c.done.Store(true)
			w.feed.finished = append(w.feed.finished, c)
		}
		finished = missing
	}
	for _, t := range tracks {
		if err := w.findLaterRotations(t); err != nil {
			return nil, pathError(string(t.place.Name), err)
		}
	}
	return tracks, nil
}

// findCurrent looks for the file that a track was reading. Without byInode it is the last try.
func (w *follower) findCurrent(ctx context.Context, t *track, matches []candidate, byInode bool) error {
	id, path := t.place.File, w.pathOf(t)
	if id == nil || t.backlog != nil {
		return nil
	}
	c, err := w.find(ctx, *id, statAll([]string{path}), func(info fs.FileInfo) bool { return !byInode || id.sameInode(info) })
	if c == nil && err == nil {
		c, err = w.find(ctx, *id, slices.Concat(namesakes(path), matches), func(info fs.FileInfo) bool {
			return byInode && id.sameInode(info) || !byInode && id.Size > 0
		})
	}
	switch {
	case c != nil:
		t.backlog = []*claim{c}
	case err != nil || byInode:
		return err
	case t.place.Left || id.Size == 0:
		t.place = place{Name: t.place.Name, Earlier: t.place.header()}
	default:
		return fmt.Errorf("%w: neither it nor a rotation beside it starts with the %d bytes that were read, "+
			"so it was truncated, rewritten, compressed or removed", errChanged, id.Size)
	}
	return nil
}

func (p place) header() []string {
	if p.Position.Header != nil {
		return p.Position.Header
	}
	return p.Earlier
}

// find claims the first likely candidate that starts with an identity's bytes, if there is one.
func (w *follower) find(ctx context.Context, id identity, candidates []candidate, likely func(fs.FileInfo) bool) (*claim, error) {
	for _, file := range candidates {
		if file.info.Size() < id.Size || !likely(file.info) {
			continue
		}
		c, err := w.claim(file.path)
		if c != nil {
			err = id.verify(ctx, c.file)
		}
		if errors.Is(err, errChanged) {
			w.release(func(other *claim) bool { return other == c })
		} else if c != nil || err != nil {
			return c, err
		}
	}
	return nil, nil
}

// findLaterRotations adds the files that came to a track's path and left it again while nobody was reading.
// They are newer than the track's own file, and their names differ from its new name only in their digits.
func (w *follower) findLaterRotations(t *track) error {
	path := w.pathOf(t)
	if t.backlog == nil || t.backlog[0].file.Name() == path {
		return nil
	}
	own, files := t.backlog[0], namesakes(path)
	slices.SortStableFunc(files, func(a, b candidate) int { return a.info.ModTime().Compare(b.info.ModTime()) })
	for _, file := range files {
		if file.path == path || !file.info.ModTime().After(own.info.ModTime()) ||
			seriesOf(file.path) != seriesOf(own.file.Name()) {
			continue
		}
		c, err := w.claim(file.path)
		if err != nil {
			return err
		} else if c != nil {
			t.backlog = append(t.backlog, c)
		}
	}
	return nil
}

// seriesOf returns a file's name without its digits and its compression.
func seriesOf(path string) string {
	_, compression := splitExtensions(path)
	name := filepath.Base(path)
	return strings.Join(strings.FieldsFunc(name[:len(name)-len(compression)], unicode.IsDigit), "")
}
