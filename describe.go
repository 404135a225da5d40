package weir

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/weir-cql/weir/connectors/kafka"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner"
	"github.com/weir-cql/weir/runtime/contract"
)

// DESCRIBE of an address shows up to sampleRows, and waits at most sampleWait for them.
const (
	sampleRows = 5
	sampleWait = 2 * time.Second
)

func (s *Session) showTopics(ctx context.Context, ast *lang.Show) (*Report, error) {
	if s.options.Mode == Offline || s.options.Mode == Rehearsal {
		return nil, nil
	}
	topics, err := kafka.Topics(ctx, contract.Endpoint{Address: ast.From.Text, Folder: s.moment.Folder})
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
	options.BadRow, options.State = nil, nil
	if options.Mode == Rehearsal {
		options.Mode = Offline
	}
	sampler := NewSession(options)
	source := &lang.Source{Span: ast.Span, Address: ast.Address, Options: ast.Options}
	all := &lang.Select{Span: ast.Span, Items: []lang.SelectItem{{Expr: &lang.Star{Span: ast.Span}}}, From: []lang.From{source}}
	query := &lang.CreateQuery{Span: ast.Span, Query: &lang.Query{Span: ast.Span, Body: all, Limit: &lang.Count{N: sampleRows}}}
	outcome, err := sampler.Apply(ctx, Statement{query, s.moment.Folder})
	if err != nil {
		return nil, err
	}
	text := bytes.NewBufferString(declaration(ast, outcome.Started.Node.Columns) + "\n")
	printer, err := NewPrinter("table", text)
	if err != nil {
		return nil, err
	}
	job, err := sampler.NewJob(printer, outcome.Started)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithTimeout(ctx, sampleWait)
	defer stop()
	if err := job.Run(ctx); err != nil {
		return nil, planner.CannotReach(lang.ErrorAt(ast.Address, "%v", err))
	}
	return &Report{Text: text.String()}, nil
}

func declaration(ast *lang.Describe, columns []lang.Column) string {
	name, _, _ := strings.Cut(path.Base(lang.Redact(ast.Address.Text)), ".")
	var declared, options []string
	timing := ""
	for _, c := range columns {
		declared = append(declared, "  "+lang.QuoteName(c.Name)+" "+c.Type.String())
		if c.Type.Kind == lang.Timestamp && timing == "" {
			timing = " TIMESTAMP BY " + lang.QuoteName(c.Name)
		}
	}
	for _, option := range ast.Options {
		options = append(options, option.Source())
	}
	if len(options) > 0 {
		timing += " WITH (" + strings.Join(options, ", ") + ")"
	}
	return lang.Redact(fmt.Sprintf("CREATE STREAM %s (\n%s\n) FROM %s%s;\n",
		lang.QuoteName(name), strings.Join(declared, ",\n"), lang.QuoteString(ast.Address.Text), timing))
}
