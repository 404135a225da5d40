//go:build unix

package main

import "testing"

func TestStateOutlastsTheREPL(t *testing.T) {
	t.Parallel()
	term := startTerminal(t, t.TempDir(), 40, nil, "weir", "--state", "state")
	term.expectPrompt()
	term.do("CREATE STREAM o (n INT) FROM 'topic://orders' WITH (durable = 'billing'); CREATE QUERY billed AS SELECT n FROM o;", `billed runs in the background`)
	term.do("PAUSE QUERY billed; INSERT INTO 'topic://orders' (n) VALUES (41), (42);", `Wrote 2 rows`)
	term.press(ctrlD)
	term.expectExit()

	term = startTerminal(t, term.folder, 40, nil, "weir", "--state", "state")
	term.expectPrompt()
	term.do("SHOW QUERIES; SHOW SUBSCRIPTIONS; SHOW FAULTS;", `^billed +paused(?s:.*)^billing +topic://orders +0 +2$`)
	term.completes("SHOW PENDING bi", "SHOW PENDING billing")
	term.enter(";")
	term.expect(`\{"n":42\}`)
	term.do("RESUME QUERY billed;", "RESUME")
	term.enter(`\watch billed`)
	term.expect(`^ +41\n +42$`)
}
