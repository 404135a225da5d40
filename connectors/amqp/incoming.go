package amqp

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/jms"
	"github.com/weir-cql/weir/lang"
)

// The sections of a message.
const (
	headerSection = 0x70 + iota
	deliveryAnnotationsSection
	annotationsSection
	propertiesSection
	applicationSection
	dataSection
	sequenceSection
	valueSection
)

// sectionNames are the descriptors that a sender may use instead of numbers.
var sectionNames = map[string]uint64{"amqp:header:list": headerSection, "amqp:properties:list": propertiesSection,
	"amqp:application-properties:map": applicationSection, "amqp:data:binary": dataSection,
	"amqp:amqp-sequence:list": sequenceSection, "amqp:amqp-value:*": valueSection}

// The places of the fields of the properties section.
const (
	idField          = 0
	subjectField     = 3
	correlationField = 5
	contentTypeField = 6
	createdField     = 9
	groupField       = 10
	sequenceField    = 11
)

var (
	errObject   = errors.New("it is a Java ObjectMessage; send a Map, Text or Bytes message")
	errStream   = errors.New("its body is a list or a lone value, as a StreamMessage's is; send a Map, Text or Bytes message")
	errMapAsCSV = errors.New("it is a MapMessage, and the format is CSV")
)

// converter turns encoded messages into those of the codec. They share memory, which is never used again.
type converter struct {
	csv        bool
	now        int64
	bodies     []byte
	properties []codec.Property
	fields     fields
	// attempts is the most deliveries that have failed for any of its messages.
	attempts uint64
}

// convert never fails: what cannot be read has a Fault, and its raw bytes.
func (c *converter) convert(payloads [][]byte, offset int64) []codec.Message {
	size := 0
	for _, payload := range payloads {
		size += len(payload)
	}
	c.now, c.bodies, c.properties = time.Now().UnixNano(), make([]byte, 0, size/2), make([]codec.Property, 0, 6*len(payloads))
	messages := make([]codec.Message, len(payloads))
	for i, payload := range payloads {
		m, first := &messages[i], len(c.properties)
		m.Offset, m.Time = offset+int64(i), c.now
		if err := c.read(m, payload); err != nil {
			m.Fault, m.Value = fmt.Errorf("the message cannot be read: %w", err), printable(payload)
		}
		m.Properties = c.properties[first:len(c.properties):len(c.properties)]
	}
	return messages
}

// printable escapes bytes as Go does, so that none is lost in a text.
func printable(payload []byte) []byte {
	quoted := strconv.AppendQuote(nil, string(payload[:min(len(payload), codec.MaxRowSize)]))
	return quoted[1 : len(quoted)-1]
}

func (c *converter) read(m *codec.Message, payload []byte) (fault error) {
	mode, priority := "NON_PERSISTENT", int64(jms.DefaultPriority)
	for len(payload) > 0 {
		section, rest, err := readValue(payload)
		if payload = rest; err != nil {
			return err
		} else if section.name != nil {
			section.descriptor = sectionNames[string(section.name)]
		}
		switch section.descriptor {
		case headerSection:
			if err = section.fields(&c.fields); c.fields[0].bool() {
				mode = "PERSISTENT"
			}
			if !c.fields[1].isNull() {
				priority = min(int64(c.fields[1].uint()), 9)
			}
			c.attempts = max(c.attempts, c.fields[4].uint())
		case propertiesSection:
			err = c.readHeaders(m, section)
		case applicationSection:
			err = c.readProperties(section)
		case dataSection, sequenceSection, valueSection:
			err = c.readBody(m, section)
		}
		if fault == nil {
			fault = err
		}
	}
	c.addText(jms.DeliveryMode, mode)
	c.addInt(jms.Priority, priority)
	if m.Value == nil && c.csv {
		m.Value = []byte{}
	} else if m.Value == nil {
		m.Value = []byte("{}")
	}
	return fault
}

func (c *converter) addText(name, text string) {
	c.properties = append(c.properties, codec.Property{Name: name, Kind: lang.Varchar, Value: lang.Value{Text: text}})
}

func (c *converter) addInt(name string, n int64) {
	c.properties = append(c.properties, codec.Property{Name: name, Kind: lang.BigInt, Value: lang.Value{Int: n}})
}

func (c *converter) readHeaders(m *codec.Message, section value) error {
	f := &c.fields
	if err := section.fields(f); err != nil {
		return err
	}
	for _, header := range [...]struct {
		name  string
		field int
	}{{jms.MessageID, idField}, {jms.Type, subjectField}, {jms.CorrelationID, correlationField}, {jms.GroupID, groupField}} {
		switch p, known := scalarOf(f[header.field]); {
		case !known:
		case p.Kind != lang.Varchar:
			// A number is a sender's own count, which does not tell its messages from those of another.
			c.addText(header.name, strconv.FormatUint(f[header.field].uint(), 10))
		case header.field == idField:
			m.ID = p.Value.Text
			fallthrough
		default:
			c.addText(header.name, p.Value.Text)
		}
	}
	if f[groupField].isText() {
		m.Key = f[groupField].data
	}
	if sequence := f[sequenceField].uint(); sequence != 0 {
		c.addInt("JMSXGroupSeq", int64(sequence))
	}
	millis := f[createdField].int()
	if c.addInt(jms.Timestamp, millis); millis > 0 && millis < math.MaxInt64/int64(time.Millisecond) {
		m.Time = millis * int64(time.Millisecond)
	}
	if f[contentTypeField].text() == "application/x-java-serialized-object" {
		return errObject
	}
	return nil
}

func (c *converter) readProperties(section value) error {
	var key value
	isKey := true
	for item, err := range section.items() {
		if err != nil || section.code != mapCode {
			return errMalformed
		} else if isKey {
			key = item
		} else if p, known := scalarOf(item); known {
			p.Name = key.text()
			c.properties = append(c.properties, p)
		}
		isKey = !isKey
	}
	return nil
}

func (c *converter) readBody(m *codec.Message, body value) (err error) {
	switch {
	case body.isNull():
	case (body.isText() || body.code == binaryCode) && m.Value == nil:
		m.Value = body.data
	case body.code == binaryCode:
		m.Value = append(m.Value, body.data...)
	case body.code != mapCode:
		return errStream
	case c.csv:
		return errMapAsCSV
	default:
		start := len(c.bodies)
		c.bodies, err = appendJSON(c.bodies, body, 0, start+codec.MaxRowSize)
		m.Value = c.bodies[start:len(c.bodies):len(c.bodies)]
	}
	return err
}
