package browser

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strconv"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// CheckRedirect refuses an address that [ListenAt] cannot serve.
func CheckRedirect(address string) error {
	_, _, err := parseRedirect(address)
	return err
}

func parseRedirect(address string) (*url.URL, int, error) {
	parsed, err := url.Parse(address)
	if err == nil && parsed.Scheme == "http" && slices.Contains([]string{"localhost", "127.0.0.1"}, parsed.Hostname()) && parsed.User == nil {
		if port, err := strconv.ParseUint(cmp.Or(parsed.Port(), "80"), 10, 16); err == nil {
			return parsed, int(port), nil
		}
	}
	return nil, 0, fault.New(fault.Usage, "the redirect URL is not an http address of this machine", "write it like http://localhost:8000 or http://127.0.0.1:8000/callback")
}

// ListenAt takes the first of the addresses whose port is free, and returns it
// as written, since providers compare it exactly. Port 0 becomes any free one.
func ListenAt(addresses ...string) (redirect *Redirect, taken string, err error) {
	for _, address := range addresses {
		parsed, port, malformed := parseRedirect(address)
		if malformed != nil {
			return nil, "", malformed
		}
		if redirect, err = Listen(port, parsed.Path); err != nil {
			continue
		}
		if port == 0 {
			parsed.Host = net.JoinHostPort(parsed.Hostname(), strconv.Itoa(redirect.Port()))
			address = parsed.String()
		}
		return redirect, address, nil
	}
	return nil, "", err
}
