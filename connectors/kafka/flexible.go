package kafka

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"io"

	"github.com/segmentio/kafka-go/protocol"
)

// flexibleRequest is a request in a version that is newer than kafka-go's.
type flexibleRequest struct {
	key     protocol.ApiKey
	version int16
	body    []byte
}

// flexibleReply has a reply's body.
type flexibleReply struct {
	wire
	key protocol.ApiKey
}

func (r *flexibleRequest) ApiKey() protocol.ApiKey                 { return r.key }
func (r *flexibleRequest) Required(map[protocol.ApiKey]int16) bool { return true }
func (r *flexibleReply) ApiKey() protocol.ApiKey                   { return r.key }

func (r *flexibleRequest) RawExchange(conn io.ReadWriter) (protocol.Message, error) {
	// After the length, the key and the version come the correlation id, the client's name and no tags.
	message := be.AppendUint16(be.AppendUint16(make([]byte, 4), uint16(r.key)), uint16(r.version))
	message = append(append(message, "\x00\x00\x00\x00\x00\x04weir\x00"...), r.body...)
	be.PutUint32(message, uint32(len(message)-4))
	if _, err := conn.Write(message); err != nil {
		return nil, err
	}
	var size [4]byte
	if _, err := io.ReadFull(conn, size[:]); err != nil {
		return nil, err
	}
	var body bytes.Buffer
	if _, err := io.CopyN(&body, conn, int64(be.Uint32(size[:]))); err != nil {
		return nil, err
	}
	reply := &flexibleReply{wire{in: bufio.NewReader(&body)}, r.key}
	reply.skip(4) // the correlation id
	reply.skipTags()
	return reply, nil
}

func appendCompact(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text)+1)), text...)
}

func (w *wire) unsigned() (n int) {
	if w.err == nil {
		var value uint64
		value, w.err = binary.ReadUvarint(w.in)
		n = int(uint32(value))
	}
	return n
}

// compact reads a short text. Null gives "".
func (w *wire) compact() string {
	size := max(w.unsigned()-1, 0)
	text := string(w.peek(size))
	w.skip(size)
	return text
}

// eachCompact reads the elements of an array, each of which ends with tags.
func (w *wire) eachCompact(read func()) {
	for n := w.unsigned(); n > 1 && w.err == nil; n-- {
		read()
		w.skipTags()
	}
}

func (w *wire) skipTags() {
	for n := w.unsigned(); n > 0 && w.err == nil; n-- {
		w.unsigned()
		w.skip(w.unsigned())
	}
}

// topicIDRequest is Metadata 10, the first to give the id that a topic loses when it is deleted.
func topicIDRequest(topic string) *flexibleRequest {
	// The one topic has an empty id, a name and no tags. Three flags and no tags follow.
	body := appendCompact(append([]byte{2}, make([]byte, 16)...), topic)
	return &flexibleRequest{protocol.Metadata, 10, append(body, 0, 0, 0, 0, 0)}
}

// topicID returns "" if the reply has none.
func (r *flexibleReply) topicID() string {
	r.skip(4) // the throttle time
	r.eachCompact(func() {
		r.skip(4) // a broker's id, host, port and rack
		r.compact()
		r.skip(4)
		r.compact()
	})
	r.compact() // the cluster
	r.skip(4)   // the controller
	r.unsigned()
	code := r.number(2)
	r.compact()
	if id := r.peek(16); code == 0 && len(bytes.Trim(id, "\x00")) > 0 {
		return hex.EncodeToString(id)
	}
	return ""
}

// stableNoteRequest is OffsetFetch 7, the first that can refuse to answer while a transaction is being completed.
func stableNoteRequest(group, topic string) *flexibleRequest {
	// The one topic has the one partition 0, and no tags. The flag that asks for stable offsets and no tags follow.
	body := appendCompact(append(appendCompact(nil, group), 2), topic)
	return &flexibleRequest{protocol.OffsetFetch, 7, append(body, 2, 0, 0, 0, 0, 0, 1, 0)}
}

// note returns the metadata of the group's offset, or "" if it has none.
func (r *flexibleReply) note() (note string, err error) {
	r.skip(4) // the throttle time
	r.eachCompact(func() {
		r.compact()
		r.eachCompact(func() {
			r.skip(16) // the partition, the offset and the leader's epoch
			note = r.compact()
			err = refused(int16(r.number(2)), "")
		})
	})
	if code := int16(r.number(2)); code != 0 {
		return "", refused(code, "")
	} else if r.err != nil {
		return "", errNotKafka
	}
	return note, err
}
