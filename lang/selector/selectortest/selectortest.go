// Package selectortest makes random selectors and messages for tests.
package selectortest

import (
	"fmt"
	"math/rand/v2"
)

// Generator gives the same selectors and properties for the same seed.
type Generator struct {
	// Unlike lets any property have any type, and divides by any number. Brokers differ on both,
	// so a comparison with one leaves this off.
	Unlike bool
	random *rand.Rand
}

// New makes a generator.
func New(seed uint64) *Generator { return &Generator{random: rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](g *Generator, from ...T) T { return from[g.random.IntN(len(from))] }

// Properties returns a message's properties, each a bool, an int64, a float64 or a string.
func (g *Generator) Properties() map[string]any {
	properties := map[string]any{}
	for i, name := range []string{"n", "m", "x", "y", "site", "Site", "ok", "on"} {
		kind := i / 2
		if g.Unlike && g.random.IntN(4) == 0 {
			kind = g.random.IntN(4)
		}
		values := []any{int64(g.random.IntN(12) - 3), float64(g.random.IntN(24)-6) / 2,
			pick(g, "", "a", "ab", "abc", "a_c", "A", "5%", "it's", "é", "3"), g.random.IntN(2) == 0}
		if g.random.IntN(5) > 0 {
			properties[name] = values[kind]
		}
	}
	return properties
}

// Selector returns a valid selector over those properties.
func (g *Generator) Selector() string { return g.condition(g.random.IntN(4)) }

func (g *Generator) condition(depth int) string {
	if depth == 0 {
		return g.test()
	}
	switch g.random.IntN(4) {
	case 0:
		return "NOT (" + g.condition(depth-1) + ")"
	case 1:
		return "(" + g.condition(depth-1) + ") " + pick(g, "AND", "or") + " (" + g.condition(depth-1) + ")"
	}
	return g.condition(depth-1) + pick(g, " AND ", " OR ", " and ") + g.condition(depth-1)
}

func (g *Generator) test() string {
	not, name := pick(g, "", "NOT "), pick(g, "site", "Site")
	switch g.random.IntN(9) {
	case 0:
		return pick(g, "ok", "on", "ok = TRUE", "on <> false", "ok = on")
	case 1:
		return pick(g, "n", "x", "site", "ok", "absent") + " IS " + not + "NULL"
	case 2:
		return name + pick(g, " = ", " <> ") + pick(g, g.text(), g.text(), "Site")
	case 3:
		return fmt.Sprintf("%s %sIN (%s, %s)", name, not, g.text(), g.text())
	case 4:
		return name + " " + not + "LIKE " + pick(g, "'a%'", "'_'", "'%c'", "'a_c'", "'%'", "'%b%'", "'a!_c' ESCAPE '!'", "'_!%' ESCAPE '!'")
	case 5:
		return fmt.Sprintf("%s %sBETWEEN %s AND %s", g.name(), not, g.literal(), g.number(0))
	}
	return g.number(g.random.IntN(3)) + pick(g, " = ", " <> ", " < ", " <= ", " > ", " >= ") + pick(g, g.literal(), g.literal(), g.number(1))
}

func (g *Generator) text() string {
	return pick(g, "''", "'a'", "'ab'", "'A'", "'it''s'", "'é'", "'3'")
}
func (g *Generator) name() string { return pick(g, "n", "m", "x", "y") }

func (g *Generator) literal() string {
	return pick(g, "0", "1", "2", "3", "-2", "5L", "0x4", "07", "2.5", "3.", ".5", "-1.5", "4E0", "25e-1")
}

func (g *Generator) number(depth int) string {
	switch {
	case depth == 0:
		return pick(g, g.name(), g.name(), g.name(), g.literal())
	case g.random.IntN(4) > 0:
		return "(" + g.number(depth-1) + pick(g, " + ", " - ", " * ") + g.number(depth-1) + ")"
	case g.Unlike:
		return "-(" + g.number(depth-1) + " / " + g.number(depth-1) + ")"
	}
	// ActiveMQ divides integers as doubles, so the divisor is one.
	return "(" + g.number(depth-1) + " / 2.0)"
}
