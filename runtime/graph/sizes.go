package graph

import (
	"reflect"

	"github.com/weir-cql/weir/planner/plan"
)

// Sizes returns about how many bytes each node holds. It reads all state, so it is for a crisis.
func (g *Graph) Sizes() map[*plan.Node]int64 {
	sizes := map[*plan.Node]int64{}
	// What belongs to the whole graph is marked as seen, so that no node is charged for it.
	m := measurer{reflect.ValueOf(g).Pointer(): true}
	for _, n := range g.nodes {
		m[reflect.ValueOf(n.plan).Pointer()], m[reflect.ValueOf(n).Pointer()] = true, true
	}
	for _, n := range g.nodes {
		sizes[n.plan] = m.beyond(reflect.ValueOf(n.op)) + m.beyond(reflect.ValueOf(n.edges))
	}
	return sizes
}

// measurer marks the addresses that have been counted.
type measurer map[uintptr]bool

// sampledItems is how many items of a long slice stand for all.
const sampledItems = 256

// beyond returns the size of what a value points to.
func (m measurer) beyond(v reflect.Value) (size int64) {
	switch v.Kind() {
	case reflect.String:
		return int64(v.Len())
	case reflect.Interface:
		return m.beyond(v.Elem())
	case reflect.Pointer:
		if !v.IsNil() && !m[v.Pointer()] {
			m[v.Pointer()] = true
			return int64(v.Type().Elem().Size()) + m.beyond(v.Elem())
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			size += m.beyond(field)
		}
	case reflect.Slice, reflect.Array:
		stride := max(v.Len()/sampledItems, 1)
		for i := 0; i < v.Len(); i += stride {
			size += m.beyond(v.Index(i)) * int64(stride)
		}
		if v.Kind() == reflect.Slice {
			size += int64(v.Cap()) * int64(v.Type().Elem().Size())
		}
	case reflect.Map:
		return 2 * int64(v.Len()) * int64(v.Type().Key().Size()+v.Type().Elem().Size())
	}
	return size
}
