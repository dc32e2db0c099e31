//go:build unix

package remote

import (
	"net"
	"testing"
)

// refusal dials a socket that nothing listens on any more.
func refusal(t *testing.T) error {
	t.Helper()
	t.Chdir(t.TempDir()) // a socket's path must be short
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: "s"})
	if err != nil {
		t.Fatal(err)
	}
	listener.SetUnlinkOnClose(false)
	listener.Close()
	_, err = net.Dial("unix", "s")
	return err
}
