package state

import (
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/column"
)

// Bag holds a relation's rows, listed by key in order of arrival. Read a batch of changes, and then
// Add, Remove or Skip each of its rows.
type Bag struct {
	*Store
	Links
	// Keys has the keys of the batch last read.
	Keys   *Keys
	groups Index[List]
	slots  []int32

	// Where rows leave in no fixed order, twins finds the oldest row that equals a leaving one.
	whole     *Keys
	twins     Index[List]
	twinLinks Links
}

// NewBag makes a bag. With inOrder, a row that leaves is always the oldest of its key.
func NewBag(types []lang.Type, keys []int, inOrder bool) *Bag {
	return NewBagIn(NewStore(types), keys, inOrder)
}

// NewBagIn is NewBag for a given store, which is empty.
func NewBagIn(store *Store, keys []int, inOrder bool) *Bag {
	b := &Bag{Store: store, Keys: NewKeys(keys)}
	if !inOrder {
		b.whole = NewKeys(Live(store.Types()))
	}
	return b
}

// IdentifyBy says that no two rows agree in some columns, so that a row that leaves can be found by those alone.
func (b *Bag) IdentifyBy(columns []int) { b.whole = NewKeys(columns) }

// Read starts on a batch. The slots of removed rows are valid until then.
func (b *Bag) Read(changes *column.Batch) {
	b.slots = b.Put(changes)
	b.Keys.Read(changes)
	if b.whole != nil {
		b.whole.Read(changes)
	}
}

// Add takes in a row and returns its slot.
func (b *Bag) Add(row int) int32 {
	slot := b.slots[row]
	group := b.groups.Add(b.Keys, row)
	b.Push(&b.groups.Values[group], slot)
	if b.whole != nil {
		twins := b.twins.Add(b.whole, row)
		b.twinLinks.Push(&b.twins.Values[twins], slot)
	}
	return slot
}

// Remove takes out the oldest row that equals the given one, and returns its slot, or None if there is none.
func (b *Bag) Remove(row int) int32 {
	b.Skip(row)
	group := b.groups.Find(b.Keys, row)
	if group == None {
		return None
	}
	list := &b.groups.Values[group]
	slot := list.Head
	if b.whole != nil {
		twins := b.twins.Find(b.whole, row)
		if twins == None {
			return None
		}
		slot = b.twinLinks.Pop(&b.twins.Values[twins])
		if b.twins.Values[twins].Len == 0 {
			b.twins.Remove(twins)
		}
	}
	b.Links.Remove(list, slot)
	if list.Len == 0 {
		b.groups.Remove(group)
	}
	b.Drop(slot)
	return slot
}

// Skip passes over a row.
func (b *Bag) Skip(row int) { b.Drop(b.slots[row]) }

// Apply adds or removes a row by its sign, and returns the slot.
func (b *Bag) Apply(row int, sign int8) int32 {
	if sign == column.Enter {
		return b.Add(row)
	}
	return b.Remove(row)
}

// First returns the oldest row that has the key of a row of keys, or None. Next gives the others.
func (b *Bag) First(keys *Keys, row int) int32 {
	group := b.groups.Find(keys, row)
	if group == None {
		return None
	}
	return b.groups.Values[group].Head
}

// Clear removes all rows.
func (b *Bag) Clear() {
	for group := range b.groups.All() {
		b.dropped = b.AppendTo(b.dropped, b.groups.Values[group])
	}
	b.groups.Clear()
	b.twins.Clear()
}

// Empty reports whether the bag holds no row.
func (b *Bag) Empty() bool { return b.groups.Len() == 0 }

// AppendSlots adds the slots of all rows to a slice: each key's in order, but the keys in none.
func (b *Bag) AppendSlots(slots []int32) []int32 {
	for group := range b.groups.All() {
		slots = b.AppendTo(slots, b.groups.Values[group])
	}
	return slots
}

// Save returns the rows.
func (b *Bag) Save() *column.Batch { return b.Copy(b.AppendSlots(nil)) }

// Load takes in saved rows, and lends their slots.
func (b *Bag) Load(rows *column.Batch) []int32 {
	b.Read(rows)
	for row := range rows.Len() {
		b.Add(row)
	}
	return b.slots
}
