package remote

import (
	"net"
	"strings"
	"testing"
)

func TestARefusedConnectionAsksWhetherTheServerRuns(t *testing.T) {
	_, err := net.Dial("unix", closedSocket(t))
	if hint := Unreachable("Vault", err, "").Hint; !strings.Contains(hint, "is running") {
		t.Errorf("the hint for %v is %q", err, hint)
	}
}

// closedSocket returns the path of a socket that nothing listens on any more.
func closedSocket(t *testing.T) string {
	t.Helper()
	t.Chdir(t.TempDir()) // a socket's path must be short
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: "s"})
	if err != nil {
		t.Fatal(err)
	}
	listener.SetUnlinkOnClose(false)
	listener.Close()
	return "s"
}
