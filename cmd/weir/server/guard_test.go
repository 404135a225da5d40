package server

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/weir-cql/weir/cmd/weir/server/wire"
	. "github.com/weir-cql/weir/connectors/testkit"
)

func allRoutes() []string {
	return slices.Sorted(maps.Keys((&Server{metrics: newMetrics(nil)}).routes()))
}

func TestOpenAPIHasEveryRouteAndNoOther(t *testing.T) {
	s := start(t)
	var file struct {
		Paths      map[string]map[string]yaml.Node
		Components map[string]map[string]yaml.Node
	}
	text := s.expect(200, "GET /openapi.yaml", "")
	if err := yaml.Unmarshal([]byte(text), &file); err != nil {
		t.Fatal(err)
	}
	var described []string
	for path, methods := range file.Paths {
		for method := range methods {
			described = append(described, strings.ToUpper(method)+" "+path)
		}
	}
	slices.Sort(described)
	s.same(strings.Join(described, "\n"), strings.Join(allRoutes(), "\n"))
	for _, reference := range strings.Split(text, `"#/components/`)[1:] {
		reference, _, _ = strings.Cut(reference, `"`)
		if kind, name, _ := strings.Cut(reference, "/"); file.Components[kind][name].Kind == 0 {
			t.Errorf("%s is not defined", reference)
		}
	}
}

func TestEveryRouteButOneNeedsTheToken(t *testing.T) {
	s := start(t)
	for _, route := range append(allRoutes(), "GET /keywords.json", "GET /missing", "PUT /v1/statements", "GET /healthz/../metrics", "GET /readyz?token=a+token+for+tests") {
		route, status := strings.Replace(route, "{name}", "x", 1), 401
		if route == "GET /healthz" {
			status = 200
		}
		for _, presented := range []string{"", "Bearer", "Bearer wrong", "Bearer " + secret + "x", "Bearer " + secret[:5], "Basic " + secret, secret} {
			s.expect(status, route, "CREATE STREAM s (n INT)", "Authorization", presented)
		}
	}
	s.same(s.submit("SHOW QUERIES"), "")
	s.expect(404, "POST /v1/streams/s/events", "{}")
	s.expect(200, "GET /readyz", "", "Authorization", "bearer "+secret)
}

func TestForgedHostsAreRefused(t *testing.T) {
	s := start(t, func(c *setup) { c.Names = []string{"weir.test"} })
	for _, host := range []string{"other.test", "other.test:7070", "localhost.other.test", "127.0.0.1.other.test", "192.0.2.1"} {
		s.has(s.expect(403, "GET /v1/status", "", "Host", host), "--name")
	}
	for _, host := range []string{"localhost:1", "LOCALHOST", "127.0.0.1", "[::1]:7070", "weir.test:443"} {
		s.expect(200, "GET /v1/status", "", "Host", host)
	}
	public := start(t, func(c *setup) { c.Public = true })
	public.expect(200, "GET /v1/status", "", "Host", "192.0.2.1:7070")
	public.expect(403, "GET /v1/status", "", "Host", "other.test")
}

func TestOtherOriginsAreRefused(t *testing.T) {
	s := start(t)
	for _, origin := range []string{"http://other.test", "null", "http://127.0.0.1:1", "http://" + s.address + ".other.test"} {
		s.expect(403, "POST /v1/statements", "SELECT 1", "Origin", origin)
		s.expect(403, "OPTIONS /v1/statements", "", "Origin", origin)
		s.expect(403, "GET /v1/status", "", "Origin", origin)
	}
	s.expect(403, "GET /v1/status", "", "Sec-Fetch-Site", "same-site")
	s.expect(200, "POST /v1/statements", "SELECT 1", "Origin", "http://"+s.address, "Sec-Fetch-Site", "same-origin")
	s.has(s.expect(401, "GET /", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"), "Sign in")
	s.expect(403, "GET /", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe")
}

func TestSessions(t *testing.T) {
	s := start(t)
	response := s.open("POST /v1/session", "")
	s.read(response)
	s.has(response.Header.Get("Set-Cookie"), "HttpOnly", "SameSite=Strict")
	cookie := response.Cookies()[0]
	browser := []string{"Authorization", "", "Cookie", cookie.Name + "=" + cookie.Value}
	own := append(slices.Clone(browser), "Origin", "http://"+s.address)
	s.expect(200, "GET /", "", browser...)
	s.expect(200, "POST /v1/statements", "SELECT 1", own...)
	s.expect(401, "POST /v1/statements", "SELECT 1", browser...)
	s.expect(403, "POST /v1/statements", "SELECT 1", append(browser, "Origin", "http://127.0.0.1:1")...)
	s.expect(401, "GET /v1/status", "", "Authorization", "Bearer "+cookie.Value)
	s.expect(401, "GET /v1/status", "", "Authorization", "", "Cookie", cookie.Name+"=guessed")
	// A session cannot prolong itself.
	s.expect(401, "POST /v1/session", "", own...)
	s.expect(204, "DELETE /v1/session", "", own...)
	s.expect(401, "GET /", "", browser...)

	expired, request := sessions{open: []session{{TokenOf("old"), time.Now()}}}, httptest.NewRequest(http.MethodGet, "/", nil)
	if request.AddCookie(&http.Cookie{Name: cookieName(request), Value: "old"}); expired.has(request) {
		t.Error("a session counts after its end")
	}
}

func TestAnswersCannotBeSniffedOrFramed(t *testing.T) {
	s := start(t)
	for _, route := range []string{"GET /", "GET /v1/status", "POST /v1/statements?format=table", "GET /missing"} {
		for _, presented := range []string{"", "Bearer " + secret} {
			response := s.open(route, "SELECT '<html><script>' AS `<html>`", "Authorization", presented)
			s.read(response)
			policy := response.Header.Get("Content-Security-Policy")
			s.has(policy, "default-src 'none'", "frame-ancestors 'none'")
			s.same(response.Header.Get("X-Content-Type-Options")+" "+response.Header.Get("X-Frame-Options"), "nosniff DENY")
			if strings.Contains(policy, "unsafe") || route != "GET /" && strings.Contains(response.Header.Get("Content-Type"), "html") {
				t.Errorf("%s has %v", route, response.Header)
			}
		}
	}
}

func TestOnlyAllowedFoldersAndHostsAreReached(t *testing.T) {
	allowed, other := t.TempDir(), t.TempDir()
	for _, folder := range []string{allowed, other} {
		for name, text := range map[string]string{"n.csv": "n\n7\n", "x.cql": "SELECT 8 AS n"} {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	var calls atomic.Int64
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer hook.Close()
	reaching := func(folder string) []string {
		return []string{"SELECT * FROM '" + folder + "/n.csv'", "INCLUDE '" + folder + "/x.cql'", "DESCRIBE '" + folder + "/n.csv'", "INSERT INTO '" + folder + "/out.csv' SELECT 1 AS n"}
	}
	calling := "INSERT INTO '" + hook.URL + "' SELECT 1 AS n"
	closed := start(t)
	for _, route := range []string{"POST /v1/statements", "POST /v1/statements?mode=run", "POST /v1/check", "POST /v1/requests"} {
		for _, script := range append(reaching(allowed), calling) {
			closed.has(closed.expect(403, route, script), "operator allows")
		}
	}
	closed.expect(403, "POST /v1/statements", fmt.Sprintf(`{"restricted":false,"scripts":[{"text":"SELECT * FROM 'n.csv'","folder":%q}]}`, allowed), "Content-Type", wire.SubmissionType)
	closed.same(fmt.Sprint(calls.Load()), "0")

	s := start(t, func(c *setup) {
		c.engine.Access.Folders, c.engine.Access.Hosts = []string{allowed}, []string{hook.Listener.Addr().String()}
	})
	for _, script := range append(reaching(allowed), calling) {
		s.submit(script)
	}
	s.same(s.submit("SELECT * FROM 'n.csv'")+fmt.Sprint(calls.Load()), "{\"n\":7}\n1")
	for _, script := range slices.Concat(reaching(other), reaching("../"+filepath.Base(other))) {
		s.expect(403, "POST /v1/statements", script)
	}
}

func TestSecretsStayInTheServer(t *testing.T) {
	s := start(t, func(c *setup) { c.engine.Parameters = func(string) (string, bool) { return "hunter2", true } })
	answers := s.expect(400, "POST /v1/statements", "SELECT '${HOME}'") + s.expect(400, "POST /v1/statements?mode=run", "SELECT ${HOME}")
	s.has(answers, "`HOME` has no value")
	answers += s.expect(403, "POST /v1/statements", "CREATE STREAM s FROM 'amqp://me:hunter2@"+s.address+"/topic/t'")
	s.expect(401, "GET /hunter2?token=hunter2", "", "Authorization", "Bearer hunter2")
	s.has(s.log.String(), "status=401", "status=403")
	if all := answers + s.log.String() + s.expect(200, "GET /metrics", ""); strings.Contains(all, "hunter2") || strings.Contains(all, secret) {
		t.Errorf("a secret is in\n%s", all)
	}
}

func TestLimitsOnBodies(t *testing.T) {
	s := start(t, func(c *setup) { c.Limits.Script, c.Limits.Events, c.Limits.Bodies = 100, 1000, 1500 })
	s.submit(fmt.Sprintf("%-100s", "CREATE STREAM s (n INT)"))
	s.has(s.expect(413, "POST /v1/statements", fmt.Sprintf("%-101s", "SELECT 1")), "over 100 B")
	s.expect(413, "POST /v1/topics/t/messages", strings.Repeat("{}\n", 334))
	s.expect(415, "POST /v1/streams/s/events", "{}", "Content-Encoding", "gzip")
	const events = "POST /v1/streams/s/events"
	// A declared size is refused before the body comes.
	s.has(s.rest(s.dial(head(events, "Content-Length: 99999999999\r\n"))), " 413 ")
	s.has(s.rest(s.dial(head(events, "Transfer-Encoding: chunked\r\n")+"3e9\r\n"+strings.Repeat(" ", 1001)+"\r\n0\r\n\r\n")), " 413 ")
	s.expect(431, "GET /readyz", "", "Padding", strings.Repeat("x", 2*mostHeaderBytes))

	status := func() int {
		response := s.open(events, strings.Repeat(" ", 900))
		s.read(response)
		return response.StatusCode
	}
	// Of two bodies that do not fit together, the later is refused, and that may be the unfinished one.
	Eventually(t, "an unfinished body keeps another out", func() bool {
		half := s.dial(head(events, "Content-Length: 1000\r\n") + strings.Repeat(" ", 900))
		defer func() { _ = half.Close() }()
		time.Sleep(100 * time.Millisecond)
		return status() == 429
	})
	Eventually(t, "there is room again", func() bool { return status() == 200 })
}

func TestSlowRequestsAreEndedAndLongAnswersAreNot(t *testing.T) {
	t.Parallel()
	s := start(t, func(c *setup) { c.Limits.Header, c.Limits.Request = 5*time.Second, 5*time.Second })
	rows := s.listen("POST /v1/statements", "CREATE STREAM s (n INT); SELECT * FROM s")
	defer rows.close()
	header, body := s.dial("GET /healthz HTTP/1.1\r\n"), s.dial(head("POST /v1/statements", "Content-Length: 10\r\n"))
	s.same(s.rest(header), "")
	s.has(s.rest(body), " 408 ")
	s.submit("INSERT INTO s VALUES (1)")
	rows.gives(`{"n":1}`)
}

func TestLimitsOnCounts(t *testing.T) {
	s := start(t, func(c *setup) { c.Limits.Followers, c.engine.MaxQueries = 1, 1 })
	s.submit("CREATE STREAM s (n INT); CREATE QUERY q AS SELECT * FROM s")
	s.has(s.expect(429, "POST /v1/statements", "SELECT * FROM s"), "at most 1 queries")
	s.expect(429, "POST /v1/statements?mode=run", "SELECT 1")
	first := s.listen("GET /v1/queries/q/follow", "")
	s.has(s.expect(429, "GET /v1/queries/q/follow", ""), "at most 1 followers")
	first.close()
	s.await("GET /metrics", "weir_followers 0")
	s.listen("GET /v1/queries/q/follow", "").close()

	few := start(t, func(c *setup) { c.Limits.Connections = 1 })
	held := few.dial("")
	few.has(few.expect(503, "GET /readyz", ""), "at most 1 connections")
	_ = held.Close()
	few.await("GET /readyz", "ready")
}
