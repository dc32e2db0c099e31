package testbed

import (
	"net"
	"testing"
)

func TestSharedStartsOnceThoughAnotherAsksForIt(t *testing.T) {
	starts := 0
	inner := Shared[int]{Start: func(testing.TB) int { starts++; return starts }} //nolint:thelper // it cannot fail
	outer := Shared[int]{Start: inner.Get}
	if inner.Get(t); outer.Get(t) != 1 || inner.Get(t) != 1 {
		t.Errorf("it started %d times", starts)
	}
}

func TestAFreePortIsReservedBeforeItsServerStarts(t *testing.T) {
	port := FreePort(t)
	for _, port := range []int{port, port + 1} {
		if other, err := net.ListenPacket("udp4", loopback(port)); err == nil {
			other.Close()
			t.Errorf("another could reserve %d", port)
		}
	}
}
