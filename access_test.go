package weir_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir-cql/weir"
)

func (b *bench) restricted(text string, check bool) (*weir.Answer, error) {
	request := b.request(text)
	request.Restricted, request.Check = true, check
	return b.Do(b.ctx, request)
}

func TestAccessKeepsStatementsToTheAllowedPlaces(t *testing.T) {
	allowed, outside := t.TempDir(), t.TempDir()
	config := weir.Config{State: filepath.Join(allowed, "state"), Access: weir.Access{Folders: []string{allowed}, Hosts: []string{"good.invalid:9092", "any.invalid"}}}
	b := openEngine(t, config)
	b.folder = outside
	b.write("private.jsonl", `{"n":1}`)
	b.ok(errors.Join(os.WriteFile(filepath.Join(allowed, "in.jsonl"), []byte(`{"n":1}`), 0o600),
		os.WriteFile(filepath.Join(allowed, "far.cql"), []byte("SELECT * FROM 'link/private.jsonl';"), 0o600),
		os.Symlink(outside, filepath.Join(allowed, "link")), os.Symlink(filepath.Join(outside, "new.jsonl"), filepath.Join(allowed, "dangling.csv")),
		os.Symlink(filepath.Join(outside, "private.jsonl"), filepath.Join(allowed, "alias.json"))))
	private := filepath.Join(outside, "private.jsonl")
	const kafka = "CREATE STREAM k (n INT) FROM 'kafka://good.invalid/t' WITH "
	for _, text := range []string{
		"SELECT * FROM '" + private + "'", "SELECT * FROM '../" + filepath.Base(outside) + "/private.jsonl'", "SELECT * FROM 'link/private.jsonl'",
		"SELECT * FROM '" + allowed + "/link/../x.jsonl'", "SELECT * FROM '*.json'", "SELECT * FROM 'l*/later.jsonl'", "SELECT * FROM 'st*/later'",
		"SELECT * FROM 'state/checkpoint'", "SELECT * FROM '-'", "SELECT (SELECT MAX(n) FROM 'alias.json')", "DESCRIBE 'alias.json'",
		"INSERT INTO '-' VALUES (1)", "INSERT INTO 'dangling.csv' VALUES (1)", "INSERT INTO 'link/deep/new.csv' VALUES (1)", "INSERT INTO 'state/new.csv' VALUES (1)",
		"EXPLAIN INSERT INTO 'link/new.csv' SELECT 1", "AT 5 INSERT INTO 'link/new.csv' VALUES (1)", "INCLUDE '" + private + "'", "INCLUDE 'far.cql'",
		"CREATE STREAM s (n INT) WITH (dead_letter = 'link/bad.jsonl')", "CREATE TABLE s FROM 'in.jsonl', 'alias.json'",
		"SHOW TOPICS FROM 'kafka://bad.invalid'", "SELECT * FROM 'kafka://good.invalid:9093/t'", "SELECT * FROM 'kafka://good.invalid,bad.invalid/t'",
		"SELECT * FROM 'amqp://good.invalid/queue/q'", "INSERT INTO 'http://any.invalid@bad.invalid/' VALUES (1)",
		kafka + "(tls_ca = 'alias.json')", kafka + "(registry = 'http://bad.invalid')", kafka + "(registry = 'http://any.invalid', registry_ca = 'alias.json')",
		kafka + "(exchange = 'kafka://bad.invalid')", kafka + "(exchange = 'kafka://any.invalid', exchange_tls_key = 'alias.json')",
	} {
		if _, err := b.restricted(text, true); !errors.Is(err, weir.ErrDenied) || weir.ExitStatus(err, 0) != weir.StatusRefused {
			t.Errorf("%s gives %v", text, err)
		}
	}
	_, err := b.restricted(kafka+"(registry = 'https://any.invalid:8081'); CREATE STREAM s (n INT); INSERT INTO 'new/out.jsonl' SELECT * FROM s; SELECT * FROM 'i*.jsonl';"+
		"CREATE STREAM lettered (n INT) WITH (dead_letter = 'bad.jsonl'); CREATE QUERY q AS SELECT * FROM lettered;", false)
	b.ok(err)

	config.Access.Folders = nil
	b.reopen(config)
	for _, query := range []string{"insert1", "q"} {
		if err := b.Wait(b.ctx, query); !errors.Is(err, weir.ErrDenied) {
			t.Errorf("%s, which is no longer allowed, gives %v", query, err)
		}
	}
}

func TestAccessGivesNoParameterBack(t *testing.T) {
	const secret = "hunter2"
	requests := make(chan string, 1)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- r.Header.Get("Authorization") + " " + string(body)
	}))
	defer hook.Close()
	b := openEngine(t, weir.Config{Parameters: parameters("pw", secret, "HOME", "private"),
		Access: weir.Access{Folders: []string{t.TempDir()}, Hosts: []string{hook.Listener.Addr().String(), "good.invalid"}, Parameters: []string{"pw"}}})
	for _, text := range []string{
		"SELECT '${pw}'", "SELECT ${pw}", "SELECT 1 LIMIT ${pw} junk", "SELECT '${HOME}'", "INCLUDE '${pw}'", "SELECT * FROM '${pw}.csv'", "INSERT INTO 'topic://${pw}' VALUES (1)",
		"INSERT INTO '" + hook.URL + "' VALUES ('${pw}')", "CREATE FUNCTION f() AS '${pw}'", "CREATE STREAM s (n INT) WITH (selector = '${pw}')",
		"CREATE STREAM s (n INT) FROM 'kafka://${pw}/t'", "INSERT INTO '" + hook.URL + "' WITH (headers = '${pw}') VALUES (1)",
	} {
		if _, err := b.restricted(text, false); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s gives %v", text, err)
		}
	}
	answer, err := b.restricted("CREATE STREAM k (n INT) FROM 'kafka://good.invalid/${pw}'; SHOW STREAMS; EXPLAIN SELECT * FROM k;"+
		"INSERT INTO '"+hook.URL+"/${pw}' WITH (token = '${pw}') (n) VALUES (1);", false)
	b.ok(err)
	if got := <-requests; !strings.HasPrefix(got, "Bearer "+secret+` {"n":1}`) {
		t.Errorf("the webhook gets %s", got)
	}
	if shown := fmt.Sprint(*answer.Reports[0], *answer.Reports[1], answer.Queries, b.Status()); strings.Contains(shown, secret) {
		t.Errorf("the secret is in %s", shown)
	}
}
