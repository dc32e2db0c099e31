//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

func TestSidecarTakesGroupsFromTheKernel(t *testing.T) {
	t.Parallel()
	owner := testbed.NewUserWithUID(t, sidecarUID)
	owner.WriteFile("a.yaml", testbed.Kubeconfig("https://a.example.com", "", testbed.Credential{Token: "token-a"}))
	s := startSidecar(t, daemonWorld{User: owner}, "  a: {source: file, path: a.yaml, allow-gids: [62000-62001]}\n")
	var many []uint32
	for gid := range uint32(200) {
		many = append(many, 50_000+gid)
	}
	for _, tc := range []struct {
		name    string
		primary uint32
		others  []uint32
		code    int
	}{
		{"its primary group", 62000, nil, 0},
		{"another of its groups", 1, []uint32{2, 62001}, 0},
		{"the last of many", 1, append(many[:200:200], 62001), 0},
		{"none of many", 1, many, 5},
	} {
		cmd := s.user(t, jobUID).Command("kube-cred", "get", "a")
		cmd.SysProcAttr.Credential.Gid, cmd.SysProcAttr.Credential.Groups = tc.primary, tc.others
		_ = cmd.Run()
		vaultWantCount(t, tc.name+": the exit status", cmd.ProcessState.ExitCode(), tc.code)
	}
}

func TestSidecarGivesEachUIDARoleSession(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	w.export("alice")
	target := fmt.Sprintf("  prod: {source: eks, cluster-name: prod, region: eu-west-1, role-arn: %q, session-name: ci, per-uid: true, forget-limit: 1, allow-uids: 61001-61002}\n", w.aws.AddRole("deployer", fakeaws.Role{}))
	s := startSidecar(t, daemonWorld{User: w.User}, target, "--audit-log", "audit.log")
	for i, uid := range []int{jobUID, strangerUID, jobUID} {
		job := s.user(t, uid)
		signer, err := w.aws.Verify(job.Credential("get", "prod").Token, "aws", "prod")
		line, session := s.grants(t, "audit.log")[i], fmt.Sprint("ci-uid-", uid)
		if err != nil || !strings.HasSuffix(signer.ARN, "/deployer/"+session) || line.Identity != signer.ARN || line.References["awsRoleSessionName"] != session || line.Cached != (i == 2) {
			t.Errorf("uid %d: signed by %s (%v), and logged as %+v", uid, signer.ARN, err, line)
		}
		if seen := sidecarStatusOf(t, job).Credentials; len(seen) != 1 || seen[0].ID != line.Credential {
			t.Errorf("uid %d sees %v", uid, seen)
		}
		s.configure(target + fmt.Sprintf("# edit %d\n", i)) // which costs no uid its credential
	}
	job := s.user(t, jobUID)
	job.MustRun("kube-cred", "forget", "prod")
	job.MustFail(5, []string{"forget", "prod"}, "limit of 1 a minute", "forget-limit")
	vaultWantCount(t, "credentials left", len(sidecarStatusOf(t, s.User).Credentials), 1)
	vaultWantCount(t, "AssumeRole calls", w.aws.Calls("AssumeRole"), 2)
}
