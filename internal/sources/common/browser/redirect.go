package browser

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

const (
	maxQuote    = 200
	closingPage = "You can close this page and go back to kube-cred.\n"
)

// Redirect is the address to which a login page sends the browser back.
type Redirect struct {
	listeners []net.Listener
	path      string
}

// Port returns the one that was taken.
func (r *Redirect) Port() int { return portOf(r.listeners[0]) }

// Close gives the port back.
func (r *Redirect) Close() { closeAll(r.listeners) }

// Await has the person visit the page. It returns the query or posted form of the
// first redirect that carries the state, which then has a code or an ID token. A
// person at a terminal may paste the redirect instead.
func (r *Redirect) Await(ctx context.Context, person sources.Person, page, state string) (url.Values, error) {
	forms := make(chan url.Values, 1)
	server := &http.Server{Handler: r.handler(state, forms), ReadHeaderTimeout: 10 * time.Second}
	for _, listener := range r.listeners {
		go func() { _ = server.Serve(listener) }() // ends with Close
	}
	defer server.Close()
	if err := person.Visit(ctx, page); err != nil {
		return nil, err
	}
	if !person.HasBrowser() {
		person.Tell(r.forwarding())
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	asking.Go(func() {
		if form := askForRedirect(ctx, person, state); form != nil {
			offer(forms, form)
		}
	})
	select {
	case <-ctx.Done():
		return nil, unfinished("try again; " + r.forwarding())
	case form := <-forms:
		return granted(form)
	}
}

func (r *Redirect) forwarding() string {
	return fmt.Sprintf("over SSH, forward the page's answer with -L %d:localhost:%[1]d", r.Port())
}

func (r *Redirect) handler(state string, forms chan<- url.Values) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		_ = req.ParseForm() // what it could read decides
		if req.URL.Path != r.path || !answers(req.Form, state) {
			http.NotFound(w, req)
			return
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(closingPage)))
		fmt.Fprint(w, closingPage)
		_ = http.NewResponseController(w).Flush() // the server closes once the form is taken
		offer(forms, req.Form)
	}
}

func offer(forms chan<- url.Values, form url.Values) {
	select {
	case forms <- form:
	default:
	}
}

// answers reports whether a redirect is this login's. Some providers leave the
// state out of a refusal.
func answers(form url.Values, state string) bool {
	return form.Get("state") == state || !form.Has("state") && form.Get("error") != ""
}

func granted(form url.Values) (url.Values, error) {
	code, description := form.Get("error"), form.Get("error_description")
	if code != "" || form.Get("code") == "" && form.Get("id_token") == "" {
		return nil, &Denial{code, description, Refused(cmp.Or(description, code, "no authorization code"))}
	}
	return form, nil
}

// Denial is a failed login, with the provider's own words for a caller that may
// ask for less. They may quote a secret.
type Denial struct {
	Code, Description string
	Err               error
}

func (d *Denial) Error() string { return d.Err.Error() }

func (d *Denial) Unwrap() error { return d.Err }

// Refused is the error for a login that the person or the provider turned down.
func Refused(reason string) error {
	return fault.New(fault.Refused, fmt.Sprintf("the identity provider refused the login: %.*q", maxQuote, reason), "check that your account may use this application there")
}

func unfinished(hint string) error {
	return fault.New(fault.LoginRequired, "the login in the browser was not finished", hint)
}
