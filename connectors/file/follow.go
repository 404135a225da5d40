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

func (s *followedSource) Traits() contract.Traits { return contract.Traits{} }

func (s *followedSource) Infer(ctx context.Context) ([]lang.Column, error) {
	f, err := s.start(nil, false, nil)
	if err != nil {
		return nil, err
	}
	columns, err := f.infer(ctx, s.origin)
	return columns, errors.Join(err, f.Close())
}

func (s *followedSource) Open(_ context.Context, request contract.Request) (contract.Reader, error) {
	f, err := s.start(declaredNames(request), s.fromEnd, request.Notify)
	if err != nil {
		return nil, err
	}
	return f.open(s.origin, request), nil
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
	done atomic.Bool
}

type track struct {
	partition int
	waiting   *atomic.Bool
}

func (s *followedSource) start(declared []string, fromEnd bool, notify contract.Notify) (*feed, error) {
	paths, err := s.matches()
	if err != nil {
		return nil, err
	}
	lines := make([]int, len(paths))
	for i := 0; i < len(paths) && fromEnd; i++ {
		if lines[i], err = s.countLines(paths[i]); err != nil {
			return nil, pathError(s.nameOf(paths[i]), err)
		}
	}
	w := &follower{origin: s.origin, feed: newFeed(), declared: declared, notify: notify, followed: map[string]bool{}}
	if len(paths) == 0 {
		w.spare = w.newTrack()
		w.spare.waiting.Store(true)
		w.tell("no file matches " + s.address + " yet")
	}
	for i, path := range paths {
		w.add(path, lines[i])
	}
	go w.watch()
	return w.feed, nil
}

func (o *origin) countLines(path string) (lines int, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	text, block := &textReader{origin: o, raw: file}, make([]byte, 256<<10)
	for err == nil {
		var n int
		n, err = text.Read(block)
		lines += bytes.Count(block[:n], []byte("\n"))
	}
	if closeErr := file.Close(); err == io.EOF {
		err = closeErr
	}
	return lines, err
}

func (w *follower) tell(message string) {
	if w.notify != nil {
		w.notify(message)
	}
}

func (w *follower) newTrack() *track {
	partition, waiting := w.feed.addPartition()
	return &track{partition, waiting}
}

func (w *follower) add(path string, afterLine int) {
	t := w.spare
	if w.spare, w.followed[path] = nil, true; t == nil {
		t = w.newTrack()
	}
	go func() { w.feed.send(arrival{err: w.follow(path, t, afterLine)}) }()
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
			if !w.followed[path] {
				w.add(path, 0)
			}
		}
		w.release(func(c *claim) bool {
			return c.done.Load() && !slices.ContainsFunc(present, func(info fs.FileInfo) bool { return os.SameFile(info, c.info) })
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

// follow reads each file that comes to stand at a path, until something fails.
func (w *follower) follow(path string, t *track, afterLine int) error {
	name := w.nameOf(path)
	var header []string
	for {
		c, err := w.claim(path)
		if err != nil {
			return pathError(name, err)
		}
		if c == nil {
			t.waiting.Store(true)
			w.pause(globEvery)
			continue
		}
		for again := true; again; afterLine = 0 {
			r := &tail{follower: w, claim: c, path: path, waiting: t.waiting}
			splitter := w.split(codec.Input{Reader: r, Name: name, Live: true, Declared: w.declared, Earlier: header})
			if err := w.feed.pump(t.partition, splitter, afterLine); err != io.EOF {
				return err
			}
			if header, again = splitter.Header(), r.truncated; again {
				w.tell(name + " was truncated; reading it from its start")
			}
		}
		c.done.Store(true)
	}
}

// tail reads a file as it grows. It ends when the file is truncated, or has given way to another.
type tail struct {
	follower *follower
	claim    *claim
	path     string
	waiting  *atomic.Bool
	offset   int64
	// mark is the last bytes that were read.
	mark             []byte
	ended, truncated bool
}

func (t *tail) Read(p []byte) (int, error) {
	for replaced := false; !t.ended; {
		n, err := t.claim.file.ReadAt(p, t.offset)
		if err != nil && err != io.EOF {
			return 0, err
		}
		// Checking after the read also catches a file that was truncated and has grown again.
		if t.truncated = !t.markIsThere(); t.truncated || n == 0 && replaced {
			t.ended = true
			break
		}
		if t.waiting.Store(n == 0); n > 0 {
			t.offset += int64(n)
			t.mark = append(t.mark, p[max(n-markSize, 0):n]...)
			t.mark = t.mark[max(len(t.mark)-markSize, 0):]
			return n, nil
		}
		// A writer keeps to the old file until it has opened the new one, so wait for that to have
		// bytes, and then read the old one once more.
		info, err := os.Stat(t.path)
		replaced = err == nil && info.Size() > 0 && !os.SameFile(info, t.claim.info)
		if !replaced && !t.follower.pause(pollEvery) {
			return 0, context.Canceled
		}
	}
	t.waiting.Store(false)
	return 0, io.EOF
}

func (t *tail) markIsThere() bool {
	var there [markSize]byte
	n, _ := t.claim.file.ReadAt(there[:len(t.mark)], t.offset-int64(len(t.mark)))
	return bytes.Equal(there[:n], t.mark)
}
