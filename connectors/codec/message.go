package codec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
	"github.com/weir-cql/weir/runtime/sieve"
)

// messageColumns is the number of columns that end a request and come from the message itself.
const messageColumns = 3

// Message is one record from a broker.
type Message struct {
	// A nil Key is NULL. A nil Value is a tombstone.
	Key, Value []byte
	// Time is in nanoseconds.
	Time      int64
	Partition int
	Offset    int64
	// Fault, if set, is why the message is a bad row.
	Fault error
	// ID is a JMS message's, or empty.
	ID string
	// Properties are what a selector reads: a JMS message's properties and headers, such as JMSPriority, or a Kafka record's headers.
	Properties []Property
}

// Property is a named value beside a message's body.
type Property struct {
	Name string
	// Kind is Boolean, BigInt, Double or Varchar, or Null for a text that takes the type of what it meets.
	Kind  lang.Kind
	Value lang.Value
}

func (m *Message) position() string {
	return fmt.Sprintf("partition %d, offset %d", m.Partition, m.Offset)
}

// messageLayout is for values that are each a JSON object or a CSV record without a header.
func messageLayout(settings Settings, names []string) *layout {
	if settings.Name != CSV {
		return &layout{}
	}
	d := &dialect{delimiter: cmp.Or(settings.Delimiter, ','), numbers: cmp.Or(settings.numbers, decimalPoint),
		null: settings.null, names: names}
	return &layout{dialect: d}
}

// NewMessageDecoder prepares for DecodeMessages. The request ends with the three message columns.
func NewMessageDecoder(settings Settings, request contract.Request) *Decoder {
	columns := request.Columns[:len(request.Columns)-messageColumns]
	d := newDecoder(settings, request, columns)
	d.messageLayout = messageLayout(settings, Names(columns))
	return d
}

// Names lists the names of columns.
func Names(columns []lang.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// DecodeMessages adds a row for each message to an empty Rows, with its message columns, its time
// and, for a table, its sign. The rows' Origin reads the messages.
func (d *Decoder) DecodeMessages(messages []Message, into *contract.Rows) {
	batch := into.Batch
	w := d.start(d.messageLayout, batch, nil)
	w.resize(len(messages))
	sources := make([]int32, 0, len(messages))
	var screen *screen
	if sieve.Needed(d.selection) {
		screen = d.screen(d.messageLayout)
		defer d.screens.Put(screen)
		screen.judgeMessages(messages)
	}
	for i := range messages {
		m := &messages[i]
		if w.time = m.Time; m.Value == nil && m.Fault == nil && !d.request.Table {
			continue
		}
		var err error
		if screen == nil || screen.verdicts[i] >= 0 {
			err = w.addMessage(m)
		} else {
			err = screen.fault(i)
		}
		if err != nil {
			into.Bad = append(into.Bad, contract.BadRow{Position: m.position(), Reason: err.Error(),
				Raw: string(m.Value[:min(len(m.Value), MaxRowSize)]), Before: w.row})
		} else if w.row > len(sources) {
			sources = append(sources, int32(i))
		}
	}
	if w.finish(batch); screen != nil {
		screen.sieve.AddColumns(batch, len(d.request.Columns), sources)
	}

	own := batch.Columns[len(d.fields):]
	var keys column.Arena
	for _, i := range sources {
		m := &messages[i]
		if own[0].Layout() != column.NoLayout {
			own[0].Append(lang.Value{Text: keys.String(m.Key), Null: m.Key == nil})
		}
		own[1].Append(lang.Value{Int: int64(m.Partition)})
		own[2].Append(lang.Value{Int: m.Offset})
		if d.request.TimeColumn != contract.NoColumn {
			into.MessageTimes = append(into.MessageTimes, m.Time)
		}
		if d.request.Table && m.Value == nil {
			batch.Signs = append(batch.Signs, column.Leave)
		} else if d.request.Table {
			batch.Signs = append(batch.Signs, column.Enter)
		}
	}
	into.Origin = func(row int) (string, string) {
		m := &messages[sources[row]]
		return m.position(), string(m.Value)
	}
}

func (w *worker) addMessage(m *Message) error {
	switch {
	case m.Fault != nil:
		return m.Fault
	case m.Value == nil:
		return w.addTombstone(m.Key)
	case len(m.Value) > MaxRowSize:
		return errors.New(tooLong)
	}
	value := bytes.TrimSuffix(m.Value, []byte("\n"))
	if bytes.IndexByte(value, '\n') < 0 {
		w.message = padded(append(append(w.message[:0], value...), '\n'))
		if w.undo(); w.syntax.scan(w.message, 0) > 0 {
			return nil
		}
	}
	return w.addRecord(value, 0)
}

// addTombstone adds a row with only its key columns: from a key that is a JSON object of them, or
// else the text of the only one.
func (w *worker) addTombstone(key []byte) error {
	d := w.decoder
	members, err := newJSONSyntax(false, nil, nil).parse(key)
	if err != nil && key != nil && len(d.request.KeyColumns) == 1 {
		members = []member{{d.fields[d.request.KeyColumns[0]].Name, token{kind: stringToken, text: string(key)}}}
	}
	if err := w.putMembers(members); err != nil {
		return err
	}
	if len(d.request.KeyColumns) == 0 || slices.ContainsFunc(d.request.KeyColumns, func(i int) bool { return w.winners[i] == nil }) {
		return errors.New("the message has no value, and its key does not give the table's primary key")
	}
	for _, s := range w.kept {
		if s.stamp != w.serial {
			s.vector.SetNull(w.row)
		}
	}
	w.commit(0)
	return nil
}

// InferMessages finds the columns of sample values. Those of CSV are named column1, column2 and so on.
func InferMessages(settings Settings, values [][]byte) ([]lang.Column, error) {
	settings.selector = "" // that is for SelectSample
	s := NewSurvey(settings)
	for i, value := range values {
		if value == nil || len(value) > MaxRowSize {
			continue
		}
		if s.syntax == nil {
			s.syntax = messageLayout(settings, nil).newSyntax(nil, nil)
		}
		if reader, ok := s.syntax.(*csvSyntax); ok && len(reader.names) == 0 {
			cells, _, _ := reader.split(value)
			reader.names = columnNames(make([]string, len(cells)))
		}
		s.addRecord(value, i, 0, func(int) string { return fmt.Sprintf("message %d of the sample", i+1) })
	}
	return s.Columns()
}
