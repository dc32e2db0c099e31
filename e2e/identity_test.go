//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

const identityRuns = 5

// identityPeople have names of one length, so that a rewritten file keeps its size.
var identityPeople = []string{"ann", "bob", "cat"}

// identitySource is a target, with the ways in which a user changes who they are.
type identitySource struct {
	args []string
	// furnish writes the files that a home starts with.
	furnish func(u *testbed.User)
	// switches each make the user the person, or nobody.
	switches map[string]func(u *testbed.User, person string)
	owner    func(token string) (string, error)
}

// checkIdentityFollowsTheCaller switches two shells with one home and one daemon
// at random. After each switch, both must get what they would get with no daemon.
func checkIdentityFollowsTheCaller(t *testing.T, user *testbed.User, source identitySource) {
	t.Helper()
	newHome := func() *testbed.User {
		u := user.With()
		u.Home = t.TempDir()
		u.Setenv("HOME", u.Home)
		source.furnish(u)
		return u
	}
	var homes []*testbed.User
	for range identityRuns {
		homes = append(homes, newHome())
	}
	// The daemon remembers nothing about a file under two seconds old, and what
	// it remembers is under test.
	time.Sleep(2 * time.Second)

	seen := map[string]bool{}
	outcome := func(rt *rapid.T, u *testbed.User) string {
		result := u.Run("kube-cred", source.args...)
		if result.Code != 0 {
			return fmt.Sprint("exit ", result.Code)
		}
		owner, err := source.owner(testbed.ParseCredential(t, result.Stdout).Token)
		if err != nil {
			rt.Fatalf("the token is rejected: %v", err)
		}
		seen[owner] = true
		return owner
	}
	rapid.Check(t, func(rt *rapid.T) {
		if len(homes) == 0 {
			homes = append(homes, newHome())
		}
		shells := []*testbed.User{homes[0], homes[0].With()}
		homes = homes[1:]
		actions := map[string]func(*rapid.T){"": func(rt *rapid.T) {
			for i, shell := range shells {
				if got, want := outcome(rt, shell), outcome(rt, shell.With("KUBE_CRED_NO_DAEMON=1")); got != want {
					rt.Fatalf("shell %d got %s from the daemon, and %s without it", i, got, want)
				}
			}
		}}
		for name, change := range source.switches {
			actions[name] = func(rt *rapid.T) {
				change(shells[rapid.IntRange(0, 1).Draw(rt, "shell")], rapid.SampledFrom(identityPeople).Draw(rt, "person"))
			}
		}
		rt.Repeat(actions)
	})
	if len(seen) < len(identityPeople) {
		t.Errorf("the switches reached only %v", seen)
	}
}

func identityRemove(path string) func(*testbed.User, string) {
	return func(u *testbed.User, _ string) { _ = os.Remove(u.Path(path)) } // it may be gone already
}

func identityUnset(names ...string) func(*testbed.User, string) {
	return func(u *testbed.User, _ string) {
		for _, name := range names {
			u.Unsetenv(name)
		}
	}
}

func TestIdentityFollowsTheCallerOnAWS(t *testing.T) {
	t.Parallel()
	w := plainAWSWorld(t)
	keys, config := map[string]fakeaws.Keys{}, ""
	for _, person := range identityPeople {
		keys[person] = w.aws.AddUser(person)
		config += "[profile " + person + "]\nsource_profile = default\n" + w.role(person, "user/"+person)
	}
	rewrite := func(u *testbed.User, person string) {
		u.WriteFile("~/.aws/credentials", "[default]\n"+keys[person].INI())
	}
	config += "[profile sso]\n" + strings.TrimPrefix(awsSSOSession, "[default]\n")
	sso := w.aws.SSOLogin(t, "work", time.Hour)
	checkIdentityFollowsTheCaller(t, w.User, identitySource{
		args: strings.Fields("eks --cluster-name demo --region eu-west-1"),
		furnish: func(u *testbed.User) {
			u.WriteFile("~/.aws/config", config)
			u.WriteFile(sso.Path, sso.Content)
			rewrite(u, "ann")
		},
		switches: map[string]func(*testbed.User, string){
			"switch profile":          func(u *testbed.User, person string) { u.Setenv("AWS_PROFILE", person) },
			"switch to SSO":           func(u *testbed.User, _ string) { u.Setenv("AWS_PROFILE", "sso") },
			"export keys":             func(u *testbed.User, person string) { u.SetPairs(keys[person].Env()...) },
			"unset keys":              identityUnset("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
			"unset everything":        identityUnset("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE"),
			"rewrite the credentials": rewrite,
			"remove the credentials":  identityRemove("~/.aws/credentials"),
			"log out of SSO":          identityRemove(sso.Path),
		},
		owner: func(token string) (string, error) {
			signer, err := w.aws.Verify(token, "aws", "demo")
			return fakeaws.Principal(signer.ARN), err
		},
	})
}

func TestIdentityFollowsTheCallerOnGoogle(t *testing.T) {
	t.Parallel()
	w := plainGKEWorld(t)
	google := w.google
	login := func(u *testbed.User, person string) {
		u.WriteFile(gcloudLoginFile(person), google.UserFile(person))
		gcloudSetAccount(u, person)
	}
	google.AllowImpersonation("ann", gkeDeployer)
	checkIdentityFollowsTheCaller(t, w.User, identitySource{
		args:    []string{"gke"},
		furnish: func(u *testbed.User) { login(u, "bob"); login(u, "ann") },
		switches: map[string]func(*testbed.User, string){
			"log in":            login,
			"log out":           func(u *testbed.User, person string) { identityRemove(gcloudLoginFile(person))(u, person) },
			"set the account":   gcloudSetAccount,
			"export an account": func(u *testbed.User, person string) { u.Setenv("CLOUDSDK_CORE_ACCOUNT", person) },
			"export a token": func(u *testbed.User, person string) {
				u.Setenv("CLOUDSDK_AUTH_ACCESS_TOKEN", google.AccessToken(person))
			},
			"impersonate":      func(u *testbed.User, _ string) { u.Setenv("CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT", gkeDeployer) },
			"unset everything": identityUnset("CLOUDSDK_CORE_ACCOUNT", "CLOUDSDK_AUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT"),
		},
		owner: google.Verify,
	})
}

// Each Vault token has a cubbyhole of its own, so one path tells who read it.
func TestIdentityFollowsTheCallerOnVault(t *testing.T) {
	t.Parallel()
	u, vault := testbed.NewPlainUser(t), commonVault.Get(t)
	tokens := map[string]string{}
	for _, person := range identityPeople {
		tokens[person] = vault.Token(t, "default")
		client, err := vault.Client.Clone()
		if err != nil {
			t.Fatal(err)
		}
		client.SetToken(tokens[person])
		for _, namespace := range append([]string{""}, identityPeople...) {
			if _, err := client.Logical().Write("cubbyhole/cluster"+namespace, testbed.Fields{"token": person + "/" + namespace}); err != nil {
				t.Fatal(err)
			}
		}
	}
	u.Setenv("VAULT_ADDR", identityNamespaces(t, vault))
	login := func(u *testbed.User, person string) { u.WriteFile("~/.vault-token", tokens[person]) }
	checkIdentityFollowsTheCaller(t, u, identitySource{
		args:    strings.Fields("vault-kv --path cubbyhole/cluster"),
		furnish: func(u *testbed.User) { login(u, "ann") },
		switches: map[string]func(*testbed.User, string){
			"log in":              login,
			"log out":             identityRemove("~/.vault-token"),
			"export a token":      func(u *testbed.User, person string) { u.Setenv("VAULT_TOKEN", tokens[person]) },
			"unset the token":     identityUnset("VAULT_TOKEN"),
			"switch namespace":    func(u *testbed.User, person string) { u.Setenv("VAULT_NAMESPACE", person) },
			"unset the namespace": identityUnset("VAULT_NAMESPACE"),
		},
		owner: func(token string) (string, error) { return token, nil },
	})
}

// identityNamespaces returns the address of a front that gives each namespace a
// secret of its own, since only Vault Enterprise has namespaces.
func identityNamespaces(t *testing.T, vault *testbed.Vault) string {
	t.Helper()
	target, err := url.Parse(vault.Addr)
	if err != nil {
		t.Fatal(err)
	}
	front := httptest.NewServer(&httputil.ReverseProxy{Transport: &http.Transport{}, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		if r.Out.URL.Path == "/v1/cubbyhole/cluster" {
			r.Out.URL.Path += strings.Trim(r.In.Header.Get("X-Vault-Namespace"), "/")
		}
		r.Out.Header.Del("X-Vault-Namespace")
	}})
	t.Cleanup(front.Close)
	return front.URL
}
