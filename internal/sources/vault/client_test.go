package vault_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func proxyTo(t *testing.T, addr string) *httputil.ReverseProxy {
	t.Helper()
	target, err := url.Parse(addr)
	noError(t, err)
	return httputil.NewSingleHostReverseProxy(target)
}

func TestTheWayToVault(t *testing.T) {
	v, reader := startVault(t, testbed.VaultOptions{})
	at := func(t *testing.T, addr string, env ...string) shell {
		t.Helper()
		return newShell(t, append(env, "VAULT_ADDR="+addr, "VAULT_TOKEN="+v.Token(t, reader))...)
	}

	t.Run("namespace and headers go with every request", func(t *testing.T) {
		front := v.NewFront(t)
		sh := at(t, front.Addr, "VAULT_NAMESPACE=ambient", `VAULT_HEADERS={"X-Team":"platform"}`, "VAULT_WRAP_TTL=1m")
		sh.target(readStored + " --vault-namespace admin/team/").works()
		wantCount(t, "requests", len(front.Requests()), 3)
		for _, r := range front.Requests() {
			if r.Header.Get("X-Vault-Namespace") != "admin/team" || r.Header.Get("X-Team") != "platform" {
				t.Errorf("the request for %s lacks a header", r.Path)
			}
		}
	})

	t.Run("through a proxy", func(t *testing.T) {
		for _, variable := range []string{"VAULT_PROXY_ADDR", "VAULT_HTTP_PROXY"} {
			proxy := v.NewFront(t)
			at(t, v.Addr, variable+"="+proxy.Addr).target(readStored).works()
			wantCount(t, "reads through "+variable, proxy.Count("secret/data/cluster"), 1)
		}
	})

	t.Run("through an agent that adds its own token", func(t *testing.T) {
		dir, err := os.MkdirTemp("/tmp", "agent")
		noError(t, err)
		defer os.RemoveAll(dir)
		listener, err := net.Listen("unix", dir+"/sock")
		noError(t, err)
		token, proxy := v.Token(t, reader), proxyTo(t, v.Addr)
		agent := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("X-Vault-Token", token)
			proxy.ServeHTTP(w, r)
		})}}
		agent.Start()
		defer agent.Close()
		newShell(t, "VAULT_ADDR=unix://"+dir+"/sock").target(readStored).works()
		newShell(t, "VAULT_ADDR="+v.Addr, "VAULT_AGENT_ADDR=unix://"+dir+"/sock").target(readStored).works()
	})

	t.Run("one redirect is followed", func(t *testing.T) {
		standbyOf := func(addr string) string {
			return serve(t, func(w http.ResponseWriter, r *http.Request) {
				http.Redirect(w, r, addr+r.RequestURI, http.StatusTemporaryRedirect)
			})
		}
		at(t, standbyOf(v.Addr)).target(readStored).works()
		at(t, standbyOf(standbyOf(v.Addr))).target(readStored).fails(fault.Unavailable, "redirected")
		at(t, standbyOf(v.Addr), "VAULT_DISABLE_REDIRECTS=true").target(readStored).fails(fault.Unavailable, "redirected")

		plain := v.NewFront(t)
		downgrade := httptest.NewTLSServer(http.RedirectHandler(plain.Addr, http.StatusTemporaryRedirect))
		defer downgrade.Close()
		at(t, downgrade.URL, "VAULT_SKIP_VERIFY=true").target(readStored).fails(fault.Unavailable, "never from HTTPS")
		wantCount(t, "requests in the clear", len(plain.Requests()), 0)
	})

	t.Run("a standby that lags is asked again", func(t *testing.T) {
		var requests atomic.Int32
		proxy := proxyTo(t, v.Addr)
		at(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1)%2 == 1 {
				w.WriteHeader(http.StatusPreconditionFailed)
				return
			}
			proxy.ServeHTTP(w, r)
		})).target(readStored).works()
	})

	t.Run("a server that words a dead token like a denied one", func(t *testing.T) {
		proxy := proxyTo(t, v.Addr)
		proxy.ModifyResponse = func(resp *http.Response) error {
			body, err := io.ReadAll(resp.Body)
			resp.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte("invalid token"), []byte("             "))))
			return err
		}
		sh := at(t, serve(t, proxy.ServeHTTP))
		sh.target("vault-kv --path secret/other").fails(fault.Refused)
		login := sh.target(readStored).mustLogin(nil)
		v.Write(t, "auth/token/revoke", fields{"token": tokenOf(t, login)})
		_, err := sh.target(readStored).issue(login)
		wantFault(t, err, fault.LoginRequired)
	})

	t.Run("replies that are no use", func(t *testing.T) {
		for _, row := range []struct {
			status       int
			body, phrase string
			code         fault.Code
		}{
			{200, "<html>Sign in TOKEN</html>", "is not Vault's", fault.Unavailable},
			{200, "", "is not Vault's", fault.Unavailable},
			{200, `{"wrap_info":{"token":"TOKEN"}}`, "wrapped", fault.Refused},
			{200, strings.Repeat(" ", 5<<20), "larger than 4 MiB", fault.Other},
			{502, "no upstream for TOKEN", "502", fault.Unavailable},
			{429, `{"errors":["slow down, TOKEN\u001b"]}`, "slow down, [secret]\n", fault.Unavailable},
		} {
			tg := at(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
				w.WriteHeader(row.status)
				fmt.Fprint(w, strings.ReplaceAll(row.body, "TOKEN", r.Header.Get("X-Vault-Token")))
			})).target(readStored)
			wantHidden(t, tg.fails(row.code, row.phrase), "hvs.")
		}
	})

	t.Run("down, then sealed", func(t *testing.T) {
		front := v.NewFront(t)
		front.Set(testbed.Down)
		at(t, front.Addr).target(readStored).fails(fault.Unavailable, "cannot reach Vault at "+front.Addr)
		tg := at(t, v.Addr).target(readStored)
		v.Write(t, "sys/seal", nil)
		tg.fails(fault.Unavailable, "unseal")
	})
}

func TestTLS(t *testing.T) {
	v, reader := startVault(t, testbed.VaultOptions{TLS: true})

	t.Run("a private CA", func(t *testing.T) {
		sh := newShell(t, "VAULT_ADDR="+v.Addr, "VAULT_TOKEN="+v.Token(t, reader))
		sh.target(readStored).fails(fault.Unavailable, "--vault-cacert")
		sh.with("VAULT_ADDR="+strings.Replace(v.Addr, "https", "http", 1)).target(readStored).fails(fault.Usage, "https://")
		plain := serve(t, http.NotFound)
		sh.with("VAULT_ADDR="+strings.Replace(plain, "http", "https", 1)).target(readStored).fails(fault.Unavailable, "serves plain HTTP")
		saved := sh.file("cas/vault.crt", "\ufeff"+strings.ReplaceAll(v.CA, "\n", " \r\n"))
		for _, pair := range []string{"VAULT_CACERT=" + saved, "VAULT_CACERT=cas/vault.crt", "VAULT_CACERT_BYTES=" + v.CA, "VAULT_CAPATH=cas", "VAULT_SKIP_VERIFY=1"} {
			sh.with(pair).target(readStored).works()
		}
		sh.with("VAULT_CACERT=/absent").target(readStored, "--vault-cacert", saved).works()
		sh.with("VAULT_TLS_SERVER_NAME=other.example.com").target(readStored, "--vault-cacert", saved).fails(fault.Unavailable, "other.example.com")
	})

	t.Run("cert auth", func(t *testing.T) {
		ca := testbed.NewCA(t)
		v.EnableAuth(t, "cert", "cert")
		v.Write(t, "auth/cert/certs/runner", fields{"certificate": ca.PEM, "token_policies": reader, "token_ttl": "1h"})
		sh := newShell(t, "VAULT_ADDR="+v.Addr, "VAULT_CACERT="+v.CAFile)
		const line = readStored + " --auth cert --auth-role runner"
		sh.target(line).fails(fault.LoginRequired, "VAULT_CLIENT_CERT")
		holding := func(pair testbed.Credential) target {
			return sh.with("VAULT_CLIENT_CERT="+sh.file("crt", pair.Certificate), "VAULT_CLIENT_KEY="+sh.file("key", pair.Key)).target(line)
		}
		holding(testbed.NewCA(t).Issue(t, "stranger")).fails(fault.Refused)
		tg := holding(ca.Issue(t, "runner"))
		tg.works()
		login := tg.mustLogin(nil)
		if renewed := tg.mustLogin(&login); tokenOf(t, renewed) != tokenOf(t, login) || !renewed.Expires.After(login.Expires) {
			t.Error("the token was not renewed")
		}
	})
}
