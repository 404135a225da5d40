//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/lang"
)

const consoleToken = "a-token-for-the-console"

// markup would leave its mark on the page, and ask for a picture, if it were ever more than text.
const markup = `<b id=injected><img src=/picture onerror=alert(1)><script>alert(2)</script>`

// consoleSite is a server with a webhook that fails until it is mended, and a browser that has signed in.
type consoleSite struct {
	*browser
	address, state string
	server         *served
	hook           *httptest.Server
	mended         atomic.Bool
	delivered      Transcript
}

func openConsole(t *testing.T) *consoleSite {
	c := &consoleSite{browser: startBrowser(t), address: "127.0.0.1:0", state: t.TempDir()}
	c.hook = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !c.mended.Load() {
			http.Error(w, markup, http.StatusBadGateway)
		} else if _, err := io.Copy(&c.delivered, r.Body); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(c.hook.Close)
	t.Setenv("WEIR_TOKEN", consoleToken)
	c.serve()
	c.do(chromedp.Navigate(c.server.url))
	c.signIn()
	return c
}

// serve takes any free port, and after that the same one.
func (c *consoleSite) serve() {
	c.server = startServer(c.TB, consoleToken, "--listen", c.address, "--state", c.state, "--allow-host", c.hook.Listener.Addr().String())
	c.address = strings.TrimPrefix(c.server.url, "http://")
}

func (c *consoleSite) signIn() {
	c.Helper()
	c.fill("#token", consoleToken)
	c.do(chromedp.KeyEvent(kb.Enter))
	c.shows("#connection", "Connected")
}

func (c *consoleSite) open(view string) {
	c.Helper()
	c.press("nav a", view)
	c.shows("nav a[aria-current]", view)
}

func (c *consoleSite) run(script string) {
	c.Helper()
	c.open("Editor")
	c.fill("textarea", script)
	c.do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl)))
	c.shows("#verdict", "Applied")
}

// showsAsText waits for the markup in an element, and checks that it has made none.
func (c *consoleSite) showsAsText(selector string) {
	c.Helper()
	c.shows(selector, markup)
	c.holds(`!document.querySelector("#injected, body script, img[src='/picture']")`)
}

func TestConsole(t *testing.T) {
	c := openConsole(t)
	c.hasEmptyStates()
	c.chartsThePayments()
	c.marksErrorsInPlace()
	c.updatesARelationInPlace()
	c.settlesFaults()
	c.showsMarkupAsText()
	c.runsItsExamples()
	// Chromium logs each refusal as an error. These are the sign-in page, and the scripts that were wrong on purpose.
	refused := ": Failed to load resource: the server responded with a status of "
	c.keptTo(c.server.url, c.server.url+"/"+refused+"401", "/readyz"+refused+"401", "/v1/check"+refused+"400")
	c.outlivesTheServer()
}

func (c *consoleSite) hasEmptyStates() {
	for view, title := range map[string]string{"Network": "Nothing flows yet", "Queries": "No queries yet", "Bad rows": "No bad rows",
		"Subscriptions": "No subscriptions", "Faults": "No faults", "Cluster": "No application"} {
		c.open(view)
		c.shows(".empty h2", title)
	}
}

func (c *consoleSite) chartsThePayments() {
	c.open("Editor")
	c.shows(".sheet pre", "totalCountTPS")
	c.press("button", "Run")
	c.shows(".chart figcaption", "totalCountTPS")
	// The sample has 100 payments a second.
	c.shows(".reading b", "100")
	c.changes(`document.querySelector(".chart time").textContent`)
	c.changes(`document.querySelector(".chart canvas").toDataURL()`)

	c.open("Network")
	c.holds(`document.querySelector(".edge.flowing") !== null`)
	c.press(".node.source", "payments")
	c.shows(".details", "demo://payments")
	c.press(".details a", "tps")
	c.shows("h1", "tps")
	c.press("button", "Pause")
	c.shows("h1", "paused")
	c.press("button", "Why")
	c.shows("#why", "It is paused")
	c.press("button", "Resume")
	c.shows("h1", "running")
}

func (c *consoleSite) marksErrorsInPlace() {
	c.open("Editor")
	// These characters differ in their counts of bytes and of UTF-16 units.
	c.fill("textarea", "-- 💳\nSELECT 'é💳💳', amout FROM payments;")
	c.shows("#verdict", "Line 2, column 15")
	c.holds(`[...document.querySelectorAll(".mistake")].map(e => e.textContent).join("") === "amout"`)
	c.press("#verdict button", "Line 2")
	c.do(chromedp.KeyEvent("amount"))
	c.shows("#verdict", "No errors")
	c.holds(`document.querySelector(".mistake") === null`)
	c.press("button", "Run")
	c.shows(".live td", "é💳💳")
	c.press("button", "Stop")
	c.shows(".live .pill", "stopped")
}

func (c *consoleSite) updatesARelationInPlace() {
	c.run(`CREATE TABLE accounts (name VARCHAR PRIMARY KEY, id BIGINT, balance DECIMAL(18,2));
		INSERT INTO accounts VALUES ('a', 9007199254740993, 1234567890123456.10), ('b', 2, NULL);
		CREATE QUERY balances AS SELECT * FROM accounts;`)
	rows := `[...document.querySelectorAll(".live tbody tr")].map(row => [...row.cells].map(cell => cell.textContent)).join(" ")`
	c.holds(rows + ` === "a,9007199254740993,1234567890123456.10 b,2,NULL"`)
	c.server.submit("UPDATE accounts SET balance = 0.50 WHERE name = 'a';")
	c.holds(rows + ` === "a,9007199254740993,0.50 b,2,NULL"`)
	c.shows(".reading b", "9,007,199,254,740,993")
	c.server.submit("DELETE FROM accounts WHERE name = 'a';")
	c.holds(rows + ` === "b,2,NULL"`)
}

func (c *consoleSite) settlesFaults() {
	c.run(fmt.Sprintf(`CREATE STREAM invoices (note VARCHAR);
		INSERT INTO '%s' WITH (retries = 0) SELECT * FROM invoices;
		INSERT INTO invoices VALUES ('%s'), ('second'), ('third');`, c.hook.URL, markup))
	c.open("Faults")
	c.showsAsText("td code")
	c.showsAsText("td small.bad")
	c.shows("nav a[aria-current] .pill", "3")
	c.press("td button", "Retry")
	c.showsAsText("#toasts .bad")
	c.shows("td", "2 attempts")

	c.press("td button", "Abort")
	c.press("dialog button", "Abort")
	c.shows("tr:first-child code", "second")
	c.mended.Store(true)
	c.press("td button", "Retry")
	c.shows("tr:first-child code", "third")
	c.press("button", "Retry all")
	c.shows(".empty h2", "No faults")
	Until(c, func() string {
		if got := strings.ReplaceAll(c.delivered.String(), "\n", ""); got != `{"note":"second"}{"note":"third"}` {
			return "the webhook got " + got
		}
		return ""
	})
}

func (c *consoleSite) showsMarkupAsText() {
	// The name also tries the quoting of statements and of addresses.
	name := markup + " `; DROP QUERY tps; -- 100%#?"
	c.run(fmt.Sprintf(`CREATE STREAM notes (note VARCHAR, n BIGINT) FROM 'topic://notes' WITH (durable = 'clerk', selector = "note = '%s'");
		CREATE QUERY %s AS SELECT note, n AS %s FROM notes WHERE note <> 'not %s';`, markup, lang.QuoteName(name), lang.QuoteName(markup), markup))
	c.shows(".live .pill", "live")
	publish := func(n string) {
		c.server.call(http.MethodPost, "/v1/topics/notes/messages?properties=note", fmt.Sprintf(`{"note":%q,"n":%s}`, markup, n))
	}
	publish("1")
	for _, place := range []string{".sheet pre", ".live h2", ".live th", ".live td", ".chart figcaption", ".reading span"} {
		c.showsAsText(place)
	}
	c.fill("textarea", "SELECT * FROM "+lang.QuoteName("no "+markup)+";")
	c.showsAsText("#verdict")
	c.run(fmt.Sprintf("SELECT '%s' AS x; SHOW QUERIES;", markup))
	c.showsAsText("[aria-label=Rows] td")
	c.showsAsText("[aria-label=Report] td")

	publish(literal("no number"))
	c.open("Bad rows")
	c.showsAsText("td code")

	c.open("Network")
	c.press("button", "Operators")
	c.showsAsText(".node.operator")
	c.press(".node.query", markup)
	c.showsAsText(".details h2")
	c.showsAsText(".details pre")

	c.open("Queries")
	c.press("td a", markup)
	c.showsAsText("h1")
	c.holds("location.hash === '#/queries/' + encodeURIComponent(" + literal(name) + ")")
	c.press("button", "Why")
	c.showsAsText("#why pre")
	c.press("button", "Pause")
	c.shows("h1", "paused")

	publish("2")
	c.open("Subscriptions")
	c.showsAsText("td code")
	c.press("td a", "Pending messages")
	c.shows("h1", "clerk")
	c.showsAsText("td code")
	c.shows("td code", `"n":2`)

	c.open("Queries")
	c.press("td a", markup)
	c.shows("h1", markup)
	c.press("button", "Drop")
	c.showsAsText("dialog h2")
	c.press("dialog button", "Drop")
	c.shows(".empty h2", "no such query")
	c.open("Queries")
	c.shows("td a", "tps")
}

func (c *consoleSite) runsItsExamples() {
	c.open("Editor")
	for i, result := range []string{"totalCountTPS", "turnover", "earned", "theft", "Top 3"} {
		c.holds(fmt.Sprintf(`(menu => (menu.selectedIndex = %d, menu.dispatchEvent(new Event("change"))))(document.querySelector("[aria-label=Examples]"))`, i+1))
		c.press("button", "Run")
		c.shows("#output :is(th, pre)", result)
	}
}

func (c *consoleSite) outlivesTheServer() {
	c.open("Queries")
	c.press("td a", "tps")
	c.shows(".live .pill", "live")
	c.server.kill()
	c.shows("#outage", "does not answer")
	c.shows(".live .pill", "reconnecting")
	// A session ends with its server, and the page comes back to the same view.
	c.serve()
	c.signIn()
	c.shows("h1", "tps")
	c.shows(".reading b", "100")
}
