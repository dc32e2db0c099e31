package browser

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

const (
	maxQuote    = 200
	closingPage = "You can close this page and go back to kube-cred.\n"
)

// Redirect is the loopback address to which a login page sends the browser back.
type Redirect struct {
	listener net.Listener
	path     string
}

// Listen takes the port, or any free one for 0. Close it after use.
func Listen(port int, path string) (*Redirect, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, fault.Wrap(fault.Other, err, "cannot wait for the browser", fmt.Sprintf("finish or stop the other login that is using port %d", port))
	}
	return &Redirect{listener, cmp.Or(path, "/")}, nil
}

// Port returns the one that was taken.
func (r *Redirect) Port() int { return r.listener.Addr().(*net.TCPAddr).Port }

// Close gives the port back.
func (r *Redirect) Close() { _ = r.listener.Close() }

// Await has the person visit the page. It returns the query or posted form of the
// first redirect that carries the state, which then has a code or an ID token.
func (r *Redirect) Await(ctx context.Context, person sources.Person, page, state string) (url.Values, error) {
	forms := make(chan url.Values, 1)
	server := &http.Server{Handler: r.handler(state, forms), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(r.listener) }() // ends with Close
	defer server.Close()
	if err := person.Visit(ctx, page); err != nil {
		return nil, err
	}
	if !person.HasBrowser() {
		person.Tell(r.forwarding())
	}
	select {
	case <-ctx.Done():
		return nil, unfinished("try again; " + r.forwarding())
	case form := <-forms:
		if form.Get("code") == "" && form.Get("id_token") == "" {
			return nil, Refused(cmp.Or(form.Get("error_description"), form.Get("error"), "no authorization code"))
		}
		return form, nil
	}
}

func (r *Redirect) forwarding() string {
	return fmt.Sprintf("over SSH, forward the page's answer with -L %d:localhost:%[1]d", r.Port())
}

func (r *Redirect) handler(state string, forms chan<- url.Values) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != r.path || req.FormValue("state") != state {
			http.NotFound(w, req)
			return
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(closingPage)))
		fmt.Fprint(w, closingPage)
		_ = http.NewResponseController(w).Flush() // the server closes once the form is taken
		select {
		case forms <- req.Form:
		default:
		}
	}
}

// Refused is the error for a login that the person or the provider turned down.
func Refused(reason string) error {
	return fault.New(fault.Refused, fmt.Sprintf("the identity provider refused the login: %.*q", maxQuote, reason), "check that your account may use this application there")
}

func unfinished(hint string) error {
	return fault.New(fault.LoginRequired, "the login in the browser was not finished", hint)
}
