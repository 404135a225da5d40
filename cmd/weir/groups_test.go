package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/weir-cql/weir/connectors/testkit"
)

// sitesTopic returns a declaration with room for groups and options, and a way to publish ids, the odd ones at site 1.
func sitesTopic(t *testing.T) (declare func(groups, options string) string, publish func(ids ...int)) {
	name := freshName()
	address := "kafka://" + sharedKafka(t) + "/" + name
	declare = func(groups, options string) string {
		if groups != "" {
			groups = "PARTITION BY SELECTOR (" + groups + ")"
		}
		return fmt.Sprintf("CREATE STREAM s (id BIGINT) FROM '%s' %s WITH (durable = '%s'%s); SELECT id FROM s", address, groups, name, options)
	}
	return declare, func(ids ...int) {
		for _, id := range ids {
			// With a state folder, a transaction's marker follows the message.
			weirPrints(t, 0, "run", "--state", t.TempDir(), "-e", fmt.Sprintf("INSERT INTO '%s' (id, site) VALUES (%d, %d)", address, id, id%2))
			Eventually(t, "the marker is written", func() bool {
				return strings.Contains(strings.Join(results(t, sharedKafka(t), name), ""), fmt.Sprintf(`{"id":%d,`, id))
			})
		}
	}
}

// getsOnly runs a live script until it has printed some ids, and checks that it prints no others.
func getsOnly(t *testing.T, script string, ids ...int) {
	t.Helper()
	var want []string
	for _, id := range ids {
		want = append(want, fmt.Sprintf(`{"id":%d}`+"\n", id))
	}
	p := startProcess(t, "run", "-e", script)
	p.printsOnly(want...)
	time.Sleep(time.Second)
	p.stop()
	p.printsOnly(want...)
}

func TestEditedGroupsNeitherSkipNorRepeat(t *testing.T) {
	t.Parallel()
	declare, publish := sitesTopic(t)
	const groups, stop = "even = 'site = 0', odd = 'site = 1'", ", stop = 'latest'"
	publish(1, 2)
	weirPrints(t, 0, "run", "-e", declare(groups, stop))
	publish(3, 4)
	getsOnly(t, declare(groups, ""), 3, 4)
	if shown := weirPrints(t, 0, "run", "-e", strings.Replace(declare(groups, ""), "SELECT id FROM s", "SHOW SUBSCRIPTIONS", 1)); !strings.Contains(shown, `"pending":0}`) {
		t.Errorf("the groups have read all: %s", shown)
	}
	for _, script := range []string{declare("", ""), declare("a = 'site = 0', odd = 'site = 1'", ""), declare("even = 'site = 0'", ""), declare(groups, stop)} {
		if said := weirPrints(t, 1, "run", "-e", script); !strings.Contains(said, "other selector groups") {
			t.Errorf("%s\nsays %s", script, said)
		}
	}
	publish(5, 6)
	getsOnly(t, declare(groups+", third = 'site = 2'", ""), 5, 6)
}

func TestASelectorOnKafkaChangesOnlyWithNothingPending(t *testing.T) {
	t.Parallel()
	declare, publish := sitesTopic(t)
	const even, odd, stop = ", selector = 'site = 0'", ", selector = 'site = 1'", ", stop = 'latest'"
	publish(1, 2)
	getsOnly(t, declare("", even), 2)
	publish(3, 4)
	for _, options := range []string{odd, odd + stop, ""} {
		if said := weirPrints(t, 1, "run", "-e", declare("", options)); !strings.Contains(said, "pending under another selector") {
			t.Errorf("with %s: %s", options, said)
		}
	}
	getsOnly(t, declare("", even), 4)
	weirPrints(t, 0, "run", "-e", declare("", odd+stop))
	publish(5, 6)
	getsOnly(t, declare("", odd), 5)
	weirPrints(t, 0, "run", "-e", declare("", even+stop))
}

func TestStateInAFolderIsNotLeftBehind(t *testing.T) {
	t.Parallel()
	declare, publish := sitesTopic(t)
	publish(1)
	folder, shared := t.TempDir(), declare("", "")+"; CREATE QUERY total AS SELECT SUM(id) AS n FROM s;"
	state := filepath.Join(folder, "state")
	local := startProcess(t, "run", "--state", state, "-e", shared+"INSERT INTO '"+filepath.Join(folder, "ids.csv")+"' SELECT id FROM s")
	local.prints(`"n":1`)
	local.stop()
	if said := weirPrints(t, 1, "run", "--state", state, "-e", shared); !strings.Contains(said, "has the state of total") {
		t.Errorf("a script that no longer writes a file: %s", said)
	}
}
