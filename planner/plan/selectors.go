package plan

import (
	"slices"

	"github.com/weir-cql/weir/lang"
)

// FuncSelector applies a JMS selector. Its arguments are the selector's text, and each property's name and value.
const FuncSelector = "MESSAGE SELECTOR"

// Unmatched is why a message that no selector group takes is a bad row.
const Unmatched = "no selector of PARTITION BY SELECTOR takes the message"

// WithSelectorColumns adds to a source's columns that of a row's group and that of its properties.
func WithSelectorColumns(columns []lang.Column, group, properties bool) []lang.Column {
	if columns = slices.Clip(columns); group {
		columns = append(columns, lang.Column{Name: lang.GroupColumn, Type: lang.Varchar.Type()})
	}
	if properties {
		columns = append(columns, lang.Column{Name: lang.PropertiesColumn, Type: lang.JSON.Type()})
	}
	return columns
}

// GroupColumn is the column of the source's scans that has each row's selector group, or NoColumn.
// It is the first after Columns.
func (s *Source) GroupColumn() int {
	if len(s.Groups) == 0 {
		return NoColumn
	}
	return len(s.Columns)
}

// Width counts the columns that the source gives. A scan lacks the last, the properties, unless its query reads them.
func (s *Source) Width() int {
	return len(WithSelectorColumns(s.Columns, len(s.Groups) > 0, len(s.Properties) > 0))
}
