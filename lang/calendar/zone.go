package calendar

import (
	"strings"
	"sync"
	"time"
)

// mostZones is more than there are, and bounds the memory of names that spell one zone in many ways.
const mostZones = 2000

var zones = struct {
	sync.RWMutex
	byName map[string]*time.Location
}{byName: map[string]*time.Location{}}

// Zone returns the zone with a name such as Europe/Berlin or UTC, or nil. It reads each zone's rules only once.
// The machine's own zone is not to be had, as results would differ from one machine to the next.
func Zone(name string) *time.Location {
	zones.RLock()
	zone := zones.byName[name]
	zones.RUnlock()
	if zone != nil || name == "" || name == "Local" {
		return zone
	}
	name = strings.Clone(name) // It may be borrowed.
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	zones.Lock()
	defer zones.Unlock()
	if len(zones.byName) == mostZones {
		clear(zones.byName)
	}
	zones.byName[name] = zone
	return zone
}
