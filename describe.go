package weir

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/connectors/kafka"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/contract"
)

// DESCRIBE of an address shows up to sampleRows, and waits at most sampleWait for them.
const (
	sampleRows = 5
	sampleWait = 2 * time.Second
)

func (s *Session) showTopics(ctx context.Context, ast *lang.Show) (*Report, error) {
	if !s.options.Mode.contactsBrokers() {
		return nil, nil
	}
	cluster := contract.Endpoint{Address: ast.From.Text, Folder: s.moment.Folder, Options: map[string]string{}}
	for _, option := range ast.Options {
		cluster.Options[strings.ToLower(option.Name.Text)] = option.Value
	}
	topics, err := kafka.Topics(ctx, cluster)
	if err != nil {
		return nil, planner.CannotReach(lang.ErrorAt(ast.From, "%v", err))
	}
	report := &Report{Columns: []string{"topic", "partitions"}}
	for _, topic := range topics {
		report.Rows = append(report.Rows, []string{topic.Name, strconv.Itoa(topic.Partitions)})
	}
	return report, nil
}

// describeAddress gives the statement that declares an address, and its first rows.
func (s *Session) describeAddress(ctx context.Context, ast *lang.Describe) (*Report, error) {
	options := s.options
	var firstBad *BadRow
	options.Browse, options.Group = true, ""
	options.State, options.BadRow = nil, func(bad BadRow) { firstBad = cmp.Or(firstBad, &bad) }
	if options.Mode == Rehearsal {
		options.Mode = Offline
	}
	sampler := NewSession(options)
	sampler.connectors.surveying, sampler.connectors.local, sampler.connectors.host = s.connectors.surveying, s.connectors.local, s.connectors.host
	// A look at an address writes no dead letters, does not stop at a bad row, and takes nothing from a subscription.
	reading := slices.DeleteFunc(slices.Clone(ast.Options), func(o lang.Option) bool {
		return slices.Contains([]string{"dead_letter", "on_error", "durable", "subscription"}, strings.ToLower(o.Name.Text))
	})
	source := &lang.Source{Span: ast.Span, Address: ast.Address, Options: reading}
	all := &lang.Select{Span: ast.Span, Items: []lang.SelectItem{{Expr: &lang.Star{Span: ast.Span}}}, From: []lang.From{source}}
	query := &lang.CreateQuery{Span: ast.Span, Query: &lang.Query{Span: ast.Span, Body: all, Limit: &lang.Count{N: sampleRows}}}
	outcome, err := sampler.Apply(ctx, Statement{query, s.moment.Folder})
	if err != nil {
		return nil, err
	}
	columns := outcome.Started.Node.Columns
	taken := &sample{}
	job, err := sampler.NewJob(Printer{Destination: taken}, outcome.Started)
	if err != nil {
		return nil, err
	}
	limited, stop := context.WithTimeout(ctx, sampleWait)
	defer stop()
	if err := job.Run(limited); err != nil {
		return nil, planner.CannotReach(lang.ErrorAt(ast.Address, "%v", err))
	}
	text := bytes.NewBufferString(declaration(ast, columns, taken.timeColumn(columns)) + "\n")
	table := codec.NewSink(codec.Format{Name: codec.Table}, text, taken.shapes, false)
	if err := errors.Join(table.Encode(taken.parts)(ctx), table.Close(ctx)); err != nil {
		return nil, err
	}
	if firstBad != nil {
		fmt.Fprintf(text, "\nSome rows are bad. The first is at %s: %s\n", firstBad.Position, firstBad.Reason)
	}
	return &Report{Text: text.String()}, nil
}

// sample is a destination that keeps its rows.
type sample struct {
	shapes []contract.Shape
	parts  []contract.Part
}

func (s *sample) Open(_ context.Context, shapes []contract.Shape, _ contract.Notify) (contract.Sink, error) {
	s.shapes = shapes
	return s, nil
}

func (s *sample) Encode(parts []contract.Part) contract.Delivery {
	kept := make([]contract.Part, len(parts))
	for i, part := range parts {
		kept[i].Batch = part.Batch.Clone()
	}
	return func(context.Context) error {
		s.parts = append(s.parts, kept...)
		return nil
	}
}

func (s *sample) Close(context.Context) error { return nil }

// timeColumn names the first column that has a time in every row, or none.
func (s *sample) timeColumn(columns []lang.Column) string {
	for i, c := range columns {
		isTime := c.Type.Kind == lang.Timestamp
		isNumber := c.Type.Kind == lang.BigInt || c.Type.Kind == lang.Double
		fits := isTime || isNumber && len(s.parts) > 0
		for _, part := range s.parts {
			for row := range part.Batch.Len() {
				v := part.Batch.Columns[i].Value(row)
				fits = fits && !v.Null && (isTime || codec.LikelyEpoch(c.Name, float64(v.Int)+v.Float))
			}
		}
		if fits {
			return c.Name
		}
	}
	return ""
}

// streamName makes a stream's name from a topic's or a file's.
func streamName(address string) string {
	name := path.Base(lang.Redact(address))
	if plan.Scheme(address) == "" {
		name, _, _ = strings.Cut(name, ".")
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return cmp.Or(strings.Join(words, "_"), "input")
}

func declaration(ast *lang.Describe, columns []lang.Column, timeColumn string) string {
	var declared, options []string
	for _, c := range columns {
		declared = append(declared, "  "+lang.QuoteName(c.Name)+" "+c.Type.String())
	}
	timing := ""
	if timeColumn != "" {
		timing = " TIMESTAMP BY " + lang.QuoteName(timeColumn)
	}
	for _, option := range ast.Options {
		options = append(options, option.Source())
	}
	if len(options) > 0 {
		timing += " WITH (" + strings.Join(options, ", ") + ")"
	}
	return lang.Redact(fmt.Sprintf("CREATE STREAM %s (\n%s\n) FROM %s%s;\n",
		lang.QuoteName(streamName(ast.Address.Text)), strings.Join(declared, ",\n"), lang.QuoteString(ast.Address.Text), timing))
}
