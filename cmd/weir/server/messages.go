package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/weir-cql/weir"
	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
	"github.com/weir-cql/weir/runtime/contract"
)

// messagesOf cuts text into messages, and copies some of their fields to properties.
func messagesOf(text []byte, format string, properties []string) (messages []weir.Message, err error) {
	if format == codec.CSV {
		if text, err = csvAsJSON(text); err != nil {
			return nil, err
		}
	}
	add := func(d *jx.Decoder) error {
		if d.Next() != jx.Object {
			return errors.New("it is not a JSON object")
		}
		var m weir.Message
		if m.Body, err = d.Raw(); err == nil && len(properties) > 0 {
			m.Properties, err = propertiesOf(m.Body, properties)
		}
		if err == nil {
			messages = append(messages, m)
		}
		return err
	}
	values := jx.DecodeBytes(text)
	for next := values.Next(); err == nil && next != jx.Invalid; next = values.Next() {
		if next == jx.Array {
			err = values.Arr(add)
		} else {
			err = add(values)
		}
	}
	if err == nil {
		// Next does not tell the end from what is no JSON.
		if err = values.Skip(); errors.Is(err, io.EOF) {
			return messages, nil
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the body ends in the middle of its JSON")
	}
	return nil, fmt.Errorf("message %d: %w", len(messages)+1, err)
}

func propertiesOf(object []byte, names []string) (properties []codec.Property, err error) {
	err = jx.DecodeBytes(object).ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
		at := slices.Index(names, string(key))
		if at < 0 || d.Next() == jx.Null {
			return d.Skip()
		}
		p := codec.Property{Name: names[at]}
		switch d.Next() {
		case jx.String:
			p.Kind = lang.Varchar
			p.Value.Text, err = d.Str()
		case jx.Bool:
			var is bool
			if is, err = d.Bool(); is {
				p.Value.Int = 1
			}
			p.Kind = lang.Boolean
		case jx.Number:
			// The object has been checked.
			number, _ := d.Num()
			p.Kind = lang.BigInt
			if p.Value.Int, err = strconv.ParseInt(number.String(), 10, 64); err != nil {
				p.Kind, p.Value.Int = lang.Double, 0
				p.Value.Float, err = number.Float64()
			}
		default:
			err = fmt.Errorf("the property %s is not a boolean, a number or a text", p.Name)
		}
		properties = append(properties, p)
		return err
	})
	return properties, err
}

// csvAsJSON gives the cells the types that a file's would have.
func csvAsJSON(text []byte) (lines []byte, err error) {
	settings := codec.ReadSettings(option.New(nil), codec.CSV)
	splitter, survey := codec.NewSplitter(codec.Input{Reader: bytes.NewReader(text), Name: "input"}, settings), codec.NewSurvey(settings)
	var chunks []codec.Chunk
	for chunk, err := splitter.Next(); !errors.Is(err, io.EOF); chunk, err = splitter.Next() {
		if err != nil {
			return nil, err
		}
		survey.Add(chunk, len(chunks))
		chunks = append(chunks, chunk)
	}
	columns, err := survey.Columns()
	if errors.Is(err, codec.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	request := contract.Request{Columns: columns, Used: slices.Repeat([]bool{true}, len(columns)), Inferred: true, TimeColumn: contract.NoColumn, Notify: func(string) {}}
	decoder, encoder := codec.NewDecoder(settings, request), codec.NewRowEncoder(codec.Format{Name: codec.JSON}, contract.Shape{Columns: columns})
	for _, chunk := range chunks {
		rows := contract.Rows{Batch: column.NewBatch(request.Types())}
		if decoder.Decode(chunk, &rows); len(rows.Bad) > 0 {
			return nil, fmt.Errorf("%s: %s", rows.Bad[0].Position, rows.Bad[0].Reason)
		}
		for row := range rows.Batch.Len() {
			lines = append(encoder.AppendRow(lines, rows.Batch, row), '\n')
		}
	}
	return lines, nil
}
