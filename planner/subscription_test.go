package planner

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/planner/plan"
)

// inspector keeps each source as it was when it was inspected.
type inspector struct {
	Connectors
	seen []string
}

func (c *inspector) Inspect(s *plan.Source) (plan.Traits, error) {
	c.seen = append(c.seen, fmt.Sprintf("%q %d %q %v %v %v", s.Durable, s.Subscription, s.Selector, s.Endpoint.Options, s.Replicas, s.Exchange))
	return plan.Traits{Remote: true}, nil
}

// applyAll returns the last statement's effect.
func applyAll(connectors Connectors, script string) (effect Effect, err error) {
	statements, err := lang.Parse(&lang.File{Text: script}, nil)
	p := New(connectors, false)
	for i := 0; err == nil && i < len(statements); i++ {
		effect, err = p.Apply(statements[i], Moment{})
	}
	return effect, err
}

func TestSubscriptionOptionsReachTheConnector(t *testing.T) {
	for from, want := range map[string]string{
		`'topic://a' WITH (selector = ' n > 1 ')`:                                         `"" 0 "n > 1" map[] [] <nil>`,
		`'kafka://h/a' WITH (durable = 'b.1', selector = 'ok')`:                           `"b.1" 1 "ok" map[durable:b.1 selector:ok] [] <nil>`,
		`'topic://a', 'topic://b' WITH (durable = b, subscription = each)`:                `"b" 0 "" map[] [] <nil>; "b" 0 "" map[] [] <nil>`,
		`'topic://a', 'topic://b' WITH (forwarding = 'replicated')`:                       `"" 0 "" map[] [topic://b] <nil>`,
		`'queue://a' WITH (exchange = 'kafka://h:1', exchange_tls = true, format = json)`: `"" 0 "" map[format:json] [] &{kafka://h:1 map[tls:true] }`,
	} {
		c := &inspector{}
		if _, err := applyAll(c, "CREATE STREAM s (n INT) FROM "+from); err != nil || strings.Join(c.seen, "; ") != want {
			t.Errorf("%s: got %s, %v", from, c.seen, err)
		}
	}
}

func TestBadSubscriptionsAndSelectorsAreRefused(t *testing.T) {
	for marked, want := range map[string]string{
		`FROM 'a.csv' WITH (▸durable = 'b')`:                                      "is for a broker's topic or queue",
		`FROM 'topic://a', ▸'topic://a'`:                                          "given twice",
		`FROM 'topic://a' WITH (▸durable = 'a b')`:                                "a durable name has",
		`FROM 'topic://a' WITH (▸subscription = 'singleton')`:                     "needs a name",
		`FROM 'topic://a' WITH (▸concurrency = 2)`:                                "INSERT INTO a webhook",
		`FROM 'topic://a' WITH (▸exchange = 'kafka://h/t')`:                       "without a topic",
		`FROM 'topic://a' WITH (▸exchange_tls = true)`:                            "needs exchange",
		`FROM ▸'kafka://h/a' WITH (forwarding = 'replicated')`:                    "can be replicated",
		`WITH (selector = 'a', ▸selector = 'b')`:                                  "given twice",
		`WITH (selector = 'a = ''é'' ▸AMD b = ''y''')`:                            "did you mean `AND`",
		`PARTITION BY SELECTOR (a = 'n = 1', ▸A = 'n = 2')`:                       "two groups called `A`",
		`PARTITION BY SELECTOR (a = 'n < 3', ▸b = 'n > 1')`:                       "both take a message with n = 2",
		`; SELECT ▸SELECTOR_GROUP() FROM s`:                                       "has nothing to read here",
		`PARTITION BY SELECTOR (a = ''); SELECT ▸SELECTOR_GROUP() FROM s, s AS t`: "write SELECTOR_GROUP(s) or SELECTOR_GROUP(t)",
	} {
		marked = "CREATE STREAM s (n INT) " + marked
		_, err := applyAll(&inspector{}, strings.Replace(marked, "▸", "", 1))
		if d, ok := errors.AsType[*lang.Diagnostic](err); !ok || !strings.Contains(d.Error(), want) || d.Span.Start != strings.Index(marked, "▸") {
			t.Errorf("%s: got %v", marked, err)
		}
	}
}

func TestExplainShowsGroupsAsText(t *testing.T) {
	const declaration = `CREATE STREAM s (n INT) FROM 'topic://a' PARTITION BY SELECTOR (a = 'x = ''"<b>\&''');`
	for format, want := range map[string]string{
		"TEXT":    "Read s (n)\n  group a: x = '\"<b>\\&'\n  no group takes a message with x = 'other': that is a bad row\n",
		"DOT":     `n0 [label="Read s (n)\ngroup a: x = '\"<b>\\&amp;'\n`,
		"MERMAID": `n0["Read s (n)<br>group a#58; x = '#34;#60;b#62;#92;#38;'<br>`,
	} {
		effect, err := applyAll(&inspector{}, declaration+"EXPLAIN (FORMAT "+format+") SELECT n FROM s")
		if err != nil || !strings.Contains(effect.Report.Text, want) {
			t.Errorf("%s: got %v, %v", format, effect.Report, err)
		}
	}
}
