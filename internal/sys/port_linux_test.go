package sys

import (
	"errors"
	"net"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAReservedPortIsOneUsersAndFreeToListenAt(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	address := listener.Addr().String()
	for range 2 {
		reservation, err := ReservePort(address)
		if err != nil {
			t.Fatal(err)
		}
		defer reservation.Close()
	}
	if os.Geteuid() != 0 {
		t.Skip("it takes root to make a socket as another uid")
	}
	refused := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with its uid
		_ = unix.Setfsuid(4242)
		_, err := ReservePort(address)
		refused <- err
	}()
	if err := <-refused; !errors.Is(err, unix.EADDRINUSE) {
		t.Errorf("another user got %v", err)
	}
}
