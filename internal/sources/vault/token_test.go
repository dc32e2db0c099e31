package vault_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestTokenAuth(t *testing.T) {
	v, reader := startVault(t, testbed.VaultOptions{})
	addr := "VAULT_ADDR=" + v.Addr
	create := func(t *testing.T, settings fields) string {
		t.Helper()
		settings["policies"] = []string{reader}
		return v.Write(t, "auth/token/create", settings).Auth.ClientToken
	}
	helper := func(sh shell, config, script string) {
		sh.file(config, fmt.Sprintf("token_helper = %q\r\n", sh.file(config+"-helper", "#!/bin/sh\n"+script)))
	}

	t.Run("each place wins over the one before", func(t *testing.T) {
		sh := newShell(t, addr)
		wantToken := func(tg target, want string) {
			t.Helper()
			if tokenOf(t, tg.mustLogin(nil)) != want {
				t.Errorf("the wrong token was taken: %s", tg.identity().Origin)
			}
		}
		sh.target(readStored).fails(fault.LoginRequired, "no Vault token", "vault login")
		inHome, fromHelper, inVariable, inFile := v.Token(t, reader), v.Token(t, reader), v.Token(t, reader), v.Token(t, reader)
		sh.file(".vault-token", inHome+"\n")
		wantToken(sh.target(readStored), inHome)
		helper(sh, ".vault", `[ "$1" = get ] && echo `+fromHelper)
		wantToken(sh.target(readStored), fromHelper)
		sh = sh.with("VAULT_TOKEN=" + inVariable)
		wantToken(sh.target(readStored), inVariable)
		wantToken(sh.target(readStored, "--token-file", sh.file("token", inFile)), inFile)
	})

	t.Run("the process's own variables decide nothing", func(t *testing.T) {
		t.Setenv("VAULT_TOKEN", v.RootToken)
		t.Setenv("VAULT_NAMESPACE", "elsewhere")
		newShell(t, addr).target(readStored).fails(fault.LoginRequired, "no Vault token")
	})

	t.Run("a helper is told the address and its output is never quoted", func(t *testing.T) {
		sh := newShell(t)
		tg := sh.target(readStored, "--vault-addr", v.Addr)
		helper(sh, ".vault", fmt.Sprintf(`[ "$VAULT_ADDR" = %s ] && echo %s`, v.Addr, v.Token(t, reader)))
		tg.works()
		helper(sh, ".vault", "echo SECRET; echo SECRET >&2; exit 1")
		wantHidden(t, tg.fails(fault.LoginRequired, "failed"), "SECRET")
		helper(sh, ".vault", "echo welcome; echo SECRET")
		wantHidden(t, tg.fails(fault.LoginRequired, "more than one line"), "SECRET")
	})

	t.Run("another tool's ~/.vault", func(t *testing.T) {
		sh := newShell(t, addr)
		sh.file(".vault-token", v.Token(t, reader))
		path := sh.file(".vault", "SECRET password\n")
		wantHidden(t, sh.target(readStored).fails(fault.Usage, "not valid HCL"), "SECRET")
		noError(t, os.Remove(path))
		noError(t, os.Mkdir(path, 0o700))
		sh.target(readStored).fails(fault.Usage, "VAULT_CONFIG_PATH=/dev/null")
		sh.with("VAULT_CONFIG_PATH=/dev/null").target(readStored).works()
	})

	t.Run("OpenBao's variables are never mixed with Vault's", func(t *testing.T) {
		front := v.NewFront(t)
		sh := newShell(t, "BAO_ADDR="+front.Addr, addr, "VAULT_TOKEN="+v.RootToken, "VAULT_NAMESPACE=other", "VAULT_CACERT=/absent")
		helper(sh, ".vault", "echo "+v.RootToken)
		sh.target(readStored).fails(fault.LoginRequired, "bao login", "BAO_TOKEN")
		wantCount(t, "warnings", len(sh.target(readStored).identity().Warnings), 1)
		sh.with("BAO_TOKEN=" + v.Token(t, reader)).target(readStored).works()
		helper(sh, ".bao", "echo "+v.Token(t, reader))
		sh.target(readStored).works()
		for _, r := range front.Requests() {
			if r.Header.Get("X-Vault-Token") == v.RootToken || r.Header.Get("X-Vault-Namespace") != "" {
				t.Errorf("the request for %s has a VAULT_ setting", r.Path)
			}
		}
	})

	t.Run("the ambient token goes only to the ambient server", func(t *testing.T) {
		other := v.NewFront(t)
		sh := newShell(t, addr, `VAULT_HEADERS={"Authorization":"for the ambient server"}`)
		sh.file(".vault-token", v.Token(t, reader))
		for _, sh := range []shell{sh, sh.with("VAULT_TOKEN=" + v.Token(t, reader)), sh.with("VAULT_AGENT_ADDR=" + v.Addr)} {
			sh.target(readStored, "--vault-addr", other.Addr).fails(fault.LoginRequired, "was not sent", "--token-file")
			sh.target(readStored, "--vault-addr", v.Addr+"/").works()
		}
		for _, r := range other.Requests() {
			if r.Header.Get("X-Vault-Token")+r.Header.Get("Authorization") != "" {
				t.Errorf("the request for %s has the other server's secret", r.Path)
			}
		}
		sh.target(readStored, "--vault-addr", other.Addr, "--token-file", sh.file("token", v.Token(t, reader))).works()
	})

	t.Run("the login ends with the token", func(t *testing.T) {
		wantLife(t, newShell(t, addr, "VAULT_TOKEN="+v.Token(t, reader)).target(readStored).mustLogin(nil).Expires, time.Hour)
		if !newShell(t, addr, "VAULT_TOKEN="+v.RootToken).target(readStored).mustLogin(nil).Expires.IsZero() {
			t.Error("a root token was given an end")
		}
	})

	t.Run("renewal extends a token and never shortens it", func(t *testing.T) {
		token := v.Token(t, reader)
		tg := newShell(t, addr, "VAULT_TOKEN="+token).target(readStored)
		v.Write(t, "auth/token/renew", fields{"token": token, "increment": "10m"})
		login := tg.mustLogin(nil)
		wantLife(t, login.Expires, 10*time.Minute)
		login = tg.mustLogin(&login)
		wantLife(t, login.Expires, time.Hour)
		v.Write(t, "auth/token/renew", fields{"token": token, "increment": "9h"})
		wantLife(t, tg.mustLogin(&login).Expires, 9*time.Hour)
	})

	t.Run("a token that may not look itself up still works", func(t *testing.T) {
		newShell(t, addr, "VAULT_TOKEN="+create(t, fields{"no_default_policy": true})).target(readStored).works()
	})

	t.Run("counted uses go to one lookup and then to credentials", func(t *testing.T) {
		tg := newShell(t, addr, "VAULT_TOKEN="+create(t, fields{"num_uses": 3, "ttl": "1h"})).target(readStored)
		login := tg.mustLogin(nil)
		for range 2 {
			login = tg.mustLogin(&login)
			tg.mustIssue(login)
		}
		_, err := tg.issue(login)
		wantFault(t, err, fault.LoginRequired)
		newShell(t, addr, "VAULT_TOKEN="+create(t, fields{"num_uses": 1})).target(readStored).fails(fault.LoginRequired, "one use")
	})

	t.Run("a dead token is told from a denied one", func(t *testing.T) {
		token := v.Token(t, reader)
		sh := newShell(t, addr, "VAULT_TOKEN="+token)
		sh.target("vault-kv --path secret/other").fails(fault.Refused, `path "secret/data/other" { capabilities = ["read"] }`)
		login := sh.target(readStored).mustLogin(nil)
		v.Write(t, "auth/token/revoke", fields{"token": token})
		_, err := sh.target(readStored).issue(login)
		wantFault(t, err, fault.LoginRequired, "VAULT_TOKEN")
		wantHidden(t, sh.target(readStored).fails(fault.LoginRequired, "was revoked"), token)
	})
}
