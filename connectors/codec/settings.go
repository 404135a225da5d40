// Package codec turns JSON and CSV into batches, and batches into text.
//
// A Splitter cuts a stream of bytes into chunks of whole records, a Survey finds their columns and
// a Decoder fills batches from them. Each format has a fast path that either accepts a record or
// leaves it to the format's library, which alone judges it and words the error.
package codec

import (
	"cmp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weir-cql/weir/connectors/option"
	"github.com/weir-cql/weir/lang/calendar"
	"github.com/weir-cql/weir/lang/selector"
	"github.com/weir-cql/weir/runtime/scalar"
)

// The formats. Trace and Table are for output only.
const (
	JSON  = "jsonl"
	CSV   = "csv"
	Trace = "trace"
	Table = "table"
)

// Format says how records are written. What it leaves zero, a reader finds out from the input.
type Format struct {
	Name      string
	Delimiter byte
	// header is nil unless the user said whether CSV has one.
	header *bool
}

// ReadFormat reads the options that sources and destinations share: format, delimiter and header.
// The fallback is a name that the format option could have, or "". Others are further formats
// that the caller knows.
func ReadFormat(options *option.Set, fallback string, others ...string) Format {
	f := Format{Name: options.Choice("format", fallback, append([]string{"json", "jsonl", "ndjson", "csv", "tsv"}, others...)...)}
	switch f.Name {
	case "json", "jsonl", "ndjson":
		f.Name = JSON
	case "csv":
		f.Name = CSV
	case "tsv":
		f.Name, f.Delimiter = CSV, '\t'
	}
	switch text, given := options.Lookup("delimiter"); {
	case !given:
	case text == `\t` || strings.EqualFold(text, "tab"):
		f.Delimiter = '\t'
	case len(text) == 1 && text[0] < utf8.RuneSelf && !strings.ContainsAny(text, "\"\r\n\x00.+-0123456789"):
		f.Delimiter = text[0]
	default:
		options.Reject("delimiter", "one character such as ';', or 'tab'", "")
	}
	if _, given := options.Lookup("header"); given {
		f.header = new(options.Bool("header", true))
	}
	f.onlyForCSV(options, "delimiter", "header")
	return f
}

func (f *Format) onlyForCSV(options *option.Set, names ...string) {
	for _, name := range names {
		if _, given := options.Lookup(name); given && f.Name == JSON {
			options.Fail(name, "option "+name+" is for CSV, and this is JSON", "add format = 'csv' if it is CSV")
		} else if given {
			f.Name = CSV
		}
	}
}

func (f Format) headerless() bool { return f.header != nil && !*f.header }

// Settings is all that the user said about how to read a source.
type Settings struct {
	Format
	// skip is the number of lines above a CSV header, or -1 to find out.
	skip    int
	numbers numberStyle
	null    string
	times   timeRules
	// selector keeps from inference the records that it turns away.
	selector string
}

// ReadSelector reads the option selector, for a source that applies it itself.
func (s *Settings) ReadSelector(options *option.Set) {
	s.selector = options.Text("selector", "")
	if _, err := selector.Parse(s.selector); err != nil {
		options.Fail("selector", "bad selector: "+err.Error(), "")
	}
}

// ReadSettings reads a source's format options.
func ReadSettings(options *option.Set, fallbackFormat string, otherFormats ...string) Settings {
	s := Settings{Format: ReadFormat(options, fallbackFormat, otherFormats...)}
	s.skip = int(options.Int("skip", -1, 0, 10_000))
	s.numbers = map[string]numberStyle{".": decimalPoint, ",": decimalComma}[options.Choice("decimal", "", ".", ",")]
	s.null = options.Text("null", "")
	s.onlyForCSV(options, "skip", "decimal", "null")

	if name, given := options.Lookup("time_unit"); given {
		if s.times.unit = scalar.Unit(name); s.times.unit == 0 {
			options.Reject("time_unit", "'s', 'ms', 'us' or 'ns'", "")
		}
	}
	if name, given := options.Lookup("time_zone"); given {
		if s.times.zone = loadZone(name); s.times.zone == nil {
			options.Reject("time_zone", "a zone such as 'Europe/Berlin' or an offset such as '+01:00'", "")
		}
	}
	if pattern, given := options.Lookup("time_format"); given && !s.times.setPattern(pattern) {
		options.Reject("time_format", "a pattern with a year, month and day, such as 'DD/MM/YYYY HH24:MI:SS'", "")
	}
	return s
}

func loadZone(name string) *time.Location {
	if at, err := time.Parse("Z07:00", name); err == nil {
		_, offset := at.Zone()
		return time.FixedZone(name, offset)
	}
	return calendar.Zone(cmp.Or(name, "UTC"))
}
