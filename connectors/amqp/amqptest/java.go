package amqptest

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir-cql/weir/connectors/testkit"
)

// The kinds of message.
const (
	Map    = "map"
	Text   = "text"
	Bytes  = "bytes"
	Object = "object"
)

// Char is Java's char. Its other types are bool, int8, int16, int32, int64 (or int), float32, float64, string, []byte and nil.
type Char rune

// Values are named Java values.
type Values = map[string]any

// Message is a JMS message as Java sees it.
type Message struct {
	// Kind is Map if it is empty.
	Kind string
	// Entries is a MapMessage's body, and Text that of a TextMessage or BytesMessage.
	Entries Values
	Text    string
	// Headers may set JMSType, JMSCorrelationID and JMSPriority. A consumer also gets JMSMessageID, JMSDeliveryMode and JMSTimestamp.
	Properties, Headers Values
}

func (m Message) line() string {
	fields := []string{cmp.Or(m.Kind, Map)}
	add := func(place string, values Values) {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			kind, text := javaType(values[name])
			fields = append(fields, place+":"+kind+":"+url.QueryEscape(name)+"="+url.QueryEscape(text))
		}
	}
	if add("body", m.Entries); m.Kind == Text || m.Kind == Bytes {
		add("body", Values{"": m.Text})
	}
	add("property", m.Properties)
	add("header", m.Headers)
	return strings.Join(fields, "\t") + "\n"
}

func javaType(value any) (kind, text string) {
	switch v := value.(type) {
	case Char:
		return "Character", string(rune(v))
	case []byte:
		return "Bytes", string(v)
	}
	kinds := map[string]string{"bool": "Boolean", "int8": "Byte", "int16": "Short", "int32": "Integer", "int64": "Long", "int": "Long",
		"float32": "Float", "float64": "Double", "string": "String", "<nil>": "Null"}
	return kinds[fmt.Sprintf("%T", value)], fmt.Sprint(value)
}

// parseMessage gives every whole number as an int64, and every other as a float64.
func parseMessage(line string) Message {
	fields := strings.Split(line, "\t")
	m := Message{Kind: fields[0], Entries: Values{}, Properties: Values{}, Headers: Values{}}
	for _, field := range fields[1:] {
		label, text, _ := strings.Cut(field, "=")
		parts := strings.Split(label, ":")
		name, _ := url.QueryUnescape(parts[2])
		text, _ = url.QueryUnescape(text)
		var value any = text
		switch parts[1] {
		case "Null":
			value = nil
		case "Boolean":
			value = text == "true"
		case "Byte", "Short", "Integer", "Long":
			value, _ = strconv.ParseInt(text, 10, 64)
		case "Float", "Double":
			value, _ = strconv.ParseFloat(text, 64)
		}
		if parts[0] == "body" && m.Kind != Map {
			m.Text = text
		} else {
			map[string]Values{"body": m.Entries, "property": m.Properties, "header": m.Headers}[parts[0]][name] = value
		}
	}
	return m
}

// java prepares .ci/jms/Client.java, which speaks the broker's own protocol.
func (b *Broker) java(t testing.TB, verb, address string, options ...string) *exec.Cmd {
	t.Helper()
	factory := "org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory"
	if b.Name == Classic {
		factory = "org.apache.activemq.ActiveMQConnectionFactory"
	}
	server := netip.MustParseAddrPort(b.Server)
	arguments := []string{"-Xmx256m", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "Client", factory,
		"tcp://" + netip.AddrPortFrom(server.Addr(), server.Port()+2).String(), verb, strings.SplitN(address, "/", 4)[3]}
	if verb != "drain" {
		arguments = slices.Insert(arguments, 0, "-XX:TieredStopAtLevel=1")
	}
	command := exec.CommandContext(t.Context(), "java", append(arguments, options...)...)
	command.Env = append(os.Environ(), "CLASSPATH="+b.control(t, "classpath"))
	return command
}

// Send sends persistent messages from Java, and returns when the broker has them.
func (b *Broker) Send(t testing.TB, address string, messages ...Message) {
	t.Helper()
	b.StartSending(t, address, 0, messages...)()
}

// StartSending sends so many messages a second, or as fast as it can at a rate of 0. Its result waits for the end.
func (b *Broker) StartSending(t testing.TB, address string, rate float64, messages ...Message) (wait func()) {
	t.Helper()
	var input, complaints bytes.Buffer
	for _, m := range messages {
		input.WriteString(m.line())
	}
	command := b.java(t, "send", address, fmt.Sprint("rate=", rate))
	command.Stdin, command.Stderr = &input, &complaints
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	return func() {
		t.Helper()
		if err := command.Wait(); err != nil {
			t.Fatalf("the Java sender: %v\n%s", err, &complaints)
		}
	}
}

// Consume returns once a Java consumer has subscribed, with a selector unless it is empty. Its result
// waits for the next message. The consumer ends with the test.
func (b *Broker) Consume(t testing.TB, address, selector string) (next func() Message) {
	t.Helper()
	command := b.java(t, "consume", address, "selector="+selector)
	command.Stderr = os.Stderr
	_, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	if err := cmp.Or(inputErr, outputErr, command.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() })
	lines := bufio.NewReader(output)
	read := func() string {
		t.Helper()
		defer time.AfterFunc(testkit.Patience, func() { _ = command.Process.Kill() }).Stop()
		line, err := lines.ReadString('\n')
		if err != nil {
			t.Fatalf("the Java consumer got no message: %v", err)
		}
		return strings.TrimSuffix(line, "\n")
	}
	read()
	return func() Message { return parseMessage(read()) }
}

// Drain has Java read and acknowledge some MapMessages of a queue, and returns how long that took once it had connected.
func (b *Broker) Drain(t testing.TB, address string, count int) time.Duration {
	t.Helper()
	output, err := b.java(t, "drain", address, fmt.Sprint("count=", count)).CombinedOutput()
	nanos, parseErr := strconv.ParseInt(strings.TrimSpace(string(output)), 10, 64)
	if err != nil || parseErr != nil {
		t.Fatalf("the Java consumer: %v\n%s", err, output)
	}
	return time.Duration(nanos)
}
