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
// an earlier test's client may still dial. It goes in twos, because Vault also
// takes the port after its own.
var (
	firstPort  = 2 * rand.N(10000)
	portsGiven atomic.Int64
)

// FreePort returns a loopback port that nothing listens on. It lies below the
// kernel's ephemeral range, so that no outgoing connection takes it meanwhile.
func FreePort(tb testing.TB) int {
	tb.Helper()
	for range 100 {
		if port := 12000 + (firstPort+int(portsGiven.Add(2)))%20000; reserve(tb, port) && reserve(tb, port+1) {
			return port
		}
	}
	tb.Fatal("found no free port")
	return 0
}

// reserve holds the UDP port until the test ends, which keeps every other test
// and the Terraform provider from choosing it before its server has started.
func reserve(tb testing.TB, port int) bool {
	tb.Helper()
	reservation, err := net.ListenPacket("udp4", loopback(port))
	if err != nil {
		return false
	}
	tb.Cleanup(func() { reservation.Close() })
	listener, err := net.Listen("tcp", loopback(port))
	return err == nil && listener.Close() == nil
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
