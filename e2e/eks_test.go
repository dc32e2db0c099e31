//go:build unix

package e2e

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegithub"
)

// signer returns who signed the token that kube-cred prints for the cluster.
func (w awsWorld) signer(cluster string, flags ...string) fakeaws.Signer {
	w.t.Helper()
	credential := w.Credential(append([]string{"eks", "--cluster-name", cluster}, flags...)...)
	signer, err := w.aws.Verify(credential.Token, "aws", cluster)
	if err != nil {
		w.t.Fatalf("the token for %s is rejected: %v", cluster, err)
	}
	if time.Until(credential.Expires) > 14*time.Minute+time.Second || !signer.Expires.IsZero() && !credential.Expires.Before(signer.Expires) {
		w.t.Errorf("the token is promised until %v, and its session ends at %v", credential.Expires, signer.Expires)
	}
	return signer
}

func TestEKSTerraformImport(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	w.export("alice")
	role := w.aws.AddRole("deployer", fakeaws.Role{})
	cluster := testbed.SharedCluster(t, w.aws.Webhook("demo"))
	cluster.MakeAdmin(t, role)
	if who := cluster.WhoIs(t, w.Credential("eks", "--cluster-name", "other")); who.Username != "" {
		t.Errorf("another cluster's token was admitted as %s", who.Username)
	}

	w.SetPairs("TF_VAR_cluster_name=demo", "TF_VAR_region=eu-west-1", "TF_VAR_role_arn="+role)
	cloudImport(t, w.User, cluster, "eks")
	target := []string{"eks", "--cluster-name", "demo", "--region", "eu-west-1", "--role-arn", role}
	w.MustFail(7, append([]string{"kubeconfig"}, target...), "wrong region or account")
	w.aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{Status: "ACTIVE", Server: cluster.Server, CA: cluster.CA})
	cloudKubectl(t, w.User, target, role)
	if calls := w.aws.Calls("AssumeRole"); calls != 1 {
		t.Errorf("%d AssumeRole calls, want 1", calls)
	}
}

func TestEKSClustersShareOneRoleSession(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	w.credentials("[base]\n" + w.keys("alice"))
	w.config("[default]\nsource_profile = base\n" + w.role("gate", "user/alice"))
	role := w.aws.AddRole("admin", fakeaws.Role{ExternalID: "x", Trusts: []string{fakeaws.RoleARN("gate")}})
	for cluster, region := range map[string]string{"a": "eu-west-1", "b": "eu-west-1", "c": "us-east-2"} {
		signer := w.signer(cluster, "--region", region, "--role-arn", role, "--external-id", "x", "--session-name", "me")
		if !strings.HasSuffix(signer.ARN, "/admin/me") || !strings.Contains(signer.Host, region) || time.Until(signer.Expires) < 50*time.Minute {
			t.Errorf("%s: signed by %v", cluster, signer)
		}
	}
	if signer := w.signer("a"); fakeaws.Principal(signer.ARN) != fakeaws.RoleARN("gate") {
		t.Errorf("without --role-arn: signed by %s", signer.ARN)
	}
	if calls := w.aws.Calls("AssumeRole"); calls != 2 {
		t.Errorf("%d AssumeRole calls, want one for each role", calls)
	}
	w.MustFail(5, []string{"eks", "--cluster-name", "a", "--role-arn", role}, "not authorized", "external ID")
}

func TestEKSTokenEndsWithItsSession(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	keys := w.aws.Session("dev", "me", 5*time.Minute)
	w.SetPairs(append(keys.Env(), "AWS_CREDENTIAL_EXPIRATION="+keys.Expires.Format(time.RFC3339))...)
	w.signer("demo")
	w.signer("demo", "--role-arn", w.aws.AddRole("brief", fakeaws.Role{Life: 3 * time.Minute}))
}

func TestEKSRoleFromGitHubOutlastsASession(t *testing.T) {
	t.Parallel()
	w, github := newAWSWorld(t), fakegithub.Start(t, fakegithub.Options{Audience: "sts.amazonaws.com"})
	role := w.aws.AddRole("ci", fakeaws.Role{Life: 8 * time.Second, WebIdentity: func(jwt string) bool {
		_, err := github.Verify(jwt)
		return err == nil
	}})
	flags := []string{"--role-arn", role, "--jwt-github", "sts.amazonaws.com"}
	w.MustFail(4, append([]string{"eks", "--cluster-name", "demo"}, flags...), "id-token: write")
	w.SetPairs(github.Env()...)
	first := w.signer("demo", flags...)
	time.Sleep(time.Until(first.Expires))
	if later := w.signer("demo", flags...); fakeaws.Principal(later.ARN) != role || github.Requests() < 2 {
		t.Errorf("signed by %s after %d JWTs", later.ARN, github.Requests())
	}
}

func TestEKSOneMFACodeServesEveryCluster(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	role, base := w.aws.AddRole("admin", fakeaws.Role{NeedsMFA: true}), "[base]\n"+w.keys("alice")
	w.credentials(base)
	w.config("[default]\nsource_profile = base\nmfa_serial = alices-phone\nrole_arn = " + role)
	target := []string{"eks", "--cluster-name", "a"}
	w.MustFail(4, target, "`kube-cred login eks --cluster-name a`")

	w.aws.SetMFACode("alices-phone", "123456")
	login := w.OnTerminal("kube-cred", append([]string{"login"}, target...)...)
	login.Expect("MFA code for alices-phone")
	login.Type("123456\n")
	if login.Wait() != 0 {
		t.Fatalf("login failed:\n%s", login.Screen())
	}

	w.credentials("[unrelated]\n" + w.keys("bob") + base)
	for cluster, region := range map[string]string{"a": "eu-west-1", "b": "us-east-2"} {
		if signer := w.signer(cluster, "--region", region); fakeaws.Principal(signer.ARN) != role {
			t.Errorf("%s: signed by %s", cluster, signer.ARN)
		}
	}
	if calls := w.aws.Calls("AssumeRole"); calls != 1 {
		t.Errorf("%d AssumeRole calls, want 1", calls)
	}
	w.MustRun("kube-cred", "daemon", "stop")
	w.MustFail(4, target, "kube-cred login") // the session was never on disk
}

func TestEKSHonoursAProxyAndCASetAfterTheDaemonStarted(t *testing.T) {
	t.Parallel()
	w, wrong := newAWSWorld(t), fakeaws.Start(t)
	w.export("alice")
	w.aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{Status: "ACTIVE", Server: "https://demo.example.com", CA: testbed.ReadFile(t, w.aws.CAFile)})
	w.With(wrong.Env()...).MustRun("kube-cred", "daemon", "start")
	target := []string{"kubeconfig", "eks", "--cluster-name", "demo", "--region", "eu-west-1", "--role-arn"}
	w.With("AWS_CA_BUNDLE="+wrong.CAFile).MustFail(6, append(target, w.aws.AddRole("first", fakeaws.Role{})), "AWS_CA_BUNDLE")
	kubeconfig := w.MustRun("kube-cred", append(target, fakeaws.RoleARN("first"))...)
	if !strings.Contains(kubeconfig, base64.StdEncoding.EncodeToString([]byte(testbed.ReadFile(t, w.aws.CAFile)))) || wrong.Calls("AssumeRole")+wrong.Calls("DescribeCluster") > 0 {
		t.Error("a step used the daemon's proxy")
	}
}
