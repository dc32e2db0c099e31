package remote

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// closedPort returns an address that the test holds, and does not listen at.
func closedPort(t *testing.T) string {
	t.Helper()
	socket, err := windows.Socket(windows.AF_INET, windows.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = windows.Closesocket(socket) })
	if err := windows.Bind(socket, &windows.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		t.Fatal(err)
	}
	bound, _ := windows.Getsockname(socket)
	return (&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: bound.(*windows.SockaddrInet4).Port}).String()
}

func refusal(t *testing.T) error {
	t.Helper()
	_, err := net.Dial("tcp", closedPort(t))
	return err
}

func TestWindowsErrorsAreClassedAsAnyOthers(t *testing.T) {
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	resetting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_ = conn.(*net.TCPConn).SetLinger(0)
		conn.Close()
	}))
	defer resetting.Close()
	for name, row := range map[string]struct {
		address, hint    string
		proxy            *url.URL
		repeatable, once bool
	}{
		"a refusal":         {"http://" + closedPort(t), "nothing listens", nil, true, true},
		"a proxy's refusal": {untrusted.URL, "nothing listens", &url.URL{Scheme: "http", Host: closedPort(t)}, true, true},
		"a reset":           {resetting.URL, "check the address", nil, true, false},
		"an unknown CA":     {untrusted.URL, "trust it", nil, false, false},
	} {
		resp, err := (&http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(row.proxy)}}).Get(row.address)
		if err == nil {
			resp.Body.Close()
			t.Fatalf("%s: it answered", name)
		}
		failure := Unreachable("Vault", err, "trust it")
		repeatable, _ := Repeatable.CheckRetry(t.Context(), nil, err)
		once, _ := Once.CheckRetry(t.Context(), nil, err)
		if failure.Code != fault.Unavailable || !strings.HasPrefix(failure.Hint, row.hint) || repeatable != row.repeatable || once != row.once {
			t.Errorf("%s: retried %v and %v, with %s", name, repeatable, once, failure.Report())
		}
	}
}
