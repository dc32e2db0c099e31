package vault_test

import (
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegithub"
)

func TestJWTAuth(t *testing.T) {
	v, reader := startVault(t, testbed.VaultOptions{})
	github := fakegithub.Start(t, fakegithub.Options{})
	v.EnableAuth(t, "jwt", "jwt")
	v.Write(t, "auth/jwt/config", fields{"jwt_validation_pubkeys": github.PublicKeyPEM})
	// role returns a target that logs in from GitHub, and the front that it goes through.
	role := func(t *testing.T, name string, settings fields) (target, *testbed.Front) {
		t.Helper()
		settings["role_type"], settings["user_claim"], settings["bound_audiences"] = "jwt", "sub", "vault"
		settings["token_policies"], settings["token_ttl"] = reader, "1h"
		v.Write(t, "auth/jwt/role/"+name, settings)
		front := v.NewFront(t)
		return newShell(t, append(github.Env(), "VAULT_ADDR="+front.Addr)...).target(readStored + " --auth jwt --jwt-github vault --auth-role " + name), front
	}

	t.Run("from GitHub, a variable or a file", func(t *testing.T) {
		tg, front := role(t, "ci", fields{})
		sh := tg.with("VAULT_TOKEN="+v.RootToken, "ID_TOKEN="+github.Mint("vault"))
		tg.works()
		sh.target(readStored + " --auth jwt --auth-role ci --jwt-env ID_TOKEN").works()
		sh.target(readStored+" --auth jwt --auth-role ci --auth-mount auth/jwt/ --jwt-file", sh.file("jwt", github.Mint("vault")+"\r\n")).works()
		for _, r := range front.Requests() {
			if r.Header.Get("X-Vault-Token") == v.RootToken {
				t.Errorf("the ambient token was sent to %s", r.Path)
			}
		}
	})

	t.Run("refusals", func(t *testing.T) {
		tg, _ := role(t, "strict", fields{})
		jwt := github.Mint("another audience")
		sh := tg.with("ID_TOKEN=" + jwt)
		const line = readStored + " --auth jwt --jwt-env ID_TOKEN"
		wantHidden(t, sh.target(line+" --auth-role strict").fails(fault.Refused, "audience"), jwt)
		sh.target(line+" --auth-role absent").fails(fault.NotFound, "--auth-role")
		sh.target(line).fails(fault.Usage, "--auth-role")
		sh.target(line+" --auth-role strict --auth-mount absent").fails(fault.Refused, "--auth-mount")
		sh.with("ID_TOKEN=").target(line).fails(fault.LoginRequired, "ID_TOKEN is empty")

		stale := fakegithub.Start(t, fakegithub.Options{Lifetime: -time.Hour})
		v.Write(t, "auth/jwt/config", fields{"jwt_validation_pubkeys": []string{github.PublicKeyPEM, stale.PublicKeyPEM}})
		sh.with("ID_TOKEN="+stale.Mint("vault")).target(line+" --auth-role strict").fails(fault.LoginRequired, "expired")
	})

	t.Run("renewal needs no new JWT", func(t *testing.T) {
		tg, front := role(t, "renewable", fields{})
		login := tg.mustLogin(nil)
		renewed := tg.mustLogin(&login)
		wantLife(t, renewed.Expires, time.Hour)
		wantCount(t, "renewals", front.Count("auth/token/renew-self"), 1)
		wantCount(t, "logins", front.Count("auth/jwt/login"), 1)

		front.Set(testbed.Down)
		_, err := tg.login(sources.LoginRequest{Previous: &renewed})
		wantFault(t, err, fault.Unavailable)
		front.Set(testbed.Up)
		v.Write(t, "auth/token/revoke", fields{"token": tokenOf(t, login)})
		tg.mustIssue(tg.mustLogin(&renewed))
	})

	for name, row := range map[string]struct {
		settings fields
		renewals int
	}{
		"at-its-maximum":    {fields{"token_max_ttl": "1h"}, 1},
		"no-default-policy": {fields{"token_no_default_policy": true}, 1},
		"batch":             {fields{"token_type": "batch"}, 0},
		"counted":           {fields{"token_num_uses": 5}, 0},
	} {
		t.Run("a token is replaced and left to expire: "+name, func(t *testing.T) {
			tg, front := role(t, name, row.settings)
			old, minted := tg.mustLogin(nil), github.Requests()
			if name == "at-its-maximum" {
				testbed.Eventually(t, "the token to age", func() bool { return time.Until(old.Expires) < time.Hour-2*time.Second })
			}
			fresh := tg.mustLogin(&old)
			wantLife(t, fresh.Expires, time.Hour)
			wantCount(t, "renewals", front.Count("auth/token/renew-self"), row.renewals)
			wantCount(t, "new JWTs", github.Requests()-minted, 1)
			tg.mustIssue(fresh)
			tg.mustIssue(old)
		})
	}

	t.Run("a token outlives the JWT that cannot replace it", func(t *testing.T) {
		tg, _ := role(t, "once", fields{"token_type": "batch"})
		login := tg.mustLogin(nil)
		v.Write(t, "auth/jwt/role/once", fields{"role_type": "jwt", "bound_subject": "somebody else"})
		tg.mustIssue(tg.mustLogin(&login))
	})
}

func TestAppRoleAuth(t *testing.T) {
	v, reader := startVault(t, testbed.VaultOptions{})
	v.EnableAuth(t, "approle", "approle")
	// Batch tokens cannot be renewed, so each request with a previous login needs a new one.
	role := func(t *testing.T, name string, uses int) (line string) {
		t.Helper()
		v.Write(t, "auth/approle/role/"+name, fields{"token_policies": reader, "token_ttl": "1h", "token_type": "batch", "secret_id_num_uses": uses})
		return readStored + " --auth approle --role-id " + v.Read(t, "auth/approle/role/"+name+"/role-id").Data["role_id"].(string)
	}
	holding := func(t *testing.T, line, secret string) (target, *testbed.Front) {
		t.Helper()
		front := v.NewFront(t)
		sh := newShell(t, "VAULT_ADDR="+front.Addr)
		return sh.target(line, "--secret-id-file", sh.file("secret-id", secret+"\n")), front
	}
	secretID := func(t *testing.T, name string) string {
		t.Helper()
		return v.Write(t, "auth/approle/role/"+name+"/secret-id", nil).Data["secret_id"].(string)
	}
	wrapped := func(t *testing.T, path string) string {
		t.Helper()
		v.Client.SetWrappingLookupFunc(func(string, string) string { return "10m" })
		defer v.Client.SetWrappingLookupFunc(nil)
		return v.Write(t, path, nil).WrapInfo.Token
	}

	t.Run("a secret id counts as single-use until it has worked twice", func(t *testing.T) {
		tg, _ := holding(t, role(t, "plain", 0), secretID(t, "plain"))
		first := tg.mustLogin(nil)
		second := tg.mustLogin(&first)
		if !first.Unrepeatable || second.Unrepeatable {
			t.Errorf("unrepeatable: %t, then %t", first.Unrepeatable, second.Unrepeatable)
		}
		tg.mustIssue(second)
	})

	t.Run("a spent secret id is tried once, and its token is kept", func(t *testing.T) {
		tg, front := holding(t, role(t, "single", 1), secretID(t, "single"))
		login := tg.mustLogin(nil)
		for range 6 {
			login = tg.mustLogin(&login)
		}
		tg.mustIssue(login)
		wantCount(t, "logins", front.Count("auth/approle/login"), 2)
	})

	t.Run("a refusal is final, and an outage is not", func(t *testing.T) {
		tg, front := holding(t, role(t, "refused", 0), "WRONG-SECRET")
		failure := tg.fails(fault.Refused, "new secret id")
		wantHidden(t, failure, "WRONG-SECRET")
		front.Set(testbed.Down)
		if !failure.Final || tg.fails(fault.Unavailable).Final {
			t.Error("only the refusal should be final")
		}
		wantCount(t, "logins", front.Count("auth/approle/login"), 2)
	})

	for name, row := range map[string]struct{ uses, logins int }{"wrapped": {0, 3}, "wrapped-single": {1, 1}} {
		t.Run("unwrapping happens once: "+name, func(t *testing.T) {
			tg, front := holding(t, role(t, name, row.uses)+" --secret-id-wrapped", wrapped(t, "auth/approle/role/"+name+"/secret-id"))
			login := tg.mustLogin(nil)
			for range 2 {
				login = tg.mustLogin(&login)
			}
			tg.mustIssue(login)
			if !login.Unrepeatable || !tg.identity().MemoryOnly {
				t.Error("the login must be unrepeatable and stay in memory")
			}
			tg.fails(fault.LoginRequired, "works once")
			wantCount(t, "unwraps", front.Count("sys/wrapping/unwrap"), 1)
			wantCount(t, "logins", front.Count("auth/approle/login"), row.logins)
		})
	}

	t.Run("a wrapping token from elsewhere is not spent", func(t *testing.T) {
		token := wrapped(t, "sys/tools/random")
		tg, _ := holding(t, role(t, "elsewhere", 0)+" --secret-id-wrapped", token)
		tg.fails(fault.Refused, "sys/tools/random")
		_, err := v.Client.Logical().Unwrap(token)
		noError(t, err)
	})
}
