package vault_test

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/eks"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegoogle"
)

// In both tests Vault is real, and its proxy is the stand-in for the cloud.

func TestAWSAuth(t *testing.T) {
	aws := fakeaws.Start(t)
	v, reader := startVault(t, testbed.VaultOptions{Env: aws.Env()})
	proxy := proxyTo(t, aws.URL)
	sts := serve(t, func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = path.Clean(r.URL.Path) // as AWS does with the // that Vault sends
		proxy.ServeHTTP(w, r)
	})
	user := aws.AddUser("runner")
	for mount, config := range map[string]fields{
		"aws":    {"sts_endpoint": sts, "sts_region": "us-east-1"},
		"strict": {"iam_server_id_header_value": "vault.example.com", "sts_region": "eu-west-1", "sts_endpoint": sts},
	} {
		v.EnableAuth(t, mount, "aws")
		v.Write(t, "auth/"+mount+"/config/client", config)
		v.Write(t, "auth/"+mount+"/role/ci", fields{
			"auth_type": "iam", "resolve_aws_unique_ids": false, "token_policies": reader, "token_ttl": "1h",
			"bound_iam_principal_arn": []string{user.ARN, aws.AddRole("node", fakeaws.Role{})},
		})
	}
	const line = readStored + " --auth aws --auth-role ci"
	sh := newShell(t, "VAULT_ADDR="+v.Addr, "AWS_REGION=ap-south-1")

	tg := sh.with(user.Env()...).target(line)
	tg.works()
	login := tg.mustLogin(nil)
	if tokenOf(t, tg.mustLogin(&login)) != tokenOf(t, login) {
		t.Error("the token was not renewed")
	}
	forEKS, err := eks.Definition().New().Identify(tg.caller())
	noError(t, err)
	if keyOf(forEKS.Logins[0]) != keyOf(tg.identity().Logins[0]) {
		t.Error("the AWS login is not shared with eks")
	}

	strict := line + " --auth-mount strict --aws-region eu-west-1"
	tg.target(strict).fails(fault.Refused, "--aws-server-id")
	tg.target(strict + " --aws-server-id vault.example.com").works()
	sh.with(aws.AddUser("stranger").Env()...).target(line).fails(fault.Refused, "stranger")

	onInstance := sh.with(aws.Instance("node", "ap-south-1")...).target(line)
	onInstance.works()
	wantMemoryOnly(t, onInstance.identity())
}

func wantMemoryOnly(t *testing.T, id sources.Identity) {
	t.Helper()
	for _, login := range id.Logins {
		wantCount(t, "secrets of a machine identity", len(login.Secrets()), 0)
	}
}

func TestGCPAuth(t *testing.T) {
	const account = "ci@acme.iam.gserviceaccount.com"
	google := fakegoogle.Start(t)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, google.Key.Public(), google.Key)
	noError(t, err)
	for _, pattern := range []string{"GET /oauth2/v1/certs", "GET /service_accounts/v1/metadata/x509/", "GET /robot/v1/metadata/x509/"} {
		google.Handle("keys", pattern, func(w http.ResponseWriter, _ *http.Request) {
			fakecloud.Reply(w, http.StatusOK, fakecloud.Object{fakegoogle.KeyID: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))})
		})
	}
	google.Handle("account", "GET /v1/projects/-/serviceAccounts/{email}", func(w http.ResponseWriter, r *http.Request) {
		email := r.PathValue("email")
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"email": email, "uniqueId": strings.ToUpper(email), "projectId": "acme"})
	})
	google.Handle("instance", "GET /projects/acme/zones/europe-west1-b/instances/runner", func(w http.ResponseWriter, _ *http.Request) {
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"name": "runner", "id": "1", "creationTimestamp": "1970-01-01T00:00:00Z", "status": "RUNNING", "zone": "zones/europe-west1-b"})
	})
	google.SetMachine(account, time.Hour) // which is also Vault's own identity
	v, reader := startVault(t, testbed.VaultOptions{Env: append(google.Env(), "HTTPS_PROXY="+google.URL, "SSL_CERT_FILE="+google.CAFile)})
	v.EnableAuth(t, "gcp", "gcp")
	v.Write(t, "auth/gcp/config", fields{"custom_endpoint": fields{"api": google.URL, "iam": google.URL, "crm": google.URL, "compute": google.URL}})
	v.Write(t, "auth/gcp/role/ci", fields{"type": "iam", "bound_service_accounts": account, "token_policies": reader})
	v.Write(t, "auth/gcp/role/machines", fields{"type": "gce", "bound_projects": "acme", "token_policies": reader})
	const line = readStored + " --auth gcp --auth-role ci"
	sh := newShell(t, append(google.Env(), "VAULT_ADDR="+v.Addr)...)
	withKeyOf := func(email string) target {
		return sh.with("GOOGLE_APPLICATION_CREDENTIALS=" + sh.file("key.json", google.KeyFile(t, email))).target(line)
	}

	sh.target(line + " --auth-role machines").works()
	wantMemoryOnly(t, sh.target(line).identity())
	wantCount(t, "calls to IAM for a machine", google.Calls("iam"), 0)

	withKeyOf(account).fails(fault.Refused)
	google.AllowImpersonation(account, account)
	withKeyOf(account).works()
	sh.target(line).works()

	const stranger = "stranger@acme.iam.gserviceaccount.com"
	google.AllowImpersonation(stranger, stranger)
	withKeyOf(stranger).fails(fault.Refused, stranger)

	person := sh.with("GOOGLE_APPLICATION_CREDENTIALS=" + sh.file("user.json", google.UserFile("dev@example.com")))
	person.target(line).fails(fault.LoginRequired, "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT")
	google.AllowImpersonation("dev@example.com", account)
	person.with("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT=" + account).target(line).works()
}
