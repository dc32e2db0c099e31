package testbed

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
)

// server is a background program that cannot outlive the test process.
type server struct {
	name   string
	log    string
	exited chan struct{}
	stop   func()
}

// await returns once the server is ready, and shows the end of its log if it exits first.
func (s *server) await(tb testing.TB, ready func() bool) {
	tb.Helper()
	if s == nil { // it is lent
		Eventually(tb, "a server to be ready", ready)
		return
	}
	Eventually(tb, s.name+" to be ready", func() bool {
		select {
		case <-s.exited:
			log := ReadFile(tb, s.log)
			tb.Fatalf("%s exited:\n%s", s.name, log[max(0, len(log)-2000):])
		default:
		}
		return ready()
	})
}

// portsGiven counts up from a random start, so that no server gets a port that
// an earlier test's client may still dial.
var (
	firstPort  = rand.N(3000)
	portsGiven atomic.Int64
)

// FreePort returns a loopback port that nothing listens on, below those of the
// gateways and of outgoing connections. It takes three: Vault also uses the next,
// and the third is held, to keep other packages' tests off a server's unbound ports.
func FreePort(tb testing.TB) int {
	tb.Helper()
	for range 100 {
		port := 12000 + 3*((firstPort+int(portsGiven.Add(1)))%3000)
		held, err := net.Listen("tcp", loopback(port+2))
		if err != nil {
			continue
		}
		tb.Cleanup(func() { held.Close() })
		if listener, err := net.Listen("tcp", loopback(port)); err == nil {
			listener.Close()
			return port
		}
	}
	tb.Fatal("found no free port")
	return 0
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
