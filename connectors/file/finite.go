package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/contract"
)

// stored is a file that can be read from its start any number of times.
type stored struct {
	name string
	size int64
	open func() (storedFile, error)
}

type storedFile interface {
	io.ReaderAt
	io.Closer
}

// borrowedFile is not the source's to close.
type borrowedFile struct{ io.ReaderAt }

func (borrowedFile) Close() error { return nil }

func (o *origin) listFiles() ([]stored, error) {
	paths, err := o.matches()
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("no file matches %s", o.address)
	}
	files := make([]stored, len(paths))
	for i, path := range paths {
		files[i] = stored{name: o.nameOf(path), open: func() (storedFile, error) { return os.Open(path) }}
		if info, err := os.Stat(path); err == nil {
			files[i].size = info.Size()
		}
	}
	return files, err
}

func (o *origin) standardInput(stdin *os.File) (contract.Source, error) {
	const name = "stdin"
	if stdin == nil {
		return nil, errors.New("standard input is not available here")
	}
	info, err := stdin.Stat()
	if err != nil {
		return nil, pathError(name, err)
	}
	if !info.Mode().IsRegular() {
		return &pipeSource{origin: o, name: name, open: func() (*os.File, error) { return stdin, nil }, borrowed: true}, nil
	}
	start, err := stdin.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, pathError(name, err)
	}
	file := stored{name, info.Size() - start, func() (storedFile, error) {
		return borrowedFile{io.NewSectionReader(stdin, start, math.MaxInt64-start)}, nil
	}}
	return &finiteSource{origin: o, list: func() ([]stored, error) { return []stored{file}, nil }}, nil
}

// finiteSource reads files one after another, as one partition.
type finiteSource struct {
	*origin
	list func() ([]stored, error)

	// surveyed is the reader of the latest Infer, and notices are what that has to say.
	surveyed atomic.Pointer[finiteReader]
	notices  []string
}

// Measure implements contract.Surveyor.
func (s *finiteSource) Measure() (done, total int64) {
	if r := s.surveyed.Load(); r != nil {
		return r.Measure()
	}
	return 0, 0
}

// Notices implements contract.Surveyor.
func (s *finiteSource) Notices() []string { return s.notices }

func totalSize(files []stored) (total int64) {
	for _, file := range files {
		total += file.size
	}
	return total
}

func (s *finiteSource) Traits() contract.Traits {
	return contract.Traits{Finite: true, Repeatable: true, Resumable: true}
}

// Infer surveys all of the input, on every core: no sample could promise that later rows fit.
func (s *finiteSource) Infer(ctx context.Context) ([]lang.Column, error) {
	files, err := s.list()
	if err != nil {
		return nil, err
	}
	r := &finiteReader{origin: s.origin, files: files, total: totalSize(files)}
	s.surveyed.Store(r)
	var turn sync.Mutex
	count := 0
	next := func() (chunk codec.Chunk, index int, ok bool) {
		turn.Lock()
		defer turn.Unlock()
		if err == nil {
			chunk, err = r.nextChunk(ctx)
		}
		count++
		return chunk, count - 1, err == nil
	}
	surveys := make([]*codec.Survey, min(runtime.GOMAXPROCS(0), 8))
	var workers sync.WaitGroup
	for i := range surveys {
		surveys[i] = codec.NewSurvey(s.settings)
		workers.Go(func() {
			for chunk, index, ok := next(); ok; chunk, index, ok = next() {
				surveys[i].Add(chunk, index)
				chunk.Release()
			}
		})
	}
	workers.Wait()
	if closeErr := r.Close(); err != io.EOF || closeErr != nil {
		return nil, errors.Join(err, closeErr)
	}
	for _, other := range surveys[1:] {
		surveys[0].Merge(other)
	}
	s.notices = surveys[0].Notices()
	columns, err := surveys[0].Columns()
	return columns, s.inferenceError(ctx, err)
}

func (s *finiteSource) Open(ctx context.Context, request contract.Request) (contract.Reader, error) {
	files, err := s.list()
	if err != nil {
		return nil, err
	}
	r := &finiteReader{origin: s.origin, files: files, declared: declaredNames(request), decoder: codec.NewDecoder(s.settings, request)}
	r.decoder.FromStart, r.total = r.again(), totalSize(files)
	if request.Recovery != nil {
		if err := r.recover(ctx, *request.Recovery); err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	return r, nil
}

type finiteReader struct {
	*origin
	declared []string
	decoder  *codec.Decoder
	// files are yet to be opened.
	files    []stored
	current  *measuredFile
	splitter *codec.Splitter
	done     atomic.Int64
	total    int64

	// marks says that pieces are marked, for which finished has the files before the current one.
	marks    bool
	finished []readFile
	// stop, if set, is where the last file ends.
	stop *codec.Position
}

// again returns a way to read what the reader has yet to open, apart from it.
func (r *finiteReader) again() iter.Seq[codec.Chunk] {
	unread := r.files
	return func(yield func(codec.Chunk) bool) {
		other := &finiteReader{origin: r.origin, declared: r.declared, files: unread}
		// The first reader meets, and reports, whatever goes wrong here.
		defer func() { _ = other.Close() }()
		for {
			chunk, err := other.nextChunk(context.Background())
			if err != nil || !yield(chunk) {
				return
			}
			chunk.Release()
		}
	}
}

func (r *finiteReader) nextChunk(ctx context.Context) (codec.Chunk, error) {
	for ctx.Err() == nil {
		if r.current != nil {
			if chunk, err := r.splitter.Next(); err != io.EOF {
				return chunk, err
			}
			if r.marks {
				r.finished = append(r.finished, r.current.read())
			}
		}
		if err := r.Close(); err != nil {
			return codec.Chunk{}, err
		}
		if len(r.files) == 0 {
			return codec.Chunk{}, io.EOF
		}
		if err := r.openNext(ctx, digest{}, codec.Position{}); err != nil {
			return codec.Chunk{}, err
		}
	}
	return codec.Chunk{}, ctx.Err()
}

// openNext opens the first of the files, of which some may have been read in an earlier run.
func (r *finiteReader) openNext(ctx context.Context, read digest, from codec.Position) error {
	name := r.files[0].name
	file, err := r.files[0].open()
	if err != nil {
		return pathError(name, err)
	}
	r.current, r.files = &measuredFile{storedFile: file, name: name, count: &r.done}, r.files[1:]
	if r.marks {
		r.current.digest = &read
	}
	if r.splitter, err = r.splitFrom(ctx, r.current, codec.Input{Name: name, Declared: r.declared}, from); err != nil {
		return pathError(name, err)
	}
	if r.stop != nil && len(r.files) == 0 {
		r.splitter.StopAt(*r.stop)
	}
	return nil
}

func (r *finiteReader) Next(ctx context.Context) (contract.Piece, error) {
	chunk, err := r.nextChunk(ctx)
	if err != nil {
		return contract.Piece{}, err
	}
	p := piece(r.decoder, chunk)
	if r.marks {
		p.Mark = r.mark()
	}
	return p, nil
}

func (r *finiteReader) Close() (err error) {
	if r.current != nil {
		err, r.current = r.current.Close(), nil
	}
	return err
}
