package pattern

import (
	"container/heap"

	"github.com/weir-cql/weir/runtime/state"
)

// timer is when something numbered id is due. Order settles ties.
type timer struct {
	due, order int64
	id         int32
}

// timers is a heap with at most one timer for each number.
type timers struct {
	heap []timer
	// places has each number's index in the heap plus 1, or 0.
	places []int32
}

func (t *timers) Len() int { return len(t.heap) }

func (t *timers) Less(i, j int) bool {
	a, b := &t.heap[i], &t.heap[j]
	return a.due < b.due || a.due == b.due && a.order < b.order
}

func (t *timers) Swap(i, j int) {
	t.heap[i], t.heap[j] = t.heap[j], t.heap[i]
	t.places[t.heap[i].id], t.places[t.heap[j].id] = int32(i+1), int32(j+1)
}

// Push and Pop only complete heap.Interface: set and cancel resize the heap without boxing a timer.
func (t *timers) Push(any) {}
func (t *timers) Pop() any { return nil }

func (t *timers) find(id int32) (timer, bool) {
	if int(id) >= len(t.places) || t.places[id] == 0 {
		return timer{}, false
	}
	return t.heap[t.places[id]-1], true
}

func (t *timers) set(added timer) {
	if old, found := t.find(added.id); old == added {
		return
	} else if !found {
		t.heap, t.places = append(t.heap, added), state.Reach(t.places, added.id)
		t.places[added.id] = int32(len(t.heap))
	}
	at := int(t.places[added.id] - 1)
	t.heap[at] = added
	heap.Fix(t, at)
}

func (t *timers) cancel(id int32) {
	if _, found := t.find(id); !found {
		return
	}
	at, last := int(t.places[id]-1), len(t.heap)-1
	t.Swap(at, last)
	t.heap, t.places[id] = t.heap[:last], 0
	if at < last {
		heap.Fix(t, at)
	}
}

// next takes out the first timer, if it is due by some moment.
func (t *timers) next(by int64) (timer, bool) {
	if len(t.heap) == 0 || t.heap[0].due > by {
		return timer{}, false
	}
	first := t.heap[0]
	t.cancel(first.id)
	return first, true
}
