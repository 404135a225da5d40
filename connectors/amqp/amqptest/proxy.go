package amqptest

import (
	"net"
	"strings"
	"sync"
	"testing"
)

// Proxy stands between a broker and its clients, and can fail as a network does.
type Proxy struct {
	broker   string
	listener net.Listener

	mutex        sync.Mutex
	thawed       *sync.Cond
	down, frozen bool
	connections  []net.Conn
}

// Proxy starts a proxy, which ends with the test.
func (b *Broker) Proxy(t testing.TB) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{broker: b.Server, listener: listener}
	p.thawed = sync.NewCond(&p.mutex)
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		p.Mend()
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			p.serve(client)
		}
	}()
	return p
}

// Address turns an address at the broker into that through the proxy.
func (p *Proxy) Address(direct string) string {
	return strings.Replace(direct, p.broker, p.listener.Addr().String(), 1)
}

func (p *Proxy) serve(client net.Conn) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !p.down {
		if server, err := net.Dial("tcp", p.broker); err == nil {
			p.connections = append(p.connections, client, server)
			go p.carry(client, server)
			go p.carry(server, client)
			return
		}
	}
	_ = client.Close()
}

func (p *Proxy) carry(from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for err := error(nil); err == nil; {
		var n int
		n, err = from.Read(buffer)
		p.mutex.Lock()
		for p.frozen {
			p.thawed.Wait()
		}
		p.mutex.Unlock()
		if err == nil {
			_, err = to.Write(buffer[:n])
		}
	}
	_ = to.Close()
}

// Cut ends all connections, and turns new ones away until Mend.
func (p *Proxy) Cut() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, c := range p.connections {
		_ = c.Close()
	}
	p.down, p.connections = true, nil
}

// Freeze leaves connections open, and carries nothing until Mend.
func (p *Proxy) Freeze() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.frozen = true
}

// Mend ends a cut or a freeze.
func (p *Proxy) Mend() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.down, p.frozen = false, false
	p.thawed.Broadcast()
}
