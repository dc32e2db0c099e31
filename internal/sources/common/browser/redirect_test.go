package browser

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func listening(t *testing.T, addresses ...string) (*Redirect, string) {
	t.Helper()
	redirect, taken, err := ListenAt(addresses...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(redirect.Close)
	return redirect, taken
}

func bounded(t *testing.T) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// opening is a person whose browser is sent to each of the addresses.
func opening(addresses ...string) testbed.Person {
	return testbed.Person{Visits: func(string) error {
		for _, address := range addresses {
			resp, err := http.Get(address)
			if err != nil {
				return err
			}
			resp.Body.Close()
		}
		return nil
	}}
}

// occupy returns the port that it took.
func occupy(t *testing.T, host string) int {
	t.Helper()
	other, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Skipf("this machine has no %s", host)
	}
	t.Cleanup(func() { other.Close() })
	return other.Addr().(*net.TCPAddr).Port
}

func TestLocalhostIsEitherLoopbackAddress(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "::1"} {
		t.Run(host, func(t *testing.T) {
			taken := fmt.Sprintf("http://localhost:%d", occupy(t, host))
			redirect, address := listening(t, taken, "http://localhost:0")
			if address == taken {
				t.Fatal("the browser may be sent to another program")
			}
			back := "http://" + net.JoinHostPort(host, fmt.Sprint(redirect.Port()))
			if form, err := redirect.Await(bounded(t), opening(back+"?state=s&code=c"), "", "s"); err != nil || form.Get("code") != "c" {
				t.Errorf("%v, %v", form, err)
			}
		})
	}
}

func TestARedirectMayComeThroughAProxy(t *testing.T) {
	const public = "https://dev.example/cb"
	redirect, address, err := ListenBehind(public, fmt.Sprint("127.0.0.1:", occupy(t, "127.0.0.1")), "127.0.0.1:0")
	if err != nil || address != public {
		t.Fatalf("%q, %v", address, err)
	}
	defer redirect.Close()
	if _, err := redirect.Await(bounded(t), opening(fmt.Sprintf("http://127.0.0.1:%d/cb?state=s&code=c", redirect.Port())), "", "s"); err != nil {
		t.Error(err)
	}
}

func TestOnlyThisLoginsRedirectIsTaken(t *testing.T) {
	redirect, back := listening(t, "http://127.0.0.1:0/cb")
	person := opening(back+"?state=stale&code=1", back+"?code=2", back+"/other?state=s&code=3", back+"?state=stale&error=access_denied", back+"?state=s&code=4")
	if form, err := redirect.Await(bounded(t), person, "", "s"); err != nil || form.Get("code") != "4" {
		t.Errorf("%v, %v", form, err)
	}
}

func TestARefusalEndsTheWait(t *testing.T) {
	for _, query := range []string{"?state=s&error=access_denied", "?error=access_denied", "?error=access_denied&code=c"} {
		redirect, back := listening(t, "http://127.0.0.1:0")
		if _, err := redirect.Await(bounded(t), opening(back+query), "", "s"); !fault.Is(err, fault.Refused) {
			t.Errorf("%s: %v", query, err)
		}
	}
}

// remotePerson has a terminal here, and a browser elsewhere.
type remotePerson struct {
	testbed.Person
	lines chan string
}

func pasting(lines ...string) remotePerson {
	p := remotePerson{Person: opening(), lines: make(chan string, len(lines))}
	for _, line := range lines {
		p.lines <- line
	}
	return p
}

func (remotePerson) HasBrowser() bool { return false }
func (remotePerson) AtTerminal() bool { return true }

func (p remotePerson) Ask(ctx context.Context, _ string) (string, error) {
	select {
	case line := <-p.lines:
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func TestARedirectThatCannotArriveMayBePasted(t *testing.T) {
	redirect, back := listening(t, "http://localhost:0")
	person := pasting("nonsense", back+"?state=stale&code=1", strings.TrimPrefix(back, "http://")+"/?state=s&code="+url.QueryEscape("a/b")+"#_")
	if form, err := redirect.Await(bounded(t), person, "", "s"); err != nil || form.Get("code") != "a/b" {
		t.Errorf("%v, %v", form, err)
	}
}

func TestAForwardedRedirectEndsTheQuestion(t *testing.T) {
	redirect, back := listening(t, "http://localhost:0")
	person := pasting()
	person.Person = opening(back + "?state=s&code=c")
	if form, err := redirect.Await(bounded(t), person, "", "s"); err != nil || form.Get("code") != "c" {
		t.Errorf("%v, %v", form, err)
	}
}
