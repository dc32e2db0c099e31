package vault_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/vault"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

type fields = testbed.Fields

// shell is a caller with an empty home.
type shell struct {
	t    *testing.T
	home string
	env  []string
}

func newShell(t *testing.T, env ...string) shell {
	t.Helper()
	home := t.TempDir()
	return shell{t, home, slices.Concat(env, testbed.HomeEnv(home), []string{"PATH=" + testbed.SystemPath(t), "AWS_EC2_METADATA_DISABLED=true"})}
}

func (sh shell) with(env ...string) shell {
	sh.env = slices.Concat(env, sh.env)
	return sh
}

func (sh shell) file(name, content string) string {
	return testbed.WriteFile(sh.t, sh.home+"/"+name, content)
}

func (sh shell) caller() *caller.Caller { return caller.New(sh.env, sh.home) }

// target drives a source through its steps, as the daemon does.
type target struct {
	shell
	source sources.Source
}

func parse(args ...string) (sources.Source, error) {
	definitions := vault.Definitions()
	source := definitions[slices.IndexFunc(definitions, func(d sources.Definition) bool { return d.Name == args[0] })].New()
	fs := pflag.NewFlagSet(args[0], pflag.ContinueOnError)
	source.Flags(fs)
	if err := fs.Parse(args[1:]); err != nil {
		return nil, err
	}
	return source, source.Validate()
}

// target takes a command line, then arguments that may hold spaces.
func (sh shell) target(line string, more ...string) target {
	sh.t.Helper()
	source, err := parse(append(strings.Fields(line), more...)...)
	noError(sh.t, err)
	return target{sh, source}
}

func (tg target) identity() sources.Identity {
	tg.t.Helper()
	id, err := tg.source.Identify(tg.caller())
	noError(tg.t, err)
	return id
}

// login runs every stage, and gives the last one the request's Previous.
func (tg target) login(req sources.LoginRequest) (sources.Login, error) {
	id, err := tg.source.Identify(tg.caller())
	var login sources.Login
	if err == nil && id.Helper != nil {
		login, err = id.Helper.Run(tg.t.Context(), tg.caller())
	}
	for stage := 0; err == nil && stage < len(id.Logins); stage++ {
		next := sources.LoginRequest{Stage: stage, Parent: login, Person: req.Person}
		if stage == len(id.Logins)-1 {
			next.Previous = req.Previous
		}
		login, err = tg.source.(sources.Authenticator).Login(tg.t.Context(), tg.caller(), next)
	}
	return login, err
}

func (tg target) mustLogin(previous *sources.Login) sources.Login {
	tg.t.Helper()
	login, err := tg.login(sources.LoginRequest{Previous: previous})
	noError(tg.t, err)
	return login
}

func (tg target) issue(login sources.Login) (kube.Credential, error) {
	return tg.source.Issue(tg.t.Context(), tg.caller(), login)
}

func (tg target) mustIssue(login sources.Login) kube.Credential {
	tg.t.Helper()
	credential, err := tg.issue(login)
	noError(tg.t, err)
	return credential
}

func (tg target) get() (kube.Credential, error) {
	login, err := tg.login(sources.LoginRequest{})
	if err != nil {
		return kube.Credential{}, err
	}
	return tg.issue(login)
}

func (tg target) mustGet() kube.Credential {
	tg.t.Helper()
	return tg.mustIssue(tg.mustLogin(nil))
}

// works checks that the target yields the token that [startVault] stored.
func (tg target) works() {
	tg.t.Helper()
	if tg.mustGet().Token != storedToken {
		tg.t.Error("the token is not the stored one")
	}
}

func (tg target) fails(code fault.Code, phrases ...string) fault.Error {
	tg.t.Helper()
	_, err := tg.get()
	return wantFault(tg.t, err, code, phrases...)
}

func (tg target) revoke(login sources.Login, leases ...string) error {
	return tg.source.(sources.Revoker).Revoke(tg.t.Context(), tg.caller(), login, leases)
}

func tokenOf(t *testing.T, login sources.Login) string {
	t.Helper()
	data, err := sources.Decode[struct{ Token string }](login)
	noError(t, err)
	return data.Token
}

const (
	storedToken = "stored-cluster-token"
	readStored  = "vault-kv --path secret/cluster"
)

// startVault returns a server that holds [storedToken], and a policy to read it.
func startVault(t *testing.T, opts testbed.VaultOptions) (v *testbed.Vault, reader string) {
	t.Helper()
	v = testbed.StartVault(t, opts)
	v.PutKV(t, "cluster", fields{"token": storedToken})
	return v, v.Policy(t, "read", "secret/data/cluster")
}

func isAlive(v *testbed.Vault, token string) bool {
	_, err := v.Client.Auth().Token().Lookup(token)
	return err == nil
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(fault.From(err).Report())
	}
}

func wantFault(t *testing.T, err error, code fault.Code, phrases ...string) fault.Error {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want code %d", code)
	}
	failure := fault.From(err)
	if failure.Code != code || failure.Hint == "" {
		t.Errorf("code %d, want %d with a hint: %s", failure.Code, code, failure.Report())
	}
	for _, phrase := range phrases {
		if !strings.Contains(failure.Report(), phrase) {
			t.Errorf("the error lacks %q: %s", phrase, failure.Report())
		}
	}
	return *failure
}

func wantHidden(t *testing.T, failure fault.Error, secret string) {
	t.Helper()
	if strings.Contains(failure.Report(), secret) {
		t.Error("the error quotes the secret")
	}
}

// wantLife allows for a slow machine, but never for an overstated end.
func wantLife(t *testing.T, expires time.Time, life time.Duration) {
	t.Helper()
	if left := time.Until(expires); left > life || left < life-time.Minute {
		t.Errorf("%s left, want just under %s", left, life)
	}
}

func wantCount(t *testing.T, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("%s: %d, want %d", what, got, want)
	}
}
