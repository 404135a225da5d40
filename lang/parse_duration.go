package lang

import (
	"errors"
	"math"
	"strings"
	"time"
)

// maybeDuration reads the length of time in a clause, where a bare number is seconds.
func (p *parser) maybeDuration() (*Duration, bool) {
	switch t := p.peek(0); {
	case p.seesInterval():
		d := p.interval()
		if d.Nanos < 0 {
			panic(ErrorAt(d, "this duration cannot be negative"))
		}
		return d, true
	case !t.isNumber():
		return nil, false
	case p.unitAfter(p.cursor()) != 0:
		return p.durationWithUnits(), true
	}
	at := p.spanOf(p.cursor())
	amount := p.takeNumber()
	if isCalendarUnit(p.peek(0).word) {
		panic(ErrorAt(p.spanOf(p.cursor()), "%v", errCalendarUnit))
	}
	d := &Duration{Span: at, Bare: strings.TrimRight(amount, numberSuffixes)}
	unit := time.Second
	if strings.HasSuffix(upper(amount), "D") && !p.sees("ON") {
		// Whoever writes [RANGE 7d] means days, not a double.
		amount, d.Bare, unit = d.Bare, "", day
	} else {
		amount = d.Bare
	}
	var err error
	d.Nanos, err = addUnits(0, amount, unit)
	// In [RANGE c ON col], c may be in the column's units, and need not make sense as seconds.
	if p.sees("ON") && errors.Is(err, errLongDuration) {
		d.Nanos = math.MaxInt64
	} else if p.sees("ON") && errors.Is(err, errFineDuration) {
		d.Nanos = 1
	} else if err != nil {
		panic(ErrorAt(at, "%v", err))
	}
	return d, true
}

// unitAfter returns the unit that follows the number at an index, or 0.
func (p *parser) unitAfter(i int) time.Duration {
	if !p.token(i).isNumber() {
		return 0
	}
	if p.touchesPrevious(i + 1) {
		return shortUnitOf(p.token(i + 1).word)
	}
	return unitOf(p.token(i + 1).word)
}

// durationWithUnits reads 5 SECONDS, or EQL's 1 HOUR 30 MINUTES.
func (p *parser) durationWithUnits() *Duration {
	first := p.cursor()
	var total int64
	for unit := p.unitAfter(first); unit != 0; unit = p.unitAfter(p.cursor()) {
		amount := strings.TrimRight(p.takeNumber(), numberSuffixes)
		if t := p.next(); unitOf(t.word) == 0 {
			t.role |= suffixRole | nameRole
		}
		var err error
		if total, err = addUnits(total, amount, unit); err != nil {
			panic(ErrorAt(p.since(first), "%v", err))
		}
	}
	return &Duration{Span: p.since(first), Nanos: total}
}

func (p *parser) seesInterval() bool {
	return p.sees("INTERVAL") && (p.peek(1).isString() || p.peek(1).isNumber())
}

// interval reads INTERVAL '5' SECOND, INTERVAL '1 hour' or INTERVAL '0 00:00:05' DAY TO SECOND.
func (p *parser) interval() *Duration {
	first := p.cursor()
	p.next()
	value := p.next()
	from, to := p.intervalFields()
	d := &Duration{Span: p.since(first)}
	if value.unresolved {
		return d
	}
	negative, text := cutSign(strings.TrimSpace(value.text))
	var err error
	switch {
	case to != 0:
		d.Nanos, err = parseFields(text, from, to)
	case from != 0:
		d.Nanos, err = addUnits(0, text, from)
	default:
		d.Nanos, err = ParseDuration(text)
	}
	if errors.Is(err, errNotDuration) {
		panic(ErrorAt(d, "this is not a valid interval").
			WithHint("write INTERVAL '5' SECOND, INTERVAL '1 hour 30 minutes' or INTERVAL '0 01:30:00' DAY TO SECOND"))
	} else if err != nil {
		panic(ErrorAt(d, "%v", err))
	}
	if negative {
		d.Nanos = -d.Nanos
	}
	return d
}

// intervalFields reads SECOND or DAY TO SECOND. What is absent is 0.
func (p *parser) intervalFields() (from, to time.Duration) {
	field := func() time.Duration {
		if isCalendarUnit(p.peek(0).word) {
			panic(ErrorAt(p.spanOf(p.cursor()), "%v", errCalendarUnit))
		}
		unit := unitOf(p.peek(0).word)
		if unit != 0 {
			p.next()
			p.skipSize()
		}
		return unit
	}
	if from = field(); from != 0 && p.accept("TO") {
		if to = field(); to == 0 {
			panic(p.expected("HOUR, MINUTE or SECOND"))
		}
	}
	return from, to
}
