// Package saved is the stored form of the marks of sources and the states of destinations.
package saved

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// version changes whenever an older release would misread a form.
const version = 1

// ErrDamaged is the error for a form that no release writes.
var ErrDamaged = errors.New("its saved position is damaged")

type envelope[State any] struct {
	Version int    `json:"version"`
	Kind    string `json:"kind"`
	State   State  `json:"state"`
}

// Encode returns one line of JSON, to which bytes of any kind may be added.
func Encode[State any](kind string, state State) []byte {
	line, err := json.Marshal(envelope[State]{version, kind, state})
	if err != nil {
		panic(err) // states are plain data
	}
	return append(line, '\n')
}

// Decode reads what Encode wrote, and returns what was added to it.
func Decode[State any](data []byte, kind string, state *State) (added []byte, err error) {
	line, added, _ := bytes.Cut(data, []byte("\n"))
	var e envelope[json.RawMessage]
	switch {
	case json.Unmarshal(line, &e) != nil || e.Version < 1:
		return nil, ErrDamaged
	case e.Version > version:
		return nil, fmt.Errorf("its position was saved by a newer weir, in version %d of the format; this one reads version %d", e.Version, version)
	case e.Kind != kind:
		return nil, fmt.Errorf("its saved position is for %q, and it is now read or written as %q", e.Kind, kind)
	case json.Unmarshal(e.State, state) != nil:
		return nil, ErrDamaged
	}
	return added, nil
}
