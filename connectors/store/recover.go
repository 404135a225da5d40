package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"

	"github.com/weir-cql/weir/connectors/saved"
)

const markKind = "handled messages"

type markState struct {
	Log    string `json:"log"`
	Cursor uint64 `json:"cursor"`
	// Spans has two varints for each: how far it starts from the end of the one before, and its length.
	Spans []byte `json:"spans,omitempty"`
}

// Mark returns what a checkpoint holds to prove that messages are Done.
func (c *Cursor) Mark(spans Spans) []byte {
	state, end := markState{Log: c.log.name, Cursor: c.id}, uint64(0)
	for _, span := range spans {
		state.Spans = binary.AppendUvarint(binary.AppendVarint(state.Spans, int64(span.First-end)), span.End-span.First)
		end = span.End
	}
	return saved.Encode(markKind, state)
}

// CutMarks splits a source's mark into the cursors' marks that it starts with, and the rest.
func CutMarks(data []byte) (marks [][]byte, rest []byte) {
	for kindOf(data) == markKind {
		var mark []byte
		mark, data, _ = bytes.Cut(data, []byte("\n"))
		marks = append(marks, mark)
	}
	return marks, data
}

// Settle makes the messages of some marks Done, if their cursors still exist.
func (s *Store) Settle(marks [][]byte) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.settleAll(marks)
}

func (s *Store) settleAll(marks [][]byte) error {
	for _, mark := range marks {
		if err := s.settle(mark); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) settle(mark []byte) error {
	var state markState
	if _, err := saved.Decode(mark, markKind, &state); err != nil {
		return err
	}
	var spans Spans
	for r, end := bytes.NewReader(state.Spans), uint64(0); r.Len() > 0; {
		gap, gapErr := binary.ReadVarint(r)
		length, err := binary.ReadUvarint(r)
		if gapErr != nil || err != nil {
			return saved.ErrDamaged
		}
		first := end + uint64(gap)
		spans, end = append(spans, Span{first, first + length}), first+length
	}
	for _, c := range s.log(state.Log).cursors {
		if c.id == state.Cursor {
			c.done(spans)
		}
	}
	return nil
}

// Recover is called after Open with every sink's state and source's mark of every checkpoint that
// shares the store. It completes the commits and acknowledgements that they prove, and drops all
// else that is staged. It passes over those of other connectors.
func (s *Store) Recover(proofs [][]byte) error {
	if err := s.recover(proofs); err != nil {
		return err
	}
	return s.Sync()
}

func (s *Store) recover(proofs [][]byte) (err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, proof := range proofs {
		switch kindOf(proof) {
		case markKind:
			marks, _ := CutMarks(proof)
			err = s.settleAll(marks)
		case stageKind:
			var state stageState
			if _, err = saved.Decode(proof, stageKind, &state); err == nil {
				s.commit(state.Stage)
			}
		}
		if err != nil {
			return s.fail(err)
		}
	}
	for _, staged := range s.stages {
		s.drop(staged)
	}
	// Only the passing cursors of an earlier process waited for these.
	for _, l := range s.logs {
		l.trim(0, len(l.extents))
	}
	return nil
}

func kindOf(proof []byte) string {
	var envelope struct{ Kind string }
	if line, _, _ := bytes.Cut(proof, []byte("\n")); json.Unmarshal(line, &envelope) != nil {
		return ""
	}
	return envelope.Kind
}

// Fingerprint returns a name for a text that may hold a secret. It differs between stores.
func (s *Store) Fingerprint(text string) string { return fingerprint(s.id + text) }

func fingerprint(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
