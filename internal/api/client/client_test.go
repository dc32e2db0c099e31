package client

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	execapi "k8s.io/client-go/pkg/apis/clientauthentication/v1"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

var prod = []string{"get", "prod"}

// answerer gives every request one reply.
type answerer struct {
	reply    ipc.Response
	requests chan ipc.Request
}

func answering(output string) *answerer {
	return &answerer{ipc.Response{Output: output}, make(chan ipc.Request, 8)}
}

func (a *answerer) Answer(req *ipc.Request) *ipc.Response {
	a.requests <- *req
	return &a.reply
}

func (a *answerer) only(t *testing.T) ipc.Request {
	t.Helper()
	if len(a.requests) != 1 {
		t.Fatalf("%d requests, want 1", len(a.requests))
	}
	return <-a.requests
}

// listen makes it a daemon, and returns its socket.
func (a *answerer) listen(t *testing.T) string {
	t.Helper()
	socket := testbed.SharedDir(t) + "/agent.sock"
	claimed, err := ipc.Claim(socket, 0o600)
	must(t, err)
	listener, err := sys.Listen(socket, claimed)
	must(t, err)
	t.Cleanup(listener.Remove)
	t.Cleanup(listener.Stop)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			body, _ := (&ipc.Reader{From: conn, Limit: ipc.MaxBody}).ReadFrame()
			if req, err := ipc.DecodeRequest(body); err == nil {
				_, _ = conn.Write(a.Answer(req).Encode())
			}
			conn.Close()
		}
	}()
	return socket
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newClient has a runtime directory with no daemon in it, and these NAME=VALUE pairs.
func newClient(t *testing.T, inProcess Answerer, pairs ...string) Client {
	t.Helper()
	for _, pair := range append([]string{ipc.DirVariable + "=" + testbed.SharedDir(t), "KUBE_CRED_SOCKET=", "KUBE_CRED_NO_DAEMON=", "KUBE_CRED_TIMEOUT="}, pairs...) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	c, err := New(inProcess)
	must(t, err)
	return c
}

func TestWhoAnswers(t *testing.T) {
	socket := "KUBE_CRED_SOCKET=" + answering("daemon").listen(t)
	program := testbed.WriteFile(t, filepath.Join(t.TempDir(), "kube-credd"+testbed.Exe), "#!/bin/sh\n")
	for name, row := range map[string]struct {
		env  []string
		want string
	}{
		"a daemon":             {[]string{socket}, "daemon"},
		"the daemon is off":    {[]string{socket, "KUBE_CRED_NO_DAEMON=1"}, "in process"},
		"no room for a socket": {[]string{"PATH=" + filepath.Dir(program), ipc.DirVariable + "=" + program}, "in process"},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := newClient(t, answering("in process"), row.env...).Get(prod); got != row.want || err != nil {
				t.Errorf("got %q, %v, want %s", got, err, row.want)
			}
		})
	}
}

func TestADaemonsErrorIsFinal(t *testing.T) {
	daemon, local := answering(""), answering("{}")
	daemon.reply.Err = fault.New(fault.LoginRequired, "log in", "")
	c := newClient(t, local, "KUBE_CRED_SOCKET="+daemon.listen(t))
	if _, err := c.Describe(prod); !fault.Is(err, fault.LoginRequired) {
		t.Errorf("got %v", err)
	}
	if got := c.Readiness(prod); got.State != api.NeedsLogin || len(local.requests) > 0 {
		t.Errorf("got %v, after %d requests in process", got, len(local.requests))
	}
}

func TestAMalformedAnswerIsNotQuoted(t *testing.T) {
	_, err := newClient(t, answering("hunter2"), "KUBE_CRED_NO_DAEMON=1").Describe(prod)
	if !fault.Is(err, fault.NoDaemon) || strings.Contains(fault.From(err).Report(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestLookingStartsNoDaemon(t *testing.T) {
	c := newClient(t, answering(`{"daemon":{"pid":1},"errors":[{}],"credentials":[{}],"state":"ready"}`))
	if status, err := c.Status(); err != nil || status.Daemon != nil || len(status.Errors) > 0 || len(status.Credentials) != 1 {
		t.Errorf("got %+v, %v", status, err)
	}
	if got := c.Readiness(prod); got.State != api.Ready {
		t.Errorf("got %+v", got)
	}
	if _, err := os.Stat(filepath.Dir(c.Daemon.Socket)); err == nil {
		t.Error("the daemon's directory was made")
	}
}

func TestNothingAnswersForAnAbsentSidecar(t *testing.T) {
	local := answering("{}")
	c := newClient(t, local, "KUBE_CRED_SOCKET="+testbed.SharedDir(t)+"/absent.sock")
	if _, err := c.Status(); !errors.Is(err, plugin.ErrNotRunning) {
		t.Errorf("got %v", err)
	}
	if got := c.Readiness(prod); got.State != api.Unknown || len(local.requests) > 0 {
		t.Errorf("got %v, after %d requests in process", got, len(local.requests))
	}
}

func TestControlReachesADaemonThatIsTurnedOff(t *testing.T) {
	c := newClient(t, answering("{}"), "KUBE_CRED_NO_DAEMON=1", "KUBE_CRED_SOCKET="+answering(`{"pid":7}`).listen(t))
	if info, err := c.Control(api.OpStop); info.PID != 7 || err != nil {
		t.Errorf("got %+v, %v", info, err)
	}
}

func TestAContextAsksAsKubectlWould(t *testing.T) {
	daemon := answering(`{"endpoint":{"server":"https://elsewhere"}}`)
	context := &kubeconfig.Context{
		Env:      []kubeconfig.Variable{{Name: "AWS_PROFILE", Value: "context"}, {Name: "KUBE_CRED_SOCKET", Value: daemon.listen(t)}},
		Cluster:  &execapi.Cluster{Server: "https://own"},
		Endpoint: kube.Endpoint{Server: "https://own"},
	}
	c := newClient(t, nil, "AWS_PROFILE=shell").In(context)
	if access, err := c.Access(prod, api.AccessRequest{Endpoint: true}); access.Endpoint.Server != "https://own" || err != nil {
		t.Errorf("got %+v, %v", access.Endpoint, err)
	}
	req := daemon.only(t)
	if !slices.Contains(req.Env, "AWS_PROFILE=context") || slices.Contains(req.Env, "AWS_PROFILE=shell") || os.Getenv("AWS_PROFILE") != "shell" {
		t.Error("the context's variable is not in the request alone")
	}
	if !strings.Contains(req.ExecInfo, "https://own") || strings.Contains(req.Payload, "endpoint") {
		t.Errorf("it says %s, and asks for %s", req.ExecInfo, req.Payload)
	}

	context.EndpointProblem = errors.New("unusable")
	_, accessErr := c.Access(prod, api.AccessRequest{Endpoint: true})
	if _, err := c.Endpoint(prod); !errors.Is(err, context.EndpointProblem) || !errors.Is(accessErr, err) || len(daemon.requests) > 0 {
		t.Errorf("got %v and %v, after %d requests", err, accessErr, len(daemon.requests))
	}
}

func TestAnotherProcessHasItsOwnSocketAndVariables(t *testing.T) {
	daemon, environ := answering("{}"), []string{"KUBE_CRED_SOCKET=agent.sock", "WHO=other"}
	dir := filepath.Dir(daemon.listen(t))
	t.Setenv("KUBE_CRED_NO_DAEMON", "1")
	c, err := For(environ, dir, nil)
	must(t, err)
	_, err = c.Describe(prod)
	must(t, err)
	if req := daemon.only(t); !slices.Equal(req.Env, environ) || req.Dir != dir || !slices.Equal(req.Args, prod) {
		t.Errorf("it asks for %q in %s, with %d variables", req.Args, req.Dir, len(req.Env))
	}
}

func TestStillHasAsksNoDaemon(t *testing.T) {
	daemon := answering(`"ann"`)
	socket := "KUBE_CRED_SOCKET=" + daemon.listen(t)
	for _, row := range []struct {
		now  string
		from api.Issuer
		want bool
	}{
		{`"ann"`, api.Personal, true}, {`"bob"`, api.Personal, false}, {`""`, api.Personal, false}, {``, api.Personal, false}, {`"bob"`, api.Sidecar, true},
	} {
		if got := newClient(t, answering(row.now), socket).StillHas(prod, api.Access{Key: "ann/prod", From: row.from}); got != row.want || len(daemon.requests) > 0 {
			t.Errorf("%+v: %t, after %d requests to the daemon", row, got, len(daemon.requests))
		}
	}
}

func TestAnAnswerOfTheFirstReleasesIsGivenTheCallersKey(t *testing.T) {
	socket := "KUBE_CRED_SOCKET=" + answering("{}").listen(t)
	earlier := newClient(t, answering(`"ann"`), socket).WithKey(prod, api.Access{})
	for now, want := range map[string]bool{`"ann"`: true, `"bob"`: false} {
		if got := newClient(t, answering(now), socket).StillHas(prod, earlier); got != want {
			t.Errorf("as %s: %t", now, got)
		}
	}
}
