package store

import "fmt"

// Cursor is the messages of a log that one subscriber waits for.
type Cursor struct {
	log        *Log
	id         uint64
	name, note string
	lasting    bool
	count      int64
	returns    int
}

// Block is messages that were written together.
type Block struct {
	Span
	// Data is not to be changed, and stays valid.
	Data []byte
	// Wanted has those of the messages that were asked for.
	Wanted Spans
}

// Name returns a lasting cursor's name, or else "".
func (c *Cursor) Name() string {
	if c.lasting {
		return c.name
	}
	return ""
}

// Note returns a text that is kept with the cursor.
func (c *Cursor) Note() string {
	c.log.store.mutex.Lock()
	defer c.log.store.mutex.Unlock()
	return c.note
}

// SetNote replaces that text.
func (c *Cursor) SetNote(note string) {
	c.log.store.mutex.Lock()
	defer c.log.store.mutex.Unlock()
	c.note = note
	c.log.save()
}

// Count returns how many messages the cursor waits for, whether they are taken or not.
func (c *Cursor) Count() int64 {
	c.log.store.mutex.Lock()
	defer c.log.store.mutex.Unlock()
	return c.count
}

// Returns counts the calls of Return. A reader that sees it change looks at the earlier messages again.
func (c *Cursor) Returns() int {
	c.log.store.mutex.Lock()
	defer c.log.store.mutex.Unlock()
	return c.returns
}

// Waiting returns the first few blocks with visible messages within a span that the cursor waits for. With none it returns nil.
func (c *Cursor) Waiting(within Span) ([]Block, error) { return c.read(within, false) }

// Free is Waiting without the messages that are taken.
func (c *Cursor) Free(within Span) ([]Block, error) { return c.read(within, true) }

// HasFree reports whether Free would find anything.
func (c *Cursor) HasFree(within Span) bool {
	c.log.store.mutex.Lock()
	defer c.log.store.mutex.Unlock()
	e, _ := c.seek(within, true)
	return e != nil
}

func (c *Cursor) read(within Span, onlyFree bool) ([]Block, error) {
	s := c.log.store
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if e, wanted := c.seek(within, onlyFree); e != nil && s.fault == nil {
		return s.blocksOf(e, wanted)
	}
	return nil, s.fault
}

// seek returns the first extent with wanted messages, and what lists those in a part of it.
func (c *Cursor) seek(within Span, onlyFree bool) (e *extent, wanted func(Span) Spans) {
	l := c.log
	within.End = min(within.End, l.visible)
	wanted = func(part Span) Spans {
		w := e.waits[c]
		first, end := e.clip(Span{max(part.First, within.First), min(part.End, within.End)})
		if onlyFree {
			return w.waiting.appendSpans(nil, w.taken, first, end, e.first)
		}
		return w.waiting.appendSpans(nil, nil, first, end, e.first)
	}
	for i := l.find(within.First); i < len(l.extents) && l.extents[i].first < within.End; i++ {
		if e = l.extents[i]; e.waits[c] != nil && wanted(within) != nil {
			return e, wanted
		}
	}
	return nil, nil
}

func (s *Store) blocksOf(e *extent, wanted func(Span) Spans) (blocks []Block, err error) {
	data, err := s.readRun(e.run)
	if err != nil {
		return nil, err
	}
	for first := e.first; first < e.end(); {
		payload, count, rest, err := cutFrame(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.pathOf(e.Segment), err)
		}
		span := Span{first, first + uint64(count)}
		if spans := wanted(span); spans != nil {
			blocks = append(blocks, Block{span, payload, spans})
		}
		first, data = span.End, rest
	}
	return blocks, nil
}

// clip returns the part of a span that is in the extent, counted from the extent's start.
func (e *extent) clip(span Span) (first, end int) {
	place := func(message uint64) int { return int(min(max(message, e.first), e.end()) - e.first) }
	return place(span.First), place(span.End)
}

// each visits the parts of spans in the extents that the cursor waits for, and returns the range of their indexes.
func (c *Cursor) each(spans Spans, visit func(e *extent, w *wait, first, end int)) (from, to int) {
	l := c.log
	from = len(l.extents)
	for _, span := range spans {
		for i := l.find(span.First); i < len(l.extents) && l.extents[i].first < span.End; i++ {
			if e := l.extents[i]; e.waits[c] != nil {
				first, end := e.clip(span)
				visit(e, e.waits[c], first, end)
				from, to = min(from, i), max(to, i+1)
			}
		}
	}
	return min(from, to), to
}

// Take keeps messages from other readers, and returns those that were still free. That is not stored.
func (c *Cursor) Take(spans Spans) (taken Spans) {
	c.log.store.mutex.Lock()
	defer c.log.store.mutex.Unlock()
	c.each(spans, func(e *extent, w *wait, first, end int) {
		taken = w.waiting.appendSpans(taken, w.taken, first, end, e.first)
		w.taken = w.taken.with(first, end)
	})
	return taken
}

// Return frees messages that were taken.
func (c *Cursor) Return(spans Spans) {
	c.log.store.mutex.Lock()
	defer c.log.store.mutex.Unlock()
	c.each(spans, func(_ *extent, w *wait, first, end int) { w.taken.clear(first, end) })
	c.returns++
	c.log.wake()
}

// Done ends the wait for messages. It may be repeated.
func (c *Cursor) Done(spans Spans) {
	c.log.store.mutex.Lock()
	defer c.log.store.mutex.Unlock()
	c.done(spans)
}

func (c *Cursor) done(spans Spans) {
	var saved *extent
	c.log.trim(c.each(spans, func(e *extent, w *wait, first, end int) {
		cleared := w.waiting.clear(first, end)
		c.count -= int64(cleared)
		if w.count -= cleared; w.count == 0 {
			delete(e.waits, c)
		}
		if cleared > 0 && c.lasting && e != saved {
			c.log.saveExtent(e)
			saved = e
		}
	}))
}

// Drop removes the cursor, and the messages that only it waited for.
func (c *Cursor) Drop() {
	c.log.store.mutex.Lock()
	defer c.log.store.mutex.Unlock()
	if c.log.cursors[c.name] != c {
		return
	}
	c.done(Spans{{0, c.log.next}})
	if delete(c.log.cursors, c.name); c.lasting {
		c.log.save()
	}
}
