package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestSelectorGroupsAreReadApartOrAsOneButNotBoth(t *testing.T) {
	onEveryBroker(t, false, func(m messaging) {
		topic := m.topic()
		declared := fmt.Sprintf("CREATE STREAM o (id BIGINT) FROM '%s' PARTITION BY SELECTOR (a = 'id = 1', b = 'id = 2') WITH (durable = 'd', stop = 'latest');", topic)
		publish := fmt.Sprintf("INSERT INTO '%s' WITH (properties = 'id') SELECT 2 AS id", topic)
		run := func(status int, script, want string, flags ...string) {
			m.Helper()
			if said := weirPrints(m, status, append([]string{"run", "--state", m.state, "-e", declared + script}, flags...)...); !strings.Contains(said, want) {
				m.Errorf("%s %s says %q, and not %q", flags, script, said, want)
			}
		}
		const read, paused = "SELECT id FROM o", "CREATE QUERY q AS SELECT id FROM o; PAUSE QUERY q"
		run(0, read, "")
		m.prints(publish)
		for _, script := range []string{read, paused} {
			run(1, script, "the subscription d reads all", "--group", "b")
		}
		run(0, read, `{"id":2}`)

		run(0, "DROP SUBSCRIPTION d;"+read, "", "--group", "b")
		m.prints(publish)
		for _, script := range []string{read, paused} {
			run(1, script, "the subscription d.b reads")
		}
		run(0, read, `{"id":2}`, "--group", "b")
	})
}
