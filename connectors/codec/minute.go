package codec

import "strings"

// minute remembers the last ISO time of a column. The next mostly differs only in its seconds, and
// then needs no calendar.
type minute struct {
	// head is such as "2026-03-25T10:00:", and zone is what follows the seconds.
	head  [17]byte
	zone  string
	start int64
}

// cutSeconds reads the seconds of a time that has them where ISO 8601 does.
func cutSeconds(text string) (nanos int64, zone string, ok bool) {
	if len(text) < 19 || text[17]-'0' > 5 || !isDigit(text[18]) {
		return 0, "", false
	}
	nanos = int64(text[17]-'0')*10 + int64(text[18]-'0')
	i, places := 19, 0
	if len(text) > 20 && text[19] == '.' && isDigit(text[20]) {
		for i = 20; i < len(text) && places < 9 && isDigit(text[i]); i, places = i+1, places+1 {
			nanos = nanos*10 + int64(text[i]-'0')
		}
	}
	return nanos * int64(tenTo[9-places]), text[i:], true
}

// at returns the time of a text within the minute.
func (m *minute) at(text string) (nanos int64, ok bool) {
	if m.start == 0 || len(text) < len(m.head) || text[:len(m.head)] != string(m.head[:]) {
		return 0, false
	}
	nanos, zone, ok := cutSeconds(text)
	return m.start + nanos, ok && zone == m.zone
}

// remember takes a text and its time.
func (m *minute) remember(text string, nanos int64) {
	// Before 1973 some zones changed within a minute, and the last minute of all is not whole.
	const from, to = 1e17, 9e18
	seconds, zone, ok := cutSeconds(text)
	if !ok || text[4] != '-' || text[13] != ':' || text[16] != ':' || text[11:13] == "24" ||
		nanos < from || nanos > to || startsWithDigit(zone) || strings.HasPrefix(zone, ",") {
		return
	}
	if m.start, m.head = nanos-seconds, [17]byte([]byte(text[:17])); zone != m.zone {
		m.zone = strings.Clone(zone)
	}
}
