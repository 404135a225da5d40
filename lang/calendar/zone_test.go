package calendar

import "testing"

func TestAZoneIsReadOnce(t *testing.T) {
	const want = 1_774_429_200e9 // 09:00 in UTC
	allocations := testing.AllocsPerRun(10, func() {
		if got, err := Parse("2026-03-25 10:00 Europe/Berlin", nil); got != want || err != nil {
			t.Fatalf("got %d, %v", got, err)
		}
	})
	if allocations > 0 {
		t.Errorf("a time with a zone's name takes %v allocations", allocations)
	}
}

func TestNamesOfNoZone(t *testing.T) {
	for _, name := range []string{"", "Local", "Mars/Olympus"} {
		if zone := Zone(name); zone != nil {
			t.Errorf("%q is the zone %v", name, zone)
		}
	}
}
