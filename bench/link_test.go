//go:build unix

package bench

import (
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A link to a cluster in another city.
const (
	linkRoundTrip     = 40 * time.Millisecond
	linkBitsPerSecond = 50e6
)

// slowLink relays connections to a server, which all share its bandwidth.
type slowLink struct {
	url      string
	up, down direction
}

type direction struct {
	bytes atomic.Int64
	mu    sync.Mutex
	// freeAt is when all that was sent so far has left.
	freeAt time.Time
}

func startSlowLink(b *testing.B, server string) *slowLink {
	b.Helper()
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	check(b, err)
	b.Cleanup(func() { listener.Close() })
	link := &slowLink{url: "https://" + listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go link.relay(client, strings.TrimPrefix(server, "https://"))
		}
	}()
	return link
}

func (l *slowLink) relay(client net.Conn, address string) {
	defer client.Close()
	time.Sleep(linkRoundTrip)               // TCP's handshake
	server, err := net.Dial("tcp", address) //nolint:noctx // on loopback
	if err != nil {
		return
	}
	go l.up.carry(server, client)
	l.down.carry(client, server)
}

func (d *direction) carry(to io.WriteCloser, from io.Reader) {
	type packet struct {
		data    []byte
		arrives time.Time
	}
	inFlight := make(chan packet, 64)
	go func() {
		defer close(inFlight)
		for {
			data := make([]byte, 32<<10)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			inFlight <- packet{data[:n], d.send(n).Add(linkRoundTrip / 2)}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.arrives))
		_, _ = to.Write(p.data) // a closed end also ends the other direction's reads
	}
	to.Close()
}

// send returns when the last of these bytes leaves.
func (d *direction) send(bytes int) time.Time {
	d.bytes.Add(int64(bytes))
	d.mu.Lock()
	defer d.mu.Unlock()
	if now := time.Now(); d.freeAt.Before(now) {
		d.freeAt = now
	}
	d.freeAt = d.freeAt.Add(time.Duration(float64(bytes) * 8 / linkBitsPerSecond * float64(time.Second)))
	return d.freeAt
}
