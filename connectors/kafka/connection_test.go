package kafka

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/weir-cql/weir/connectors/option"
	. "github.com/weir-cql/weir/connectors/testkit"
	"github.com/weir-cql/weir/runtime/contract"
)

const secret = "s3cr3t"

// wantQuietError also checks that the secret does not show.
func wantQuietError(t *testing.T, err error, parts ...string) {
	t.Helper()
	WantError(t, err, parts...)
	if strings.Contains(err.Error(), secret) {
		t.Fatalf("the error shows the secret: %v", err)
	}
}

func TestAddresses(t *testing.T) {
	c, err := readTopic(contract.Endpoint{Address: "KAFKA://me:p%2Fw@x@a,b:1,[::1]/pay.ments"}, option.New(options{"sasl": "plain"}))
	Check(t, err)
	wantLines(t, []string{c.String(), c.user, c.password}, "kafka://a:9092,b:1,[::1]:9092/pay.ments", "me", "p/w@x")
}

func TestRefusedEndpoints(t *testing.T) {
	for _, c := range []struct {
		address string
		options options
		want    string
	}{
		{"kafka://host:9092", nil, "names no topic"},
		{"kafka:///t", nil, "needs a host"},
		{"kafka://host:70000/t", nil, "needs a host and a port"},
		{"kafka://me:" + secret + "/t", nil, "needs a host and a port"},
		{"kafka://me:" + secret + "%@host/t", nil, "%25"},
		{"kafka://host/t?password=" + secret, nil, "takes no parameters"},
		{"kafka://host/a b", nil, "a topic's name"},
		{"kafka://me:" + secret + "@host/t", nil, "need the option sasl"},
		{"kafka://host/t", options{"sasl": "plain", "password": secret}, "needs the options user and password"},
		{"kafka://host/t", options{"tls_cert": "a.pem"}, "go together"},
		{"kafka://host/t", options{"tls": "false", "tls_ca": "a.pem"}, "contradicts"},
		{"kafka://host/t", options{"start": "soon"}, "option start must be"},
		{"kafka://host/t", options{"stop": "earliest"}, "option stop must be"},
		{"kafka://host/t", options{"start": "2026-02-01", "stop": "2026-01-01"}, "before start"},
		{"kafka://host/t", options{"format": "avro"}, "needs a schema registry"},
		{"kafka://host/t", options{"pasword": secret}, "unknown option pasword"},
	} {
		_, err := NewSource(contract.Endpoint{Address: c.address, Options: c.options})
		wantQuietError(t, err, c.want)
	}
}

func TestKeyIsCheckedWithoutConnecting(t *testing.T) {
	d := Must(NewDestination(contract.Endpoint{Address: "kafka://host/t", Options: options{"key": "brnad"}}))
	fault, ok := errors.AsType[*option.Error](d.(*destination).CheckColumns(totals))
	if !ok || fault.Name != "key" || fault.Hint != "did you mean `brand`?" {
		t.Fatalf("got %+v", fault)
	}
}

// openError returns why both a source and a destination fail to open.
func openError(t *testing.T, endpoint contract.Endpoint) error {
	t.Helper()
	_, reading := Must(NewSource(endpoint)).Open(limited(t), numbers)
	_, writing := Must(NewDestination(endpoint)).Open(limited(t), []contract.Shape{numberShape}, nil)
	if reading == nil || writing == nil || errors.Is(reading, io.EOF) {
		t.Fatalf("reading gives %v, and writing %v", reading, writing)
	}
	return reading
}

func TestWrongPorts(t *testing.T) {
	t.Parallel()
	at := func(host string) contract.Endpoint { return contract.Endpoint{Address: scheme + host + "/t"} }

	silent := Must(net.Listen("tcp", "127.0.0.1:0"))
	_, err := Topics(limited(t), at(silent.Addr().String()))
	WantError(t, err, "broker "+silent.Addr().String()+" does not answer")
	Check(t, silent.Close())

	talker := Must(net.Listen("tcp", "127.0.0.1:0"))
	go func() {
		for conn, err := talker.Accept(); err == nil; conn, err = talker.Accept() {
			_, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	WantError(t, openError(t, at(talker.Addr().String())), "does not answer as Kafka does", "check the port")
	Check(t, talker.Close())

	dead := DeadAddress(t)
	WantError(t, openError(t, at(dead)), "broker "+dead+" refused the connection")
}

func TestSeedThatIsDown(t *testing.T) {
	t.Parallel()
	p := newTopic(t, 1)
	p.put(0, numbered(0, 1))
	silent := Must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { Check(t, silent.Close()) }()
	seeded := &topic{t, silent.Addr().String() + "," + p.broker, p.name}
	wantLines(t, seeded.readAll(numbers).rows, `{"n":0}`)
}

func TestTLSAndSASL(t *testing.T) {
	t.Parallel()
	password, ca := stateText(t, "password"), stateFile(t, "ca.pem")
	p := newTopic(t, 1)
	on := func(listener string) *topic { return &topic{t, stateText(t, listener+".address"), p.name} }
	login := func(mechanism, password string) options {
		return options{"sasl": mechanism, "user": "weir", "password": password}
	}
	both := login("scram-sha-512", password)
	both["tls_ca"] = ca

	for n, c := range []struct {
		listener string
		options  options
	}{{"ssl", options{"tls_ca": ca}}, {"sasl_plaintext", login("plain", password)},
		{"sasl_plaintext", login("SCRAM-SHA-256", password)}, {"sasl_ssl", both}} {
		Check(t, on(c.listener).writer(c.options, numberShape).count(n, n+1))
		wantLines(t, on(c.listener).open(c.options, numbers).untilRows(n+1).rows, strings.Fields(numbered(0, n+1))...)
	}

	for _, c := range []struct {
		listener string
		options  options
		want     string
	}{
		{"ssl", nil, "tls"},
		{"ssl", options{"tls": "true"}, "tls_ca"},
		{"ssl", options{"tls_ca": "missing.pem"}, "missing.pem"},
		{"ssl", options{"tls_cert": ca, "tls_key": "-----BEGIN " + secret}, "the name of a file"},
		{"plaintext", options{"tls_ca": ca}, "tls and sasl"},
		{"plaintext", login("plain", secret), "does not use SASL"},
		{"sasl_plaintext", nil, "tls and sasl"},
		{"sasl_plaintext", login("plain", secret), "refused the user or password"},
		{"sasl_plaintext", login("scram-sha-256", secret), "refused the user or password"},
		{"sasl_plaintext", login("scram-sha-256", secret+"\x07"), "SCRAM does not allow"},
	} {
		wantQuietError(t, openError(t, on(c.listener).endpoint(c.options)), c.want)
	}
}

// The test has a broker of its own, as others are using the shared one.
func TestBrokerRestart(t *testing.T) {
	t.Parallel()
	stateFile(t, "pid")
	folder := t.TempDir()
	brokers := func(verb string) (string, error) {
		command := exec.Command("bash", "../../.ci/brokers", verb, "kafka")
		command.Env, command.Stderr = append(os.Environ(), "WEIR_BROKERS_DIR="+folder), os.Stderr
		output, err := command.Output()
		return strings.TrimSpace(string(output)), err
	}
	t.Cleanup(func() { Must(brokers("stop")) })
	p := unmade(t, strings.TrimPrefix(Must(brokers("start")), "export WEIR_KAFKA=")).create(1)
	w, r := p.writer(nil, numberShape), p.open(nil, numbers)
	impatient := p.open(options{"give_up_after": "200 ms"}, numbers)
	gaveUp, restarted, written := make(chan error, 1), make(chan error, 1), make(chan error, 1)
	go func() { gaveUp <- impatient.drain() }()

	// One transaction is open all through the restart, and others commit during it.
	spanning, busy := unmade(t, p.broker).create(1), unmade(t, p.broker).create(1)
	long, short := spanning.job(nil, nil), busy.job(nil, nil)
	Check(t, errors.Join(w.count(0, 10), long.count(0, 10)))
	sent, committed, stop, stopped := 10, 0, make(chan bool, 1), make(chan error, 1)
	go func() {
		var err error
		for ; err == nil && len(stop) == 0; committed += 10 {
			var pending contract.Pending
			if err = short.count(committed, committed+10); err == nil {
				pending, err = short.committer.Prepare(t.Context())
			}
			if err == nil {
				err = pending.Commit(t.Context())
			}
		}
		stopped <- err
	}()
	go func() {
		_, err := brokers("restart")
		restarted <- err
	}()
	go func() {
		var err error
		for ; err == nil && len(restarted) == 0; sent += 10 {
			err = w.count(sent, sent+10)
		}
		written <- err
	}()
	// The first piece after the loss is told shows that nothing was confirmed during the outage.
	r.until(func() bool { return r.notices.Count("lost the connection") > 0 })
	if r.notices.Count("the broker is back") == 0 {
		t.Fatal("a piece came during the outage")
	}
	Check(t, <-written)
	Check(t, <-restarted)
	stop <- true
	Check(t, <-stopped)
	short.commit(committed, committed+10)
	busy.wantCommitted(committed + 10)
	long.commit(10, 20)
	spanning.wantCommitted(20)

	want := strings.Fields(numbered(0, sent))
	wantLines(t, r.untilRows(sent).untilConfirmed(0, 2).rows, want...)
	wantLines(t, p.dump("%s"), want...)
	for _, told := range []*Transcript{&r.notices, &w.notices} {
		if told.Count("lost the connection") != 1 || told.Count("the broker is back") != 1 {
			t.Errorf("notices: %q", told.Lines())
		}
	}
	err := <-gaveUp
	if WantError(t, err, "gave up after 200ms"); errors.Is(err, io.EOF) {
		t.Fatal("giving up looks like the end of the source")
	}
}
