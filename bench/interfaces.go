package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/creack/pty"

	"github.com/weir-cql/weir"
)

const (
	passageColumns = "CREATE STREAM s (ts BIGINT, k BIGINT, v BIGINT, t VARCHAR) "
	passageQuery   = "SELECT k, COUNT(*) AS n, SUM(v) AS total, MAX(t) AS last FROM s [TUMBLE 10 SECONDS] GROUP BY k"
	// callRows is how many events a request or a call has.
	callRows = 10_000
)

// passage takes one file's events through an interface, and one query's results out of it.
type passage struct {
	*bench
	input, results string
	// want is what the query gives over the file.
	want digest
}

// interfaces times each way in at one size and at ten times that. A broker's time has both the publishing and the reading.
func (b *bench) interfaces() {
	heading("interface", "events", "s", "ten times as many, s", "growth", "thousand events a second")
	for _, way := range []struct {
		name string
		// share makes the input smaller, for a broker that sets the pace, and has little memory.
		share int
		run   func(*passage) float64
	}{
		{"file", 1, (*passage).file}, {"pipe", 1, (*passage).pipe}, {"repl", 1, (*passage).repl}, {"go", 1, (*passage).goAPI}, {"http", 1, (*passage).http},
		{"embedded", 1, (*passage).embeddedBroker}, {"kafka", 1, (*passage).kafkaBroker},
		{"artemis", 10, func(p *passage) float64 { return p.jms("artemis", "WEIR_AMQP") }},
		{"classic", 100, func(p *passage) float64 { return p.jms("classic", "WEIR_AMQP_CLASSIC") }},
	} {
		if !b.only.MatchString(way.name) {
			continue
		}
		var seconds []float64
		sizes := []int{b.events / 50 / way.share, b.events / 5 / way.share}
		for _, rows := range sizes {
			p := &passage{bench: b, input: b.wideInput(rows) + "/events.jsonl", results: b.fresh("results") + "/rows"}
			p.file()
			p.want = digestOf(p.results, 0)
			check(os.Remove(p.results))
			seconds = append(seconds, way.run(p))
			b.agree(way.name, "a file", digestOf(p.results, 0), p.want)
		}
		row(way.name, fmt.Sprint(sizes[0]), figure(seconds[0]), figure(seconds[1]), figure(seconds[1]/seconds[0]), figure(float64(sizes[1])/seconds[1]/1000))
		if seconds[1] > mostGrowth*seconds[0] {
			b.faults = append(b.faults, way.name+" grows faster than its input")
		}
	}
}

func reading(address, options string) string {
	return passageColumns + "FROM '" + address + "' TIMESTAMP BY ts WITH (time_unit = 'ms'" + options + ");"
}

func (p *passage) file() float64 {
	return p.runWeir(reading(p.input, "")+passageQuery, p.results).seconds
}

func (p *passage) pipe() float64 {
	took, _ := timed(command("sh", "-c", `cat "$0" | "$1" run -e "$2" > "$3"`, p.input, p.weir, reading("-", "")+passageQuery, p.results))
	return took.seconds
}

func (p *passage) repl() float64 {
	repl := command(p.weir)
	repl.Env = append(os.Environ(), "TERM=xterm", "WEIR_HISTORY="+os.DevNull)
	terminal := must(pty.StartWithSize(repl, &pty.Winsize{Cols: 200, Rows: 50}))
	defer func() { _, _, _ = repl.Process.Kill(), repl.Wait(), terminal.Close() }()
	await := func(text string) {
		for shown, part := []byte(nil), make([]byte, 4096); !bytes.Contains(shown, []byte(text)); {
			shown = append(shown, part[:must(terminal.Read(part))]...)
		}
	}
	await("weir>")
	began := time.Now()
	must(terminal.WriteString(reading(p.input, "") + "INSERT INTO '" + p.results + "' WITH (format = 'jsonl') " + passageQuery + ";\r"))
	await("Wrote ")
	return time.Since(began).Seconds()
}

// through publishes the events to an address, and then reads them.
func (p *passage) through(address, options string, flags ...string) float64 {
	sent := p.runWeir(reading(p.input, "")+"INSERT INTO '"+address+"' SELECT * FROM s", os.DevNull, flags...)
	return sent.seconds + p.runWeir(reading(address, ", stop = 'latest'"+options)+passageQuery, p.results, flags...).seconds
}

func (p *passage) embeddedBroker() float64 {
	return p.through("queue://events", "", "--state", p.fresh("state"))
}

func (p *passage) kafkaBroker() (seconds float64) {
	broker, topic := p.broker(), freshTopic()
	withTopics(broker, 1, []string{topic}, func() { seconds = p.through("kafka://"+broker+"/"+topic, "") })
	return seconds
}

func (p *passage) jms(name, variable string) float64 {
	return p.through("amqp://"+p.started(name, variable)+"/queue/"+freshTopic(), "")
}

// standing is the query over sent events. It ends with the file's last window, which the last of calls closes.
func (p *passage) standing() (script string, calls [][]byte) {
	lines := slices.Collect(bytes.Lines(must(os.ReadFile(p.input))))
	lines = append(lines, fmt.Appendf(nil, `{"ts":%d}`, nexmarkStart+len(lines)+60_000))
	for call := range slices.Chunk(lines, callRows) {
		calls = append(calls, bytes.Join(call, nil))
	}
	return fmt.Sprint(passageColumns, "TIMESTAMP BY ts WITH (time_unit = 'ms'); SELECT * FROM (ISTREAM(", passageQuery, ")) LIMIT ", p.want.rows), calls
}

// timeCalls returns how long it takes until the results have all been written.
func (p *passage) timeCalls(calls int, send func(call int), receive func(to io.Writer)) float64 {
	file, began := must(os.Create(p.results)), time.Now()
	go func() {
		for call := range calls {
			send(call)
		}
	}()
	buffered := bufio.NewWriter(file)
	receive(buffered)
	check(buffered.Flush())
	check(file.Close())
	return time.Since(began).Seconds()
}

func (p *passage) goAPI() float64 {
	type event struct {
		Ts, K, V int64
		T        string
	}
	ctx := context.Background()
	script, calls := p.standing()
	events := make([][]event, len(calls))
	for i, call := range calls {
		for line := range bytes.Lines(call) {
			events[i] = append(events[i], event{})
			check(json.Unmarshal(line, &events[i][len(events[i])-1]))
		}
	}
	engine := must(weir.Open(ctx, weir.Config{}))
	defer func() { check(engine.Close()) }()
	follower := must(engine.Select(ctx, script))
	return p.timeCalls(len(calls), func(call int) { check(weir.Send(ctx, engine, "s", events[call]...)) }, func(to io.Writer) {
		check(follower.Each(ctx, func(c *weir.Chunk) error {
			_, err := to.Write(c.JSON())
			return err
		}))
	})
}

func (p *passage) http() float64 {
	const token = "only for this measurement"
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	check(listener.Close())
	server := command(p.weir, "serve", "--listen", listener.Addr().String(), "--log-level", "error")
	server.Env = append(os.Environ(), "WEIR_TOKEN="+token)
	defer p.background(server)()
	post := func(route string, body io.Reader) (*http.Response, error) {
		request := must(http.NewRequest(http.MethodPost, "http://"+listener.Addr().String()+"/v1/"+route, body))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err == nil && response.StatusCode >= http.StatusBadRequest {
			panic(string(must(io.ReadAll(response.Body))))
		}
		return response, err
	}
	script, calls := p.standing()
	results, err := post("statements", strings.NewReader(script))
	for began := time.Now(); err != nil && time.Since(began) < time.Minute; results, err = post("statements", strings.NewReader(script)) {
		time.Sleep(100 * time.Millisecond)
	}
	check(err)
	return p.timeCalls(len(calls), func(call int) {
		// The server may be gone before it has answered the last call.
		if response, err := post("streams/s/events", bytes.NewReader(calls[call])); err == nil {
			check(response.Body.Close())
		} else if call < len(calls)-1 {
			panic(err)
		}
	}, func(to io.Writer) { must(io.Copy(to, results.Body)) })
}
