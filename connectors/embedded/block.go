package embedded

import (
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// A block is the time of its messages in 8 bytes, and then for each its body and its properties, as fields.
// A field is a size in 4 bytes and that many bytes. A property is its name as a field, its lang.Kind in
// a byte, and a field or 8 bytes.

const timeSize = 8

// draft is a block that is being made.
type draft struct {
	data  []byte
	count int
}

func newDraft(room int) draft { return draft{data: make([]byte, timeSize, timeSize+room)} }

func (d *draft) add(appendBody func([]byte) []byte, properties []codec.Property) {
	start := len(d.data)
	d.data = store.EndField(appendBody(store.StartField(d.data)), start)
	start = len(d.data)
	d.data = store.StartField(d.data)
	for _, p := range properties {
		d.data = append(store.AppendField(d.data, p.Name), byte(p.Kind))
		switch p.Kind {
		case lang.Varchar:
			d.data = store.AppendField(d.data, p.Value.Text)
		case lang.Double:
			d.data = binary.LittleEndian.AppendUint64(d.data, math.Float64bits(p.Value.Float))
		default:
			d.data = binary.LittleEndian.AppendUint64(d.data, uint64(p.Value.Int))
		}
	}
	d.data = store.EndField(d.data, start)
	d.count++
}

// stamped returns the block as sent now. JMS counts time in milliseconds.
func (d *draft) stamped() []byte {
	binary.LittleEndian.PutUint64(d.data, uint64(time.Now().Truncate(time.Millisecond).UnixNano()))
	return d.data
}

// unpack returns the wanted messages, with their numbers as offsets. An ID is only one that a sender gave.
func (c *channel) unpack(blocks []store.Block, withProperties bool) []codec.Message {
	count := 0
	for _, b := range blocks {
		count += b.Wanted.Count()
	}
	messages := make([]codec.Message, 0, count)
	var properties []codec.Property
	var ids column.Arena
	id := []byte(c.idPrefix)
	if withProperties {
		properties = make([]codec.Property, 0, 5*count)
	}
	for _, b := range blocks {
		sent, rest, at := int64(binary.LittleEndian.Uint64(b.Data)), b.Data[timeSize:], b.First
		for number := range b.Wanted.All() {
			var body, own []byte
			for ; at <= number; at++ {
				body, rest = store.CutField(rest)
				own, rest = store.CutField(rest)
			}
			m := codec.Message{Value: body, Time: sent, Offset: int64(number)}
			if withProperties {
				start := len(properties)
				if properties, m.ID = appendProperties(properties, own); m.ID == "" {
					id = strconv.AppendUint(id[:len(c.idPrefix)], number, 10)
					properties = append(properties, textProperty(jms.MessageID, ids.String(id)))
				}
				properties = append(properties, textProperty(jms.DeliveryMode, "PERSISTENT"), wholeProperty(jms.Timestamp, sent/int64(time.Millisecond)))
				m.Properties = properties[start:len(properties):len(properties)]
			}
			messages = append(messages, m)
		}
	}
	return messages
}

// appendProperties adds a message's own properties, and its priority if they have none.
func appendProperties(dst []codec.Property, data []byte) (_ []codec.Property, id string) {
	hasPriority := false
	for len(data) > 0 {
		name, rest := store.CutField(data)
		p := codec.Property{Name: column.Borrow(name), Kind: lang.Kind(rest[0])}
		switch rest = rest[1:]; p.Kind {
		case lang.Varchar:
			var text []byte
			text, data = store.CutField(rest)
			p.Value.Text = column.Borrow(text)
		case lang.Double:
			p.Value.Float, data = math.Float64frombits(binary.LittleEndian.Uint64(rest)), rest[8:]
		default:
			p.Value.Int, data = int64(binary.LittleEndian.Uint64(rest)), rest[8:]
		}
		if hasPriority = hasPriority || p.Name == jms.Priority; p.Name == jms.MessageID {
			id = p.Value.Text
		}
		dst = append(dst, p)
	}
	if !hasPriority {
		dst = append(dst, wholeProperty(jms.Priority, jms.DefaultPriority))
	}
	return dst, id
}

func textProperty(name, text string) codec.Property {
	return codec.Property{Name: name, Kind: lang.Varchar, Value: lang.Value{Text: text}}
}

func wholeProperty(name string, n int64) codec.Property {
	return codec.Property{Name: name, Kind: lang.BigInt, Value: lang.Value{Int: n}}
}
