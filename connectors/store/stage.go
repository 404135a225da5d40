package store

import (
	"context"
	"fmt"

	"github.com/weir-cql/weir/connectors/saved"
	"github.com/weir-cql/weir/runtime/contract"
)

const stageKind = "staged messages"

// stage is one checkpoint's blocks of one sink, which no reader sees yet.
type stage struct {
	ID         uint64
	Log, Owner string
	Runs       []run
}

// stageState is what a checkpoint holds. A stage that the store no longer has was committed.
type stageState struct {
	Store string `json:"store"`
	Stage uint64 `json:"stage,omitempty"`
}

// Writer adds to a log together with a job's checkpoints. One goroutine at a time calls it.
type Writer struct {
	log   *Log
	owner string
	runs  []run
}

// Resume commits what the recovery's checkpoint names, and drops what the same sink staged later.
func (l *Log) Resume(key string, recovery contract.Recovery) (*Writer, error) {
	s, w := l.store, &Writer{log: l, owner: fingerprint(recovery.Application + "\x00" + key)}
	var state stageState
	if recovery.Saved != nil {
		if _, err := saved.Decode(recovery.Saved, stageKind, &state); err != nil {
			return nil, err
		} else if state.Store != s.id {
			return nil, fmt.Errorf("the folder %s has been removed or replaced since the checkpoint; put it back, or reset the query", s.folder)
		}
	}
	s.mutex.Lock()
	s.commit(state.Stage)
	for _, staged := range s.stages {
		if staged.Owner == w.owner {
			s.drop(staged)
		}
	}
	s.mutex.Unlock()
	return w, s.Sync()
}

// Stage writes a block of messages, for the next Prepare.
func (w *Writer) Stage(block []byte, count int) error {
	s := w.log.store
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := s.room(len(block)); err != nil {
		return err
	}
	written, err := s.writeBlock(w.log, block, count)
	if last := len(w.runs) - 1; err == nil && (last < 0 || !w.runs[last].absorb(written)) {
		w.runs = append(w.runs, written)
	}
	return err
}

// Prepare ends a checkpoint's blocks. If there are any, their Commit ends by calling committed.
func (w *Writer) Prepare(committed func(Receipt) error) contract.Pending {
	s := w.log.store
	if len(w.runs) == 0 {
		return contract.Pending{State: saved.Encode(stageKind, stageState{Store: s.id})}
	}
	staged := &stage{ID: newID(), Log: w.log.name, Owner: w.owner, Runs: w.runs}
	w.runs = nil
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stages[staged.ID], s.changed[staged.key()] = staged, func() []byte { return encode(staged) }
	return contract.Pending{
		State: saved.Encode(stageKind, stageState{s.id, staged.ID}),
		Flush: func(context.Context) error { return s.Sync() },
		Commit: func(context.Context) error {
			s.mutex.Lock()
			receipt := s.commit(staged.ID)
			s.mutex.Unlock()
			if err := s.Sync(); err != nil {
				return err
			}
			return committed(receipt)
		},
	}
}

// Close takes back what has not been prepared.
func (w *Writer) Close() {
	s := w.log.store
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, r := range w.runs {
		s.release(w.log, r)
	}
	w.runs = nil
}

func (g *stage) key() string { return fmt.Sprint(stagePrefix, g.ID) }

func (s *Store) commit(id uint64) Receipt {
	staged := s.stages[id]
	if staged == nil {
		return Receipt{}
	}
	s.forget(staged)
	return s.log(staged.Log).commit(staged.Runs)
}

func (s *Store) drop(staged *stage) {
	s.forget(staged)
	for _, r := range staged.Runs {
		s.release(s.log(staged.Log), r)
	}
}

func (s *Store) forget(staged *stage) {
	delete(s.stages, staged.ID)
	s.changed[staged.key()] = nil
}
