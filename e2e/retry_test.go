//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegithub"
)

// stsError answers as STS does.
func stsError(code string) fakecloud.Interception {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, "<ErrorResponse><Error><Type>Sender</Type><Code>%s</Code></Error></ErrorResponse>", code)
		return true
	}
}

func retryAfter(seconds string) fakecloud.Interception {
	return func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Retry-After", seconds)
		return fakecloud.Page(http.StatusTooManyRequests)(w, r)
	}
}

func TestAWSIsTriedAgain(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		trouble fakecloud.Interception
		prepare func(w awsWorld) (flags []string)
	}{
		"throttling": {stsError("Throttling"), func(w awsWorld) []string {
			w.export("alice")
			return []string{"--role-arn", w.aws.AddRole("r", fakeaws.Role{})}
		}},
		"a JWT that STS has yet to learn of": {stsError("InvalidIdentityToken"), func(w awsWorld) []string { w.exportWebRole("r"); return nil }},
		"the container agent":                {fakecloud.Page(http.StatusInternalServerError), func(w awsWorld) []string { w.container("task"); return nil }},
		"the instance":                       {fakecloud.Page(http.StatusTooManyRequests), func(w awsWorld) []string { w.SetPairs(w.aws.Instance("node", "eu-west-1")...); return nil }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := plainAWSWorld(t)
			flags := append(row.prepare(w), "--region", "eu-west-1")
			w.aws.Intercept(row.trouble.Times(1))
			w.signer("c", flags...)
		})
	}

	w := plainAWSWorld(t)
	w.export("alice")
	w.SetPairs("AWS_REGION=eu-west-1", "REQUESTS_CA_BUNDLE="+w.aws.CAFile)
	w.Unsetenv("AWS_CA_BUNDLE")
	role := w.aws.AddRole("r", fakeaws.Role{})
	w.aws.Intercept(stsError("Throttling").Times(1))
	w.With("AWS_MAX_ATTEMPTS=1").MustFail(6, []string{"eks", "--cluster-name", "c", "--role-arn", role}, "Throttling")

	github := fakegithub.Start(t, fakegithub.Options{})
	github.Intercept(fakecloud.Page(http.StatusServiceUnavailable).Times(1))
	w.SetPairs(github.Env()...)
	w.signer("c", "--jwt-github", "sts.amazonaws.com", "--role-arn", w.aws.AddRole("ci", fakeaws.Role{WebIdentity: func(string) bool { return true }}))

	w = plainAWSWorld(t)
	w.config("[default]\nregion = eu-west-1\nsource_profile = default\nmfa_serial = device\n" + w.keys("alice") + "role_arn = " + w.aws.AddRole("admin", fakeaws.Role{}))
	w.aws.SetMFACode("device", "123456")
	w.aws.Intercept(fakecloud.Page(http.StatusBadGateway).Times(1))
	if result := w.Run("sh", "-c", "echo 123456 | kube-cred login eks --cluster-name c"); result.Code != 6 {
		t.Errorf("a code that may have been spent was sent again: exit %d", result.Code)
	}
}

func TestGoogleIsTriedAgain(t *testing.T) {
	t.Parallel()
	w := plainGKEWorld(t)
	w.google.SetMachine("node@p.iam.gserviceaccount.com", time.Hour)
	w.google.Intercept(fakecloud.Interception(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }).Times(1))
	w.wantOwner("node@p.iam.gserviceaccount.com")

	w.gcloudLogin("dev@example.com")
	w.google.Intercept(fakecloud.Page(http.StatusServiceUnavailable).Times(1))
	w.wantOwner("dev@example.com")
}

func TestVaultIsTriedAgainOnlyWhenThatIsSafe(t *testing.T) {
	t.Parallel()
	vault, reader := sharedVault(t)
	front := vault.NewFront(t)
	u := testbed.NewPlainUser(t).With("VAULT_ADDR="+front.Addr, "VAULT_TOKEN="+vault.Token(t, reader))
	front.Intercept(fakecloud.Page(http.StatusBadGateway).Times(1).Under("data/a"))
	vaultReads(t, u, "a")
	front.Intercept(fakecloud.Page(http.StatusBadGateway).Times(1).Under("data/b"))
	u.With("VAULT_MAX_RETRIES=0").MustFail(6, vaultKV("b"), "502")
	u.With("VAULT_MAX_RETRIES=many").MustFail(2, vaultKV("b"), "VAULT_MAX_RETRIES")
	front.Intercept(retryAfter("3600").Under("data/c"))
	u.MustFail(6, vaultKV("c"), "429")
	vaultWantCount(t, "requests to a server that wants an hour", front.Count("secret/data/c"), 1)

	approle := []string{"--auth", "approle", "--role-id", "job", "--secret-id-file", u.WriteFile("id", daemonSingleUseSecretID(t, vault, "job"))}
	front.Intercept(fakecloud.Page(http.StatusBadGateway).Under("login"))
	u.MustFail(6, vaultKV("a", approle...))
	vaultWantCount(t, "logins that may have spent the secret", front.Count("auth/approle/login"), 1)
	front.Intercept(retryAfter("1").Times(1).Under("login"))
	vaultReads(t, u, "a", approle...)
}

func TestADeadTokenCannotFloodVault(t *testing.T) {
	t.Parallel()
	vault, reader := sharedVault(t)
	front := vault.NewFront(t)
	u := testbed.NewUser(t).With("VAULT_ADDR=" + front.Addr)
	u.WriteFile("~/.vault-token", "dead")
	began := time.Now()
	for range 200 {
		u.MustFail(4, vaultKV("a"))
	}
	if got, most := len(front.Requests()), 4+int(2*time.Since(began).Seconds()); got > most {
		t.Errorf("%d requests, want at most %d", got, most)
	}
	u.WriteFile("~/.vault-token", vault.Token(t, reader))
	vaultReads(t, u, "a")
}

func TestKVBehindAFrontEndThatRefusesSys(t *testing.T) {
	t.Parallel()
	vault, reader := sharedVault(t)
	front := vault.NewFront(t)
	u := testbed.NewPlainUser(t).With("VAULT_ADDR="+front.Addr, "VAULT_TOKEN="+vault.Token(t, reader))
	if u.Credential(vaultKV("data/a")...).Token != "token-a" {
		t.Error("the path as `vault read` takes it gives another token")
	}
	front.Intercept(fakecloud.Page(http.StatusForbidden).Under("/v1/sys/"))
	if u.Credential(vaultKV("data/b")...).Token != "token-b" {
		t.Error("behind the front end, it gives another token")
	}
	u.MustFail(6, vaultKV("c"), "data/ after the mount")
}

func TestAFrozenDaemonCanBeStopped(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t)
	u.MustRun("kube-cred", "daemon", "start")
	pid := u.Daemon().PID
	daemonMust(t, syscall.Kill(pid, syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
	u.With("KUBE_CRED_TIMEOUT=1s").MustFail(3, []string{"get", "prod"}, fmt.Sprintf("(pid %d)", pid), "kube-cred daemon stop")
	if u.With("KUBE_CRED_TIMEOUT=1s").MustRun("kube-cred", "daemon", "stop"); testbed.Alive(pid) {
		t.Error("it is still there")
	}
}

func TestAJobIsNotToldToStopAFrozenSidecar(t *testing.T) {
	t.Parallel()
	s := startSidecar(t, daemonWorld{User: testbed.NewUserWithUID(t, sidecarUID)}, "  a: {source: file, path: a.yaml}\n")
	s.process.Signal(syscall.SIGSTOP)
	defer s.process.Signal(syscall.SIGCONT)
	s.user(t, jobUID).With("KUBE_CRED_TIMEOUT=1s").MustFail(3, []string{"get", "a"}, "have its operator restart it")
	s.With("KUBE_CRED_TIMEOUT=1s").MustFail(3, []string{"get", "a"}, "kube-cred daemon stop")
}
