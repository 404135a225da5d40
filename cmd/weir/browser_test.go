//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	. "github.com/weir-cql/weir/connectors/testkit"
)

// browser is a tab of headless Chromium. It records what the page requests, and the errors of its console.
type browser struct {
	testing.TB
	tab context.Context

	mutex    sync.Mutex
	requests []string
	errors   []string
}

func startBrowser(t testing.TB) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("needs chromium on PATH")
	}
	// The defaults stop background networking, and give up the sandbox only as root.
	allocator, release := chromedp.NewExecAllocator(context.Background(), slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 1200), chromedp.StartTimeout(Patience),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})...)
	t.Cleanup(release)
	tab, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	b := &browser{TB: t, tab: tab}
	if err := chromedp.Listen(tab, b.record); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _, errors := b.recorded(); t.Failed() {
			t.Logf("the page says:\n%s\nits errors: %q", b.evaluate("document.body.innerText"), errors)
		}
	})
	return b
}

func (b *browser) record(event any) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, event.Request.URL)
	case *runtime.EventExceptionThrown:
		b.errors = append(b.errors, event.ExceptionDetails.Text+" "+event.ExceptionDetails.Exception.Description)
	case *runtime.EventConsoleAPICalled:
		b.errors = append(b.errors, "the page called console."+string(event.Type))
	case *log.EventEntryAdded:
		if event.Entry.Level == "error" {
			b.errors = append(b.errors, event.Entry.URL+": "+event.Entry.Text)
		}
	}
}

func (b *browser) recorded() (requests, errors []string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.requests), slices.Clone(b.errors)
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.tab, Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

// evaluate returns an expression's value as text. A failure is text too, since a page that is loading has them.
func (b *browser) evaluate(expression string) string {
	ctx, cancel := context.WithTimeout(b.tab, Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		return err.Error()
	}
	return value
}

func literal(text string) string {
	// A string always has a JSON form.
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// shown is an expression for the visible elements that a selector takes.
func shown(selector string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].filter(e => e.checkVisibility())", literal(selector))
}

func (b *browser) holds(condition string) {
	b.Helper()
	Until(b, func() string {
		if got := b.evaluate(condition); got != "true" {
			return condition + " gives " + got
		}
		return ""
	})
}

// shows waits until a visible element has some text.
func (b *browser) shows(selector, text string) {
	b.Helper()
	b.holds(fmt.Sprintf("%s.some(e => e.textContent.includes(%s))", shown(selector), literal(text)))
}

// changes waits until an expression has another value than it has now.
func (b *browser) changes(expression string) {
	b.Helper()
	b.holds(fmt.Sprintf("String(%s) !== %s", expression, literal(b.evaluate(expression))))
}

// press waits for a button or a link with some text, and works it by keyboard, which a page that moves cannot upset.
// One that is replaced before the key comes is found again.
func (b *browser) press(selector, text string) {
	b.Helper()
	Eventually(b, selector+" takes the key", func() bool {
		b.holds(fmt.Sprintf(`(e => (window.pressed = false, e?.focus(), e === document.activeElement && (e.onkeydown = () => void (pressed = true), true)))(
			%s.find(e => e.textContent.includes(%s)))`, shown(selector), literal(text)))
		b.do(chromedp.KeyEvent(kb.Enter))
		return b.evaluate("window.pressed") != "false"
	})
}

// fill replaces the text of a field, as pasting does.
func (b *browser) fill(selector, text string) {
	b.Helper()
	b.holds(fmt.Sprintf("%s.some(e => (e.focus(), e.select(), true))", shown(selector)))
	if _, err := chromedp.Call(b.tab, input.InsertText, input.InsertTextParams{Text: text}); err != nil {
		b.Fatal(err)
	}
}

// keptTo checks that the page asked only one origin, and had no error but those that contain one of some texts.
func (b *browser) keptTo(origin string, expected ...string) {
	b.Helper()
	requests, errors := b.recorded()
	if !slices.Contains(requests, origin+"/v1/status") {
		b.Errorf("the requests were not recorded: %q", requests)
	}
	for _, address := range requests {
		if !strings.HasPrefix(address, origin+"/") && !strings.HasPrefix(address, "data:") {
			b.Errorf("the page asked for %s", address)
		}
	}
	for _, text := range errors {
		if !slices.ContainsFunc(expected, func(part string) bool { return strings.Contains(text, part) }) {
			b.Errorf("the browser's console has the error %s", text)
		}
	}
}
