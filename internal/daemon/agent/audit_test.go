package agent

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

func auditLines(t *testing.T, log string) (lines []auditLine) {
	t.Helper()
	for text := range strings.Lines(log) {
		var line auditLine
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestAnAuditLineDescribesTheCredential(t *testing.T) {
	r := newRig(t, policy)
	for _, op := range []ipc.Op{ipc.OpGet, api.OpAccess, api.OpDescribe} {
		r.Handle(t.Context(), ipc.Peer{UID: bob, GIDs: []uint32{7, 8}}, &ipc.Request{Op: op, Args: []string{"get", "team"}, Job: "a\"\n" + strings.Repeat("é", 200)}, foreground{})
	}
	lines := auditLines(t, r.audit.String())
	held, _ := r.Broker().Inventory()
	for i, line := range lines[:2] {
		if line.Credential != held[0].ID || line.Identity != held[0].Identity || !line.Expires.Equal(held[0].Expires) || *line.Cached != (i == 1) || *line.GID != 7 {
			t.Errorf("line %d is %+v, and status has %+v", i, line, held[0])
		}
	}
	if last := lines[2]; last.Credential != "" || last.Cached != nil || last.ClaimedJob != "a\"\n"+strings.Repeat("é", 126) {
		t.Errorf("with no credential, the line is %+v", last)
	}
}

func TestAnAuditLineNamesWhatAJobForgot(t *testing.T) {
	r := newRig(t, policy+"  idle: {source: file, path: idle.yaml, allow-uids: 61002}\n")
	r.serves(alice, "prod")
	r.serves(alice, "team")
	r.ask(bob, api.OpForget, "", `{"all":true}`)
	if line := auditLines(t, r.audit.String())[2]; !slices.Equal(line.Forgotten, []string{"team"}) {
		t.Errorf("the line is %+v", line)
	}
}

// gate holds up writes until it is closed.
type gate struct {
	io.Writer
	open chan struct{}
}

func (g gate) Write(text []byte) (int, error) {
	<-g.open
	return g.Writer.Write(text)
}

func TestABlockedAuditLog(t *testing.T) {
	outcomes := func(t *testing.T, r rig) (all []string) {
		t.Helper()
		for _, line := range auditLines(t, r.audit.String()) {
			all = append(all, line.Op+" "+line.Outcome)
		}
		return all
	}
	blocked := func(t *testing.T, required bool) (rig, chan struct{}) {
		t.Helper()
		open := make(chan struct{})
		return newRig(t, policy, func(o *Options) { o.Audit, o.AuditRequired = gate{o.Audit, open}, required }), open
	}

	t.Run("costs one second and no request", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r, open := blocked(t, false)
			began := time.Now()
			r.serves(bob, "team")
			r.serves(bob, "team")
			if time.Since(began) != time.Second || !r.Health().Audit.Behind || r.NotReady() != "" {
				t.Errorf("after %s: %+v", time.Since(began), r.Health().Audit)
			}
			close(open)
			if synctest.Wait(); len(outcomes(t, r)) != 2 {
				t.Errorf("the log has %q", outcomes(t, r))
			}
		})
	})

	t.Run("refuses, if it is required", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r, open := blocked(t, true)
			r.refuses(r.ask(bob, ipc.OpGet, "get team", ""), "audit log")
			r.refuses(r.ask(bob, api.OpForget, "get team", ""), "audit log")
			if held, _ := r.Broker().Inventory(); len(held) != 1 || !strings.Contains(r.ask(bob, api.OpPing, "", "").Output, "audit log") {
				t.Error("the refused forget took effect, or the sidecar claims to be ready")
			}
			close(open)
			synctest.Wait()
			r.serves(bob, "team")
			// The first line was in the middle of its write, and could not be taken back.
			if got := outcomes(t, r); !slices.Equal(got, []string{"get ok", "get refused", "forget refused", "ping ok", "get ok"}) {
				t.Errorf("the log has %q", got)
			}
		})
	})
}

func TestNoCallerChoosesALabel(t *testing.T) {
	var seen []Answered
	r := newRig(t, policy, func(o *Options) { o.Observer = func(a Answered) { seen = append(seen, a) } })
	r.serves(bob, "team")
	r.serves(bob, "team")
	r.ask(bob, ipc.OpGet, "get prod", "")
	r.ask(bob, ipc.OpGet, "get invented", "")
	r.ask(bob, "invented", "", "")
	want := []Answered{{"team", "get", "ok", true, false}, {"team", "get", "ok", true, true}, {Target: "prod", Op: "get", Outcome: "refused"}, {Op: "get", Outcome: "bad-request"}, {Op: "other", Outcome: "error"}}
	if !slices.Equal(seen, want) {
		t.Errorf("got  %v\nwant %v", seen, want)
	}
}
