package amqp

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	goamqp "github.com/Azure/go-amqp"
)

const (
	// callTimeout limits the wait for a connection or an answer, and silenceLimit a broker's silence.
	callTimeout  = 10 * time.Second
	silenceLimit = 10 * time.Second
	closeTimeout = 3 * time.Second

	frameHeaderSize = 8
	mostFrameBytes  = 256 << 10
)

// The kinds of frame.
const (
	openFrame = 0x10 + iota
	beginFrame
	attachFrame
	flowFrame
	transferFrame
	dispositionFrame
	detachFrame
	endFrame
	closeFrame
)

// brand is the kind of broker. One that is unknown is addressed as Artemis is, by the JMS mapping of AMQP.
type brand int32

const (
	unmet brand = iota
	artemis
	classic
	otherBrand
)

// identity is what a connection calls itself. Classic admits one connection for each container. Artemis
// admits any number, or one that is sole.
type identity struct {
	container string
	sole      bool
}

func anyone() identity { return identity{container: "weir:" + rand.Text()} }

// connection is go-amqp's, with a tap that takes the frames of weir's own link from under it.
type connection struct {
	net.Conn
	place    *place
	identity identity
	library  *goamqp.Conn
	brand    brand

	// The library's goroutine alone uses these.
	input         *bufio.Reader
	frame, unread []byte
	greeted       bool

	mutex sync.Mutex
	// link is the newest, and nil while the library has all frames.
	link *link
	// frameLimit is the size of the largest frame that may be sent.
	frameLimit int
	// cause is the network's error.
	cause error
}

func (p *place) connect(ctx context.Context, who identity) (*connection, error) {
	config, err := p.tls.Config()
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if config != nil {
		dial = (&tls.Dialer{Config: config}).DialContext
	}
	c := &connection{place: p, identity: who, frameLimit: mostFrameBytes, brand: otherBrand}
	if c.Conn, err = dial(limited, "tcp", p.server()); err == nil {
		c.input = bufio.NewReaderSize(c.Conn, 64<<10)
		options := &goamqp.ConnOptions{IdleTimeout: -1, SASLType: goamqp.SASLTypeAnonymous()}
		if p.user != "" {
			options.SASLType = goamqp.SASLTypePlain(p.user, p.password)
		}
		c.library, err = goamqp.NewConn(limited, c, options)
	}
	if ctx.Err() != nil && err != nil {
		return nil, ctx.Err()
	} else if err != nil && c.input != nil && !c.greeted && config == nil && p.brand.Load() == int32(unmet) {
		return nil, p.explain(errNotAMQP)
	} else if err != nil && c.input == nil && config != nil && limited.Err() != nil {
		return nil, fmt.Errorf("%w; check that the port uses TLS", p.explain(err))
	} else if err != nil {
		return nil, p.explain(err)
	}
	properties := c.library.Properties()
	if product := fmt.Sprint(properties["product"]); strings.Contains(strings.ToLower(product), "artemis") {
		c.brand = artemis
	} else if product == "ActiveMQ" {
		c.brand = classic
	}
	if properties["amqp:connection-establishment-failed"] == nil {
		p.brand.Store(int32(c.brand))
		return c, nil
	}
	select {
	case <-c.library.Done():
	case <-limited.Done():
	}
	return nil, p.explain(c.library.Close())
}

// Read gives the library the frames that are about the whole connection.
func (c *connection) Read(into []byte) (int, error) {
	for len(c.unread) == 0 {
		if err := c.readFrame(); err != nil {
			c.mutex.Lock()
			defer c.mutex.Unlock()
			c.cause = err
			return 0, err
		}
	}
	n := copy(into, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *connection) readFrame() error {
	if c.input.Buffered() < frameHeaderSize {
		_ = c.SetReadDeadline(time.Now().Add(silenceLimit))
	}
	header, err := c.input.Peek(frameHeaderSize)
	if err != nil {
		return err
	}
	size, start, isSASL := int(binary.BigEndian.Uint32(header)), 4*int(header[4]), header[5] != 0
	if string(header[:4]) == "AMQP" {
		size, start, isSASL, c.greeted = frameHeaderSize, frameHeaderSize, true, true
	}
	if size > mostFrameBytes || start < frameHeaderSize || start > size {
		return errNotAMQP
	} else if size > c.input.Buffered() {
		_ = c.SetReadDeadline(time.Now().Add(silenceLimit))
	}
	c.frame = slices.Grow(c.frame[:0], size)[:size]
	if _, err := io.ReadFull(c.input, c.frame); err != nil {
		return err
	}
	if c.unread = c.frame; isSASL || start == size {
		return nil
	}
	var f fields
	body, payload, err := readValue(c.frame[start:])
	if err != nil || body.fields(&f) != nil {
		return errNotAMQP
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if body.descriptor == openFrame && !f[2].isNull() {
		c.frameLimit = int(min(max(f[2].uint(), 512), mostFrameBytes))
	} else if c.link != nil && body.descriptor != closeFrame {
		c.unread = nil
		c.link.handle(binary.BigEndian.Uint16(c.frame[6:]), body.descriptor, &f, payload)
	}
	return nil
}

// Write replaces the library's open frame, in which it cannot ask to be the sole connection of a container.
func (c *connection) Write(frame []byte) (int, error) {
	if len(frame) <= frameHeaderSize+2 || frame[5] != 0 || frame[frameHeaderSize+2] != openFrame {
		return c.Conn.Write(frame)
	}
	wanted := null
	if c.identity.sole {
		wanted = symbols("sole-connection-for-container")
	}
	_, err := c.Conn.Write(appendFrame(nil, 0, described(openFrame, text(c.identity.container), text(c.place.host), number(mostFrameBytes),
		null, number(uint32(silenceLimit.Milliseconds()/2)), null, null, null, wanted, pairs(symbol("product"), text("weir")))))
	return len(frame), err
}

func appendFrame(dst []byte, channel uint16, parts ...[]byte) []byte {
	start := len(dst)
	dst = binary.BigEndian.AppendUint16(append(dst, 0, 0, 0, 0, frameHeaderSize/4, 0), channel)
	for _, part := range parts {
		dst = append(dst, part...)
	}
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start))
	return dst
}

// send writes whole frames. A connection that cannot take them is ended.
func (c *connection) send(frames []byte) error {
	_ = c.SetWriteDeadline(time.Now().Add(3 * silenceLimit))
	_, err := c.Conn.Write(frames)
	if err != nil {
		_ = c.Close()
		return c.place.explain(err)
	}
	return nil
}

// failure says why the connection has ended.
func (c *connection) failure() error {
	c.mutex.Lock()
	cause := c.cause
	c.mutex.Unlock()
	if cause == nil {
		cause = c.library.Err()
	}
	return c.place.explain(cause)
}

// end waits for the broker's answer, by which it has dealt with all that was sent. Durable subscriptions stay.
func (c *connection) end() {
	limit := time.AfterFunc(closeTimeout, func() { _ = c.Close() })
	defer limit.Stop()
	if c.send(appendFrame(nil, 0, described(closeFrame))) == nil {
		<-c.library.Done()
	}
	_ = c.library.Close()
}
