package codec

import (
	"bytes"
	"encoding/binary"

	"github.com/weir-cql/weir/runtime/column"
)

// Bounds on what the fast path remembers, for input whose keys never repeat.
const (
	maxJoints     = 4096
	maxJointSize  = 512
	maxSuccessors = 8
)

// joint is the text between two values, such as `, "brand": `, or that which opens or closes a
// record. Each remembers those that followed it, so a key is mostly matched and never parsed.
type joint struct {
	// words and masks hold the first 16 bytes of text.
	words, masks [2]uint64
	text         []byte
	slot         *slot
	// next followed last time.
	next       *joint
	successors []*joint
}

var (
	// noJoint matches nothing, since 0xff is not UTF-8 and the slow path would refuse it anyway.
	noJoint  = newJoint([]byte{0xff}, &slot{action: endRow + 1})
	closeRow = slot{action: endRow}
)

func newJoint(text []byte, s *slot) *joint {
	j := &joint{text: bytes.Clone(text), slot: s}
	var words, masks [16]byte
	for i := range copy(words[:], text) {
		masks[i] = 0xff
	}
	for i := range j.words {
		j.words[i], j.masks[i] = binary.LittleEndian.Uint64(words[8*i:]), binary.LittleEndian.Uint64(masks[8*i:])
	}
	return j
}

// differs compares the first 16 bytes of the joint with the input.
func (j *joint) differs(in input, i int) bool {
	return (in.word(i)^j.words[0])&j.masks[0]|(in.word(i+8)^j.words[1])&j.masks[1] != 0
}

func (s *jsonSyntax) forget() { s.start, s.joints = joint{next: noJoint}, map[string]*joint{} }

// follow finds the joint at i, which comes after another. It returns nil if there is none.
func (s *jsonSyntax) follow(previous *joint, data []byte, i int) *joint {
	in := inputOf(data)
	for _, j := range previous.successors {
		if !j.differs(in, i) && (len(j.text) <= 16 || bytes.HasPrefix(data[i:], j.text)) {
			previous.next = j
			return j
		}
	}
	key, end := s.readJoint(data, i, previous == &s.start)
	if end < 0 || end-i > maxJointSize {
		return nil
	}
	j := s.joints[string(data[i:end])]
	if j == nil {
		target := &closeRow
		if key != nil {
			target = s.keys.known(column.Borrow(key))
		}
		if target == nil {
			return nil
		}
		if len(s.joints) == maxJoints {
			s.forget()
		}
		j = newJoint(data[i:end], target)
		j.next, s.joints[string(j.text)] = noJoint, j
	}
	if previous.next = j; len(previous.successors) < maxSuccessors {
		previous.successors = append(previous.successors, j)
	}
	return j
}

// readJoint parses a joint. The key is nil if it closes the record, and the end is -1 if it is none.
func (s *jsonSyntax) readJoint(data []byte, i int, opening bool) (key []byte, end int) {
	in := inputOf(data)
	for opening && (isSpace(in.byte(i)) || s.document && betweenRecords(in.byte(i))) {
		i++
	}
	i = s.skipSpace(in, i)
	switch c := in.byte(i); {
	case opening && c == '{', !opening && c == ',':
	case opening || c != '}':
		return nil, -1
	case s.document:
		return nil, i + 1
	default:
		if i = s.skipSpace(in, i+1); in.byte(i) != '\n' {
			return nil, -1
		}
		return nil, i + 1
	}
	if i = s.skipSpace(in, i+1); in.byte(i) != '"' {
		return nil, -1
	}
	if end = in.stringEnd(i + 1); end < 0 {
		return nil, -1
	}
	s.unescaped = s.unescaped[:0]
	key = append(data[:0:0], s.token(data[i:end]).text...)
	if i = s.skipSpace(in, end); in.byte(i) != ':' {
		return nil, -1
	}
	return key, s.skipSpace(in, i+1)
}

// endsNumber reports whether a byte may follow a number.
func endsNumber(c byte) bool { return c == ',' || c == '}' || c <= ' ' }

func (s *jsonSyntax) scan(data []byte, at int) int {
	in, w := inputOf(data), s.rows
	for w.row < w.room {
		w.begin()
		i, j := at, &s.start
	record:
		for {
			if next := j.next; !next.differs(in, i) && (len(next.text) <= 16 || bytes.HasPrefix(data[i:], next.text)) {
				j = next
			} else if j = s.follow(j, data, i); j == nil {
				return at
			}
			i += len(j.text)
			slot := j.slot
			switch slot.action {
			case endRow:
				break record
			case checkInt:
				if end := in.digitsEnd(i); uint(end-i-1) < 18 && in.byte(i) != '0' && endsNumber(in.byte(end)) {
					i = end
					continue
				}
			case keepInt:
				if n, end := in.integer(i); end >= 0 && endsNumber(in.byte(end)) && w.claim(slot) {
					slot.vector.Ints[w.row], i = n, end
					continue
				}
			case keepEpoch:
				if n, end := in.integer(i); end >= 0 && uint64(n) <= uint64(slot.limit) && endsNumber(in.byte(end)) && w.claim(slot) {
					w.putEpoch(slot, n)
					i = end
					continue
				}
			case checkFloat:
				if _, end := in.decimal(i, '.'); end >= 0 && endsNumber(in.byte(end)) {
					i = end
					continue
				}
			case keepFloat:
				if f, end := in.decimal(i, '.'); end >= 0 && endsNumber(in.byte(end)) && w.claim(slot) {
					slot.vector.Floats[w.row], i = f, end
					continue
				}
			case checkText, skipValue:
				if in.byte(i) == '"' {
					if i = in.plainEnd(i + 1); in.byte(i) == '"' {
						i++
					} else if i = in.stringEnd(i); i < 0 {
						return at
					}
					continue
				}
			case keepText:
				if in.byte(i) == '"' {
					if end := in.plainEnd(i + 1); in.byte(end) == '"' && w.claim(slot) {
						slot.vector.Texts[w.row], i = w.arena.String(data[i+1:end]), end+1
						continue
					}
				}
			case convertValue:
			default:
				return at
			}
			if i = s.convert(slot, data, i); i < 0 {
				return at
			}
		}
		if w.filled != len(w.kept) && !w.complete() {
			return at
		}
		w.commit(at)
		at = i
	}
	return at
}

// convert takes any value at i, and returns its end or -1.
func (s *jsonSyntax) convert(slot *slot, data []byte, i int) int {
	in := inputOf(data)
	i = s.skipSpace(in, i)
	end := s.valueEnd(in, i, 0)
	if end < 0 || slot.action == skipValue {
		return end
	}
	if s.unescaped = s.unescaped[:0]; !s.rows.accept(slot, s.token(data[i:end])) {
		return -1
	}
	return end
}
