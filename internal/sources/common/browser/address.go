package browser

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// freePortTries is for a port that is free on one loopback address and not the other.
const freePortTries = 5

// Listen takes the port on localhost, or any free one for 0. Close it after use.
func Listen(port int, path string) (*Redirect, error) {
	listeners, err := listen("localhost", strconv.Itoa(port))
	if err != nil {
		return nil, err
	}
	return &Redirect{listeners, cmp.Or(path, "/")}, nil
}

// CheckRedirect refuses an address that [ListenAt] cannot serve.
func CheckRedirect(address string) error {
	_, _, err := parseLoopback(address)
	return err
}

func parseLoopback(address string) (parsed *url.URL, port string, err error) {
	parsed, err = url.Parse(address)
	if err == nil && parsed.Scheme == "http" && slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, parsed.Hostname()) && parsed.User == nil {
		if port = cmp.Or(parsed.Port(), "80"); isPort(port) {
			return parsed, port, nil
		}
	}
	return nil, "", fault.New(fault.Usage, "the redirect URL is not an http address of this machine", "write it like http://localhost:8000 or http://127.0.0.1:8000/callback")
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// ListenAt takes the first of the addresses whose port is free, and returns it
// as written, since providers compare it exactly. Port 0 becomes any free one.
func ListenAt(addresses ...string) (_ *Redirect, taken string, err error) {
	for _, address := range addresses {
		parsed, port, malformed := parseLoopback(address)
		if malformed != nil {
			return nil, "", malformed
		}
		redirect := &Redirect{path: cmp.Or(parsed.Path, "/")}
		if redirect.listeners, err = listen(parsed.Hostname(), port); err == nil {
			return redirect, redirect.withPort(address, parsed), nil
		}
	}
	return nil, "", err
}

// IsListenAddress reports whether the text is a HOST:PORT for [ListenBehind].
func IsListenAddress(text string) bool {
	_, port, err := net.SplitHostPort(text)
	return err == nil && isPort(port)
}

// ListenBehind is [ListenAt] for a redirect URL that leads here through a proxy or
// a container's published port. It takes the first HOST:PORT that is free. An empty
// URL is localhost at that port.
func ListenBehind(address string, hostPorts ...string) (_ *Redirect, taken string, err error) {
	address = cmp.Or(address, "http://localhost:0")
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, "", CheckRedirect(address)
	}
	for _, hostPort := range hostPorts {
		host, port, _ := net.SplitHostPort(hostPort)
		if host == "127.0.0.1" && parsed.Hostname() == "localhost" {
			host = "localhost"
		}
		redirect := &Redirect{path: cmp.Or(parsed.Path, "/")}
		if redirect.listeners, err = listen(host, port); err != nil {
			continue
		}
		// With nothing forwarding its port, a browser on this machine comes straight there.
		if _, own, err := parseLoopback(address); err == nil && own != "0" && own != port {
			more, _ := listen(parsed.Hostname(), own)
			redirect.listeners = append(redirect.listeners, more...)
		}
		return redirect, redirect.withPort(address, parsed), nil
	}
	return nil, "", err
}

// withPort puts the port that was taken in place of 0.
func (r *Redirect) withPort(address string, parsed *url.URL) string {
	if parsed.Port() != "0" {
		return address
	}
	parsed.Host = net.JoinHostPort(parsed.Hostname(), strconv.Itoa(r.Port()))
	return parsed.String()
}

func listen(host, port string) (listeners []net.Listener, err error) {
	hosts := []string{host}
	if host == "localhost" { // which a browser may take for either
		hosts = []string{"127.0.0.1", "::1"}
	}
	for range freePortTries {
		if listeners, err = listenOnAll(hosts, port); err == nil {
			return listeners, nil
		} else if port != "0" {
			break
		}
	}
	hint := "choose an address of this machine, with a port above 1023"
	if sys.IsPortTaken(err) {
		hint = fmt.Sprintf("finish or stop the other login or program that is using port %s", port)
	}
	return nil, fault.Wrap(fault.Other, err, "cannot wait for the browser", hint)
}

// listenOnAll passes over a host that this machine lacks, but not one where
// another program would get the redirect.
func listenOnAll(hosts []string, port string) (listeners []net.Listener, failure error) {
	for _, host := range hosts {
		switch listener, err := net.Listen("tcp", net.JoinHostPort(host, port)); {
		case err == nil:
			listeners, port = append(listeners, listener), strconv.Itoa(portOf(listener))
		case sys.IsPortTaken(err):
			closeAll(listeners)
			return nil, err
		case failure == nil:
			failure = err
		}
	}
	if listeners == nil {
		return nil, failure
	}
	return listeners, nil
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

func closeAll(listeners []net.Listener) {
	for _, listener := range listeners {
		_ = listener.Close()
	}
}
