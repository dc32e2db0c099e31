package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

const standIns = `targets:
  team:
    source: file
    path: team.yaml
    allow-uids: [61001, 61003]
    answers: [prod, live, "eks --cluster-name 'a;b' --region eu-west-1", "vault-kubernetes --role r --ttl 10m", "file --path ./k.yaml"]
  prod:
    source: file
    path: prod.yaml
    allow-uids: [61002, 61003]
    answers: ["get live", "eks --region eu-west-1 --cluster-name='a;b'", "exec -- plugin --password hunter2"]
`

func TestATargetAnswersForNamesAndInlineTargets(t *testing.T) {
	r := newRig(t, standIns)
	const both = stranger
	eks := []string{"eks", "--cluster-name", "a;b", "--region", "eu-west-1"}
	for _, c := range []struct {
		uid  int
		args []string
		want string
	}{
		{alice, eks, "token-team"},
		{bob, eks, "token-prod"},
		{both, eks, "several targets that answer this call: team, prod"},
		{61004, eks, "only named targets"},
		{alice, []string{"--region=eu-west-1", "eks", "get-token", "--cluster-n", "a;b", "--crds", "crds", "--kubernetes-version", "1.34"}, "token-team"},
		{alice, append(eks, "--role-arn", "arn:aws:iam::111122223333:role/admin"), "only named targets"},
		{alice, append(eks, "--server", "https://other.example.com"), "only named targets"},
		{alice, append(eks, "--region", "us-east-1"), "only named targets"},
		{alice, strings.Fields("vault-kubernetes --ttl 600s --role r --refresh 5m"), "token-team"},
		{alice, strings.Fields("file --path k.yaml"), "token-team"},
		{alice, strings.Fields("file --path " + r.dir + "/prod.yaml"), "only named targets"},
		{bob, strings.Fields("exec -- plugin --password hunter2"), "token-prod"},
		{alice, strings.Fields("get live"), "token-team"},
		{bob, strings.Fields("get live"), "token-prod"},
		{both, strings.Fields("get live"), "several targets"},
		{alice, strings.Fields("get prod"), "token-team"},
		{both, strings.Fields("get prod"), "token-prod"},
		{61004, strings.Fields("get prod"), "may not use"},
	} {
		reply := r.Handle(t.Context(), ipc.Peer{UID: c.uid}, &ipc.Request{Op: ipc.OpGet, Args: c.args}, foreground{})
		if reply.Err != nil {
			r.refuses(reply, c.want)
		} else if !strings.Contains(reply.Output, `"`+c.want+`"`) {
			t.Errorf("uid %d, %q: not %s", c.uid, c.args, c.want)
		}
	}
	r.CloseAudit(t.Context())
	if log := r.audit.String(); !strings.Contains(log, `"target":"team","outcome":"ok","code":0,"asked":"eks --cluster-name 'a;b' --region eu-west-1"`) || strings.Contains(log, "hunter2") {
		t.Errorf("the audit log:\n%s", log)
	}
}

func TestAJobsKubeconfigNamesWhatItAskedFor(t *testing.T) {
	r := newRig(t, standIns)
	for line, want := range map[string]string{"get live": `"name":"live","label":"live"`, "file --path k.yaml": `"execArgs":["file","--path","k.yaml"],"absoluteArgs":["file","--path","k.yaml"]`} {
		if reply := r.ask(alice, api.OpDescribe, line, ""); !strings.Contains(reply.Output, want) || strings.Contains(reply.Output, "team") {
			t.Errorf("%s is described as %s, %v", line, reply.Output, reply.Err)
		}
	}
}

func TestARefusalIsLoggedAsTheEntryThatWouldServeIt(t *testing.T) {
	var log bytes.Buffer
	r := newRig(t, policy, func(o *Options) { o.Broker.Log = slog.New(slog.NewJSONHandler(&log, nil)) })
	for _, line := range []string{"exec -- plugin --password hunter2", "eks --password hunter2", "eks --cluster-name c hunter2", "eks --cluster-name c --proxy-url http://me:hunter2@proxy", "get prod --token hunter2"} {
		r.refuses(r.ask(alice, ipc.OpGet, line, ""), "sidecar")
	}
	if strings.Contains(log.String(), "hunter2") {
		t.Fatal("an argument that no source parsed is in the log")
	}
	log.Reset()
	const line = "eks --cluster-name it's --server https://prod.example.com --crds-set password=hunter2"
	r.refuses(r.ask(alice, ipc.OpGet, line, ""), "answers")
	var logged struct{ Entry string }
	if err := json.Unmarshal(log.Bytes(), &logged); err != nil || strings.Contains(logged.Entry, "hunter2") {
		t.Fatalf("%d bytes are not one line without the gateway's flags: %v", log.Len(), err)
	}
	r.write("config.yaml", strings.Replace(policy, "allow-uids: 61001", fmt.Sprintf("allow-uids: 61001, answers: %q", logged.Entry), 1))
	if reply := r.ask(alice, ipc.OpGet, line, ""); reply.Err != nil {
		t.Errorf("with the entry %s: %v", logged.Entry, reply.Err)
	}
}

func TestAMistakeInAnswersNamesItsLine(t *testing.T) {
	for entry, want := range map[string]string{
		`"eks --cluster-title c"`: "unknown flag", `"eks --cluster-name 'c"`: "open quote", `""`: "empty", `"get prod --region r"`: "name with settings", `"eksx --cluster-name c"`: "unknown source",
	} {
		_, err := Check(testbed.WriteFile(t, t.TempDir()+"/c.yaml", "targets:\n  a:\n    source: file\n    path: a\n    answers: ["+entry+"]\n"))
		if !fault.Is(err, fault.Usage) || !strings.Contains(err.Error(), "c.yaml:5") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", entry, err)
		}
	}
}
