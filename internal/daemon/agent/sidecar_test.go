package agent

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/daemon/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

const alice, bob, stranger = 61001, 61002, 61003

const policy = `targets:
  team: {source: file, path: team.yaml, allow-uids: [61001, 61002]}
  prod: {source: file, path: prod.yaml, allow-uids: 61001}
`

// rig is a sidecar whose callers are whoever a test says that the kernel named.
type rig struct {
	*Agent
	t     *testing.T
	dir   string
	audit *bytes.Buffer
}

func newRig(t *testing.T, config string, changes ...func(*Options)) rig {
	t.Helper()
	r := rig{t: t, dir: t.TempDir(), audit: &bytes.Buffer{}}
	for _, name := range []string{"team", "prod"} {
		r.write(name+".yaml", testbed.Kubeconfig("https://"+name+".example.com", "", testbed.Credential{Token: "token-" + name}))
	}
	options := Options{Config: r.write("config.yaml", config), Audit: r.audit, Broker: broker.Options{Sidecar: true, Log: slog.New(slog.DiscardHandler)}}
	for _, change := range changes {
		change(&options)
	}
	var err error
	r.Agent, err = New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Broker().Close)
	return r
}

func (r rig) write(name, content string) string {
	return testbed.WriteFile(r.t, filepath.Join(r.dir, name), content)
}

func (r rig) ask(uid int, op ipc.Op, line, payload string) *ipc.Response {
	return r.Handle(r.t.Context(), ipc.Peer{UID: uid}, &ipc.Request{Op: op, Args: strings.Fields(line), Payload: payload}, foreground{})
}

func (r rig) serves(uid int, name string) {
	r.t.Helper()
	if reply := r.ask(uid, ipc.OpGet, "get "+name+" --token-only", ""); reply.Output != "token-"+name+"\n" {
		r.t.Errorf("uid %d does not get %s: %v", uid, name, reply.Err)
	}
}

func (r rig) refuses(reply *ipc.Response, phrase string) {
	r.t.Helper()
	if reply.Output != "" || reply.Err == nil || reply.Err.Code != fault.Refused || !strings.Contains(reply.Err.Report(), phrase) {
		r.t.Errorf("got %d bytes and %v, want a refusal with %q", len(reply.Output), reply.Err, phrase)
	}
}

func TestASidecarServesOnlyWhomItsConfigAllows(t *testing.T) {
	r := newRig(t, policy)
	r.serves(alice, "prod")
	r.serves(bob, "team")
	r.serves(os.Geteuid(), "prod")
	for _, op := range []ipc.Op{ipc.OpGet, api.OpDescribe, api.OpEndpoint, api.OpAccess, api.OpLogin, api.OpForget} {
		r.refuses(r.ask(bob, op, "get prod", ""), "may not use")
		r.refuses(r.ask(alice, op, "file --path "+r.dir+"/prod.yaml", ""), "only named targets")
		r.refuses(r.ask(bob, op, "get team --path prod.yaml", ""), "no added settings")
	}
	r.refuses(r.ask(alice, api.OpStop, "", ""), "own user")
	r.refuses(r.ask(alice, api.OpLogin, "get prod", `{"login":{}}`), "takes no login")
	r.refuses(r.ask(alice, api.OpForget, "", `{"all":true,"logins":true}`), "logins")
	if reply := r.ask(stranger, ipc.OpGet, "get prd", ""); strings.Contains(reply.Err.Report(), "prod") {
		t.Error("a stranger learns a target's name")
	}
	if log := r.audit.String(); !strings.Contains(log, `"uid":61002,"pid":0,"op":"get","target":"prod","outcome":"refused"`) || strings.Contains(log, "token-") {
		t.Error("the audit log lacks a refusal, or holds a token")
	}
}

func TestAJobSeesAndForgetsOnlyItsOwn(t *testing.T) {
	r := newRig(t, policy)
	r.serves(alice, "prod")
	r.serves(alice, "team")
	r.ask(alice, ipc.OpGet, "get alices-mistake", "")
	if status := r.ask(bob, api.OpStatus, "", "").Output; !strings.Contains(status, "team") || strings.Contains(status, "prod") || strings.Contains(status, "alices-mistake") {
		t.Errorf("the other job sees %s", status)
	}
	r.ask(bob, api.OpForget, "", `{"all":true}`)
	if held, _ := r.Broker().Inventory(); len(held) != 1 || held[0].Target != "prod" {
		t.Errorf("after its forget, the cache holds %v", held)
	}
}

func TestAConfigEditIsTakenWholeOrNotAtAll(t *testing.T) {
	r := newRig(t, policy)
	opened := strings.Replace(policy, "allow-uids: 61001", "allow-uids: 61002", 1)
	r.write("config.yaml", opened+"  broken: {source: file}\n")
	r.serves(alice, "prod")
	r.refuses(r.ask(bob, ipc.OpGet, "get prod", ""), "may not use")
	own, jobs := r.ask(os.Geteuid(), api.OpStatus, "", "").Output, r.ask(bob, api.OpStatus, "", "").Output
	if !strings.Contains(own, "config.yaml:4") || !strings.Contains(jobs, "configError") || strings.Contains(jobs, "config.yaml") || r.Health().ConfigAccepted {
		t.Errorf("after a refused edit, the sidecar sees %s\nand a job %s", own, jobs)
	}
	r.write("config.yaml", opened)
	if !r.Health().ConfigAccepted {
		t.Error("the good edit counts as refused")
	}
	r.serves(bob, "prod")
	r.refuses(r.ask(alice, ipc.OpGet, "get prod", ""), "may not use")
}

func TestAPersonalDaemonServesOnlyItsOwnUser(t *testing.T) {
	a, err := New(Options{Broker: broker.Options{Log: slog.New(slog.DiscardHandler)}})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Broker().Close()
	r := rig{Agent: a, t: t}
	r.refuses(r.ask(stranger, api.OpStatus, "", ""), "only its own user")
}
