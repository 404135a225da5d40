package cluster

import (
	"slices"
	"sort"
)

// content is a file's bytes in extents, so that they are not copied as it grows.
type content struct {
	full []extent
	// last follows those, at an offset.
	last   []byte
	lastAt int64
}

type extent struct {
	at   int64
	data []byte
}

// smallExtent is the size up to which short writes are gathered in one extent.
const smallExtent = 32 << 10

func (c *content) size() int64 { return c.lastAt + int64(len(c.last)) }

// adopt adds data that nobody changes any more.
func (c *content) adopt(data []byte) {
	if len(c.last)+len(data) <= smallExtent {
		c.last = append(c.last, data...)
	} else if len(data) > 0 {
		if len(c.last) > 0 {
			c.full = append(c.full, extent{c.lastAt, c.last})
		}
		c.lastAt, c.last = c.size(), slices.Clip(data)
	}
}

// from lends the bytes from an offset to the end of their extent.
func (c *content) from(offset int64) []byte {
	if offset >= c.lastAt {
		return c.last[min(offset, c.size())-c.lastAt:]
	}
	e := c.full[sort.Search(len(c.full), func(i int) bool { return c.full[i].at > offset })-1]
	return e.data[offset-e.at:]
}

// truncate leaves alone what has been lent.
func (c *content) truncate(size int64) {
	if size >= c.size() {
		return
	}
	for size < c.lastAt {
		e := c.full[len(c.full)-1]
		c.full, c.last, c.lastAt = slices.Clip(c.full[:len(c.full)-1]), e.data, e.at
	}
	c.last = slices.Clip(c.last[:size-c.lastAt])
}

// appendTo adds the bytes from one offset up to another, or to the end if that is sooner.
func (c *content) appendTo(dst []byte, from, to int64) []byte {
	for to = min(to, c.size()); from < to; {
		data := c.from(from)
		data = data[:min(int64(len(data)), to-from)]
		dst, from = append(dst, data...), from+int64(len(data))
	}
	return dst
}
