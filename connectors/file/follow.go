package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/saved"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

const (
	// pollEvery is how soon new bytes are seen, and globEvery new files.
	pollEvery = 25 * time.Millisecond
	globEvery = 250 * time.Millisecond
	// markSize is how many of the last bytes read must still be there for a file to count as the same.
	markSize = 256
)

// followedSource reads files as they grow. Each path is a partition.
type followedSource struct {
	*origin
	fromEnd bool
}

func (s *followedSource) Traits() contract.Traits { return contract.Traits{Resumable: true} }

func (s *followedSource) Infer(ctx context.Context) ([]lang.Column, error) {
	f, err := s.start(ctx, contract.Request{Inferred: true}, false, nil)
	if err != nil {
		return nil, err
	}
	columns, err := f.infer(ctx, s.origin)
	return columns, errors.Join(err, f.Close())
}

func (s *followedSource) Open(ctx context.Context, request contract.Request) (contract.Reader, error) {
	var mark *followMark
	if request.Recovery != nil && request.Recovery.Saved != nil {
		mark = new(followMark)
		if _, err := saved.Decode(request.Recovery.Saved, followKind, mark); err != nil {
			return nil, pathError(s.address, err)
		}
	}
	f, err := s.start(ctx, request, s.fromEnd, mark)
	if err != nil {
		return nil, err
	}
	if f.open(s.origin, request); mark != nil {
		f.decoder.Adopt(mark.Conventions)
	}
	return f, nil
}

// follower feeds the rows of all the files that an address names, now or later.
type follower struct {
	*origin
	feed     *feed
	declared []string
	notify   contract.Notify
	followed map[string]bool
	// spare is a partition for the first path of a glob that matched none.
	spare *track

	mutex sync.Mutex
	// claims are the files that were opened, so that one which is renamed is not read twice.
	claims []*claim
}

// claim keeps its file open, or else a new file could be given the same identity.
type claim struct {
	file *os.File
	info fs.FileInfo
	// read is set when the file is done. It is forgotten once the address no longer names it.
	read            identity
	done, forgotten atomic.Bool
}

// track is a partition. Its own goroutine uses it.
type track struct {
	partition int
	waiting   *atomic.Bool
	place     place
	// backlog has the files to read before the one at the path. The place is in the first.
	backlog []*claim
}

// start follows the files from a mark, or else from their start or their end.
func (s *followedSource) start(ctx context.Context, request contract.Request, fromEnd bool, mark *followMark) (*feed, error) {
	paths, err := s.matches()
	if err != nil && (mark == nil || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	w := &follower{origin: s.origin, feed: newFeed(), declared: declaredNames(request), notify: request.Notify, followed: map[string]bool{}}
	w.feed.marks = request.Recovery != nil
	var tracks []*track
	if mark != nil {
		tracks, err = w.recover(ctx, *mark, paths)
	} else {
		tracks, err = w.begin(paths, fromEnd)
	}
	if err != nil {
		w.release(func(*claim) bool { return true })
		return nil, errors.Join(err, w.feed.Close())
	}
	for _, t := range tracks {
		if t.place.Name != "" {
			w.run(t)
			continue
		}
		w.spare = t
		if t.waiting.Store(true); len(paths) == 0 {
			w.tell("no file matches " + s.address + " yet")
		}
	}
	// Files that came while nobody was reading must hold time back from the first piece on.
	for _, path := range paths {
		if name := w.nameOf(path); !w.followed[name] {
			w.add(place{Name: savedName(name)})
		}
	}
	go w.watch()
	return w.feed, nil
}

// begin makes the tracks of a first run.
func (w *follower) begin(paths []string, fromEnd bool) (tracks []*track, err error) {
	if len(paths) == 0 {
		return []*track{w.newTrack(place{})}, nil
	}
	for _, path := range paths {
		p := place{Name: savedName(w.nameOf(path))}
		c, err := w.claim(path)
		if c != nil {
			if p.File = (&identity{Inode: inodeOf(c.info)}); fromEnd {
				p.AfterLine, err = w.countLines(&measuredFile{storedFile: c.file, digest: &p.File.digest})
			}
		}
		if err != nil {
			return nil, pathError(string(p.Name), err)
		}
		t := w.newTrack(p)
		if tracks = append(tracks, t); c != nil {
			t.backlog = []*claim{c}
		}
	}
	return tracks, nil
}

func (o *origin) countLines(raw io.Reader) (lines int, err error) {
	text, block := &textReader{origin: o, raw: raw}, make([]byte, 256<<10)
	for err == nil {
		var n int
		n, err = text.Read(block)
		lines += bytes.Count(block[:n], []byte("\n"))
	}
	if err == io.EOF {
		err = nil
	}
	return lines, err
}

func (w *follower) tell(message string) {
	if w.notify != nil {
		w.notify(message)
	}
}

func (w *follower) newTrack(start place) *track {
	partition, waiting := w.feed.addPartition(&start)
	return &track{partition: partition, waiting: waiting, place: start}
}

func (w *follower) pathOf(t *track) string { return resolve(w.folder, string(t.place.Name)) }

// add takes up a new path.
func (w *follower) add(start place) {
	t := w.spare
	if w.spare = nil; t == nil {
		t = w.newTrack(start)
	}
	t.place = start
	t.waiting.Store(false)
	w.run(t)
}

func (w *follower) run(t *track) {
	w.followed[string(t.place.Name)] = true
	go func() { w.feed.send(arrival{err: w.follow(t)}) }()
}

// pause waits, and reports whether the feed is still open.
func (w *follower) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-w.feed.ctx.Done():
		return false
	}
}

// watch takes up new paths, and lets go of files that are read and no longer named.
func (w *follower) watch() {
	defer w.release(func(*claim) bool { return true })
	for w.pause(globEvery) {
		// A file may be missing for a moment while it is rotated.
		paths, _ := w.matches()
		var present []fs.FileInfo
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil {
				present = append(present, info)
			}
			if !w.followed[w.nameOf(path)] {
				w.add(place{Name: savedName(w.nameOf(path))})
			}
		}
		w.release(func(c *claim) bool {
			c.forgotten.Store(c.done.Load() && !slices.ContainsFunc(present, func(info fs.FileInfo) bool { return os.SameFile(info, c.info) }))
			return c.forgotten.Load()
		})
	}
}

func (w *follower) release(unwanted func(*claim) bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.claims = slices.DeleteFunc(w.claims, func(c *claim) bool {
		gone := unwanted(c)
		if gone {
			_ = c.file.Close() // it was only read
		}
		return gone
	})
}

// claim opens the file at a path. It returns nil if there is none, or if it was opened before.
func (w *follower) claim(path string) (*claim, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if err := w.feed.ctx.Err(); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil || slices.ContainsFunc(w.claims, func(c *claim) bool { return os.SameFile(c.info, info) }) {
		return nil, errors.Join(err, file.Close())
	}
	c := &claim{file: file, info: info}
	w.claims = append(w.claims, c)
	return c, nil
}

// follow reads each file that comes to stand at a track's path, until something fails.
func (w *follower) follow(t *track) error {
	var finished *claim
	for {
		c, err := w.nextFile(t)
		if err != nil {
			return pathError(string(t.place.Name), err)
		}
		// The place leaves a file only for the next, so that a restart can tell which came in between.
		if t.place.File == nil || finished != nil {
			w.enter(t, c, finished)
		}
		if err := w.read(t, c); err != nil {
			return err
		}
		finished = c
	}
}

// nextFile waits for a file that has not been read.
func (w *follower) nextFile(t *track) (c *claim, err error) {
	if len(t.backlog) > 0 {
		c, t.backlog = t.backlog[0], t.backlog[1:]
		return c, nil
	}
	for {
		if c, err = w.claim(w.pathOf(t)); c != nil || err != nil {
			return c, err
		}
		t.waiting.Store(true)
		w.pause(globEvery)
	}
}

// enter moves a track to the start of a file.
func (w *follower) enter(t *track, c, finished *claim) {
	t.place = place{Name: t.place.Name, File: &identity{Inode: inodeOf(c.info)}, Earlier: t.place.header()}
	w.feed.send(arrival{partition: t.partition, place: new(t.place), news: true, finished: finished})
}

// read goes from a track's place to the end of its file, and starts again whenever that is truncated.
func (w *follower) read(t *track, c *claim) error {
	name := string(t.place.Name)
	for {
		r := &tail{follower: w, track: t, claim: c, path: w.pathOf(t), read: identity{t.place.File.digest, inodeOf(c.info)}}
		splitter, err := w.splitFrom(w.feed.ctx, r, codec.Input{Name: name, Live: true, Declared: w.declared, Earlier: t.place.Earlier},
			t.place.Position)
		if err != nil {
			return pathError(name, err)
		}
		err = w.feed.pump(t.partition, splitter, t.place.AfterLine, func() *place {
			t.place.File, t.place.Position, t.place.Left = new(r.read), splitter.Position(), false
			return new(t.place)
		})
		if err != io.EOF {
			return err
		}
		if t.place.Position.Header = splitter.Header(); !r.truncated {
			c.read = r.read
			c.done.Store(true)
			return nil
		}
		w.tell(name + " was truncated; reading it from its start")
		w.enter(t, c, nil)
	}
}

// tail reads a file as it grows. It ends when the file is truncated, or has given way to another.
type tail struct {
	follower *follower
	claim    *claim
	path     string
	track    *track
	offset   int64
	read     identity
	// mark is the last bytes that were read.
	mark             []byte
	ended, truncated bool
}

func (t *tail) Read(p []byte) (int, error) {
	for replaced := len(t.track.backlog) > 0; !t.ended; {
		n, err := t.claim.file.ReadAt(p, t.offset)
		if err != nil && err != io.EOF {
			return 0, err
		}
		// Checking after the read also catches a file that was truncated and has grown again.
		if t.truncated = !t.markIsThere(); t.truncated || n == 0 && replaced {
			t.ended = true
			break
		}
		if t.track.waiting.Store(n == 0); n > 0 {
			if t.follower.feed.marks {
				t.read.cover(t.offset, p[:n])
			}
			t.offset += int64(n)
			t.mark = append(t.mark, p[max(n-markSize, 0):n]...)
			t.mark = t.mark[max(len(t.mark)-markSize, 0):]
			return n, nil
		}
		// A writer keeps to the old file until it has opened the new one, so wait for that to have
		// bytes, and then read the old one once more.
		info, err := os.Stat(t.path)
		replaced = err == nil && info.Size() > 0 && !os.SameFile(info, t.claim.info)
		if left := err != nil || !os.SameFile(info, t.claim.info); left && !replaced && !t.track.place.Left {
			t.track.place.Left = true
			t.follower.feed.send(arrival{partition: t.track.partition, place: new(t.track.place), news: true})
		}
		if !replaced && !t.follower.pause(pollEvery) {
			return 0, context.Canceled
		}
	}
	t.track.waiting.Store(false)
	return 0, io.EOF
}

func (t *tail) moveTo(offset int64) {
	// If this read falls short, the next one finds the file truncated.
	t.offset, t.mark = offset, make([]byte, min(offset, markSize))
	_, _ = t.claim.file.ReadAt(t.mark, offset-int64(len(t.mark)))
}

func (t *tail) markIsThere() bool {
	var there [markSize]byte
	n, _ := t.claim.file.ReadAt(there[:len(t.mark)], t.offset-int64(len(t.mark)))
	return bytes.Equal(there[:n], t.mark)
}
