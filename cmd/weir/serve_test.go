//go:build unix

package main

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-cql/weir/cmd/weir/server/wire"
	. "github.com/weir-cql/weir/connectors/testkit"
)

// served is weir serve on a free port, with a token that it has made.
type served struct {
	*process
	url, token string
}

// startServer takes the token of an earlier start, or "".
func startServer(t testing.TB, token string, args ...string) *served {
	t.Helper()
	s := &served{process: startProcess(t, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...), token: token}
	s.says("listening")
	said := s.messages.String()
	s.url = regexp.MustCompile(`https?://127\.0\.0\.1:\d+`).FindString(said)
	if shown := regexp.MustCompile(`WEIR_TOKEN=(\w+)`).FindStringSubmatch(said); (shown == nil) == (token == "") {
		t.Fatalf("the token is shown at the wrong start:\n%s", said)
	} else if shown != nil {
		s.token = shown[1]
	}
	return s
}

func (s *served) try(method, path, body string) (string, error) {
	request, err := http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, text)
	}
	return string(text), err
}

func (s *served) call(method, path, body string) string {
	s.Helper()
	text, err := s.try(method, path, body)
	if err != nil {
		s.Fatal(err)
	}
	return text
}

func (s *served) submit(script string) string {
	s.Helper()
	return s.call(http.MethodPost, "/v1/statements", script)
}

func (s *served) queries() string {
	s.Helper()
	var status wire.Status
	if err := json.Unmarshal([]byte(s.call(http.MethodGet, "/v1/status", "")), &status); err != nil {
		s.Fatal(err)
	}
	var names []string
	for _, q := range status.Queries {
		names = append(names, q.Name+":"+q.State)
	}
	return strings.Join(names, " ")
}

// holds waits until a follower of a query starts with a row.
func (s *served) holds(query, row string) {
	s.Helper()
	listening := 200 * time.Millisecond
	Until(s, func() string {
		defer func() { listening += listening / 4 }()
		request, _ := http.NewRequestWithContext(s.Context(), http.MethodGet, s.url+"/v1/queries/"+query+"/follow", nil)
		request.Header.Set("Authorization", "Bearer "+s.token)
		response, err := (&http.Client{Timeout: listening}).Do(request)
		if err != nil {
			return err.Error()
		}
		defer func() { _ = response.Body.Close() }()
		// The timeout is what ends it.
		if text, _ := io.ReadAll(response.Body); !strings.HasSuffix(string(text), `data: {"_op":"+",`+row+"}\n\n") {
			return fmt.Sprintf("%s does not hold %s:\n%s", query, row, text)
		}
		return ""
	})
}

func TestServerKeepsWhatItHasAcknowledged(t *testing.T) {
	t.Parallel()
	args := []string{"--state", t.TempDir(), "--checkpoint-every", "50ms"}
	s := startServer(t, "", args...)
	s.submit(`CREATE STREAM s (id INT); CREATE STREAM m (id INT) FROM 'queue://m';
		CREATE QUERY events AS SELECT COUNT(*) = COUNT(DISTINCT id) AS once, COUNT(*) FILTER (WHERE id > 0) AS n FROM s;
		CREATE QUERY messages AS SELECT COUNT(*) = COUNT(DISTINCT id) AS once, COUNT(*) FILTER (WHERE id > 0) AS n FROM m`)
	routes, acknowledged := []string{"/v1/streams/s/events", "/v1/queues/m/messages"}, 0
	var noise atomic.Int64
	for round := range 5 {
		// Events with negative ids are in flight at the kill, and may be stored or not, but never twice.
		var others sync.WaitGroup
		for _, route := range routes {
			others.Go(func() {
				for err := error(nil); err == nil; {
					_, err = s.try(http.MethodPost, route, fmt.Sprintf(`{"id":%d}`, noise.Add(-1)))
				}
			})
		}
		for range 10 + 13*round {
			acknowledged++
			for _, route := range routes {
				s.call(http.MethodPost, route, fmt.Sprintf(`{"id":%d}`, acknowledged))
			}
		}
		s.submit(fmt.Sprintf("CREATE TABLE t%d (n INT); INSERT INTO t%[1]d VALUES (%[1]d)", round))
		if round == 3 {
			s.stop()
			s.says("checkpoint=true")
		}
		s.kill()
		others.Wait()
		s = startServer(t, s.token, args...)
		WantText(t, s.submit(fmt.Sprintf("SELECT n FROM t%d", round)), fmt.Sprintf(`"n":%d}`, round))
	}
	for _, query := range []string{"events", "messages"} {
		s.holds(query, fmt.Sprintf(`"once":true,"n":%d`, acknowledged))
	}
	if err := filepath.WalkDir(args[1], func(path string, _ fs.DirEntry, _ error) error {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), s.token) {
			return fmt.Errorf("%s has the token", path)
		}
		return nil
	}); err != nil {
		t.Error(err)
	}
}

func TestStartUpScriptMayBeEdited(t *testing.T) {
	t.Parallel()
	folder, s := t.TempDir(), &served{}
	putFile(t, folder, "rates.csv", "rate\n10\n")
	args := func(script string) []string {
		return []string{putFile(t, folder, "app.cql", script), "--state", filepath.Join(folder, "state"), "--param", "first=1"}
	}
	restart := func(script, queries string) {
		t.Helper()
		if s.process != nil {
			s.kill()
		}
		if s = startServer(t, s.token, args(script)...); s.queries() != queries {
			t.Fatalf("the queries are %s, and not %s", s.queries(), queries)
		}
	}
	base := `CREATE TABLE rates FROM 'rates.csv'; CREATE STREAM s (n INT); CREATE VIEW v AS SELECT n * rate AS n FROM s, rates;
		CREATE QUERY total AS SELECT SUM(n) AS n FROM v; INSERT INTO s VALUES (${first});`
	first := base + "CREATE QUERY most AS SELECT MAX(n) AS n FROM s; INSERT INTO 'topic://out' SELECT * FROM s"
	restart(first, "total:running most:running insert1:running")
	s.submit("CREATE QUERY remote AS SELECT COUNT(*) AS n FROM s; INSERT INTO s VALUES (2)")
	restart("-- only a comment is new\n"+first, "total:running most:running insert1:running remote:running")
	s.holds("total", `"n":30`)

	edited := base + "CREATE QUERY most AS SELECT MIN(n) AS n FROM s;"
	restart(edited, "total:running remote:running most:running")
	s.says("`most` is dropped")
	s.submit("INSERT INTO s VALUES (4), (3)")
	s.holds("most", `"n":3`)
	s.holds("total", `"n":100`)

	// A start that fails changes nothing.
	s.stop()
	failing := func(script string) string {
		return weirPrints(t, 2, append([]string{"serve", "--listen", "127.0.0.1:0"}, args(script)...)...)
	}
	WantText(t, failing(base+"SELECT nothing"), "app.cql:2:")
	wider := strings.NewReplacer("(n INT)", "(n INT, m INT)", "INTO s VALUES", "INTO s (n) VALUES").Replace(edited)
	WantText(t, failing(wider), "changes `s`, which `remote` reads")
	restart(edited, "total:running remote:running most:running")
	s.holds("total", `"n":100`)
	s.submit("DROP QUERY remote")
	restart(wider, "total:running most:running")
	s.submit("INSERT INTO s VALUES (5, 5)")
	s.holds("total", `"n":60`)
}

func TestServerIsSafeByDefault(t *testing.T) {
	t.Parallel()
	WantText(t, strings.Join(strings.Fields(weirPrints(t, 0, "serve", "--help")), " "), "127.0.0.1:7070")
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		WantText(t, weirPrints(t, 2, "serve", "--listen", address), "--tls-cert", "--insecure")
	}
	weirPrints(t, 2, "serve", "--tls-cert", "alone.pem")
	if address, config, err := (&serveCommand{Listen: ":0", Insecure: true, MaxQueries: 1}).configure(); err != nil || !config.Public {
		t.Errorf("--insecure gives %v: %v", address, err)
	}

	data := putFile(t, t.TempDir(), "n.csv", "n\n1\n")
	s := startServer(t, "", "--log-format", "json", "--param", "own=hunter2")
	s.says(`"level":"WARN","msg":"without --state nothing is kept`)
	s.says(s.url + "/#token=" + s.token)
	for script, reason := range map[string]string{"SELECT '${PATH}'": "has no value", "SELECT '${own}'": "has no value", "SELECT * FROM '" + data + "'": "403"} {
		_, err := s.try(http.MethodPost, "/v1/statements", script)
		WantText(t, fmt.Sprint(err), reason)
	}
	WantText(t, weirPrints(t, 1, "serve", "--listen", strings.TrimPrefix(s.url, "http://")), "address already in use")
	s.stop()
	for _, line := range s.messages.Lines() {
		if strings.HasPrefix(line, "{") && strings.Contains(line, s.token) {
			t.Errorf("the log has the token: %s", line)
		}
	}
}

func TestServerSpeaksTLS(t *testing.T) {
	t.Parallel()
	// This one is only there for its certificate, which names 127.0.0.1.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	pair := lender.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	asPEM := func(kind string, content []byte) string {
		return putFile(t, t.TempDir(), "x.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})))
	}
	certificate := asPEM("CERTIFICATE", pair.Certificate[0])
	s := startServer(t, "", "--tls-cert", certificate, "--tls-key", asPEM("PRIVATE KEY", key))
	WantText(t, s.client(".", "", "run", "--ca-file", certificate, "-e", "SELECT 1 AS n"), `{"n":1}`, "status 0")
	WantText(t, s.client(".", "", "run", "-e", "SELECT 1"), "cannot trust", "--ca-file", "status 1")
	s.url = strings.Replace(s.url, "https", "http", 1)
	WantText(t, s.client(".", "", "run", "-e", "SELECT 1"), "its scheme", "status 1")
}
