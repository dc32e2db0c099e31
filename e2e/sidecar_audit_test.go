//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

type auditedGrant struct {
	UID, GID                         int
	Credential, Identity, ClaimedJob string
	Expires, ValidUntil              time.Time
	Cached                           bool
	References                       map[string]string
}

// grants returns the lines of an audit log that hand out a credential.
func (s *sidecar) grants(t *testing.T, file string) (grants []auditedGrant) {
	t.Helper()
	for text := range strings.Lines(s.ReadFile(file)) {
		var line auditedGrant
		if daemonMust(t, json.Unmarshal([]byte(text), &line)); line.Credential != "" {
			grants = append(grants, line)
		}
	}
	return grants
}

// sidecarJoinsLogs follows an audit line into Vault's log and to the cluster.
func sidecarJoinsLogs(t *testing.T, vault *testbed.Vault, cluster *testbed.Cluster, s *sidecar, role string) {
	t.Helper()
	vaultLog := t.TempDir() + "/vault.log"
	vault.Write(t, "sys/audit/file", testbed.Fields{"type": "file", "options": testbed.Fields{"file_path": vaultLog, "hmac_accessor": "false"}})
	defer func() { daemonMust(t, vault.Client.Sys().DisableAudit("file")) }()
	first, second := s.user(t, jobUID).With("KUBE_CRED_JOB=deploy #7"), s.user(t, strangerUID)
	own := first.Credential("get", "prod")
	daemonMust(t, os.Remove(s.Path("secret-id"))) // a later uid still has the login
	other := second.Credential("get", "prod")
	first.MustRun("kube-cred", "forget", "--all")
	daemonMust(t, os.Rename(s.Path("audit.log"), s.Path("audit.log.1")))
	if second.Credential("get", "prod").Token != other.Token || own.Token == other.Token {
		t.Error("two uids share a credential, or one's forget dropped the other's")
	}
	vaultWantCount(t, "leases", vault.Leases(t, "kubernetes/creds/"+role), 2)
	vaultWantCount(t, "logins", s.front.Count("auth/approle/login"), 1)

	rotated, later := s.grants(t, "audit.log.1"), s.grants(t, "audit.log")
	if len(rotated) != 2 || len(later) != 1 || !later[0].Cached || later[0].Credential != rotated[1].Credential || rotated[0].Credential == rotated[1].Credential {
		t.Fatalf("before the rotation: %+v\nafter: %+v", rotated, later)
	}
	line := rotated[0]
	if line.Cached || line.ClaimedJob != "deploy #7" || line.GID != jobUID || !line.Expires.Equal(own.Expires) || !line.ValidUntil.After(line.Expires) {
		t.Errorf("the line is %+v", line)
	}
	if !slices.ContainsFunc(strings.Split(testbed.ReadFile(t, vaultLog), "\n"), func(entry string) bool {
		has := func(field, reference string) bool {
			return strings.Contains(entry, fmt.Sprintf("%q:%q", field, line.References[reference]))
		}
		return has("id", "vaultRequestId") && has("lease_id", "vaultLeaseId") && has("accessor", "vaultTokenAccessor")
	}) {
		t.Errorf("no entry of Vault's log has %v", line.References)
	}
	_, review := cluster.Request(t, own, http.MethodPost, "/apis/authentication.k8s.io/v1/selfsubjectreviews", `{"kind":"SelfSubjectReview"}`)
	if !strings.Contains(review, `"JTI=`+line.References["jti"]+`"`) || !strings.Contains(review, `"`+line.Identity+`"`) {
		t.Errorf("the cluster says %s, and the line %+v", review, line)
	}
}

// startStalled starts the sidecar with both its outputs on a pipe that is full.
func (s *sidecar) startStalled(t *testing.T, flags ...string) (terminate func()) {
	t.Helper()
	reader, writer, err := os.Pipe()
	daemonMust(t, err)
	t.Cleanup(func() { reader.Close() })
	defer writer.Close()
	written := 0
	testbed.Eventually(t, "the pipe to fill", func() bool {
		daemonMust(t, writer.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
		n, _ := writer.Write(make([]byte, 4<<20))
		filled := written > 0 && n == 0
		written += n
		return filled
	})
	cmd := s.Command("kube-credd", append([]string{"--sidecar", "--config", "targets.yaml", "--audit-log", "-"}, flags...)...)
	cmd.Stdout, cmd.Stderr = writer, writer
	daemonMust(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return func() {
		t.Helper()
		_ = cmd.Process.Signal(syscall.SIGTERM)
		defer time.AfterFunc(30*time.Second, func() { _ = cmd.Process.Kill() }).Stop() // as a kubelet would
		daemonMust(t, cmd.Wait())
	}
}

func TestSidecarRequiresItsAuditLog(t *testing.T) {
	t.Parallel()
	s := newSidecar(t, daemonWorld{User: testbed.NewUserWithUID(t, sidecarUID)}, "  a: {source: file, path: a.yaml, allow-uids: 61001}\n")
	s.WriteFile("a.yaml", testbed.Kubeconfig("https://a.example.com", "", testbed.Credential{Token: "token-a"}))
	job, refusal := s.user(t, jobUID), "serves nothing that it cannot record"
	terminate := s.startStalled(t, "--audit-required")
	job.MustFail(5, []string{"get", "a"}, refusal)
	terminate()

	s.WriteFile("logs/audit.log", "")
	s.start("--audit-log", "logs/audit.log", "--audit-required")
	sidecarGets(t, job, "a")
	daemonMust(t, os.Rename(s.Path("logs"), s.Path("elsewhere")))
	job.MustFail(5, []string{"get", "a"}, refusal)
	daemonMust(t, os.Rename(s.Path("elsewhere"), s.Path("logs")))
	s.MustRun("kube-cred", "daemon", "wait")
	sidecarGets(t, job, "a")
	vaultWantCount(t, "credentials on record", len(s.grants(t, "logs/audit.log")), 2)
	vaultWantCount(t, "refusals on record", strings.Count(s.ReadFile("logs/audit.log"), `"refused"`), 1)
}
