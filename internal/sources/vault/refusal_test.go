package vault_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

func TestARefusalNamesItsRealCause(t *testing.T) {
	v, reader := startVault(t, testbed.VaultOptions{})
	tokenWith := func(policy string) string {
		return "VAULT_TOKEN=" + v.Write(t, "auth/token/create", fields{"policies": []string{policy}}).Auth.ClientToken
	}

	t.Run("an address that ends in /v1 is no absent secret", func(t *testing.T) {
		sh := newShell(t, "VAULT_ADDR="+v.Addr+"/v1/")
		for _, line := range []string{readStored, "vault-kubernetes --role r"} {
			sh.with("VAULT_TOKEN="+v.RootToken).target(line).fails(fault.Refused, "remove /v1")
		}
		sh.with(tokenWith(reader)).target(readStored).fails(fault.LoginRequired, "remove /v1")
	})

	t.Run("a token that cannot see the mount is told of data/", func(t *testing.T) {
		newShell(t, "VAULT_ADDR="+v.Addr, tokenWith("default")).target(readStored).fails(fault.Refused, "data/ after the mount")
	})

	t.Run("a gateway's list of errors ends neither a login nor its renewal", func(t *testing.T) {
		front := v.NewFront(t)
		v.EnableAuth(t, "approle", "approle")
		v.Write(t, "auth/approle/role/once", fields{"role_id": "once", "token_policies": reader, "token_ttl": "1h", "secret_id_num_uses": 1})
		sh := newShell(t, "VAULT_ADDR="+front.Addr)
		secretID, _ := v.Write(t, "auth/approle/role/once/secret-id", nil).Data["secret_id"].(string)
		tg := sh.target(readStored+" --auth approle --role-id once --secret-id-file", sh.file("secret-id", secretID))
		login := tg.mustLogin(nil)
		for _, status := range []int{http.StatusForbidden, http.StatusNotFound} {
			front.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
				fakecloud.Reply(w, status, fakecloud.Object{"errors": []string{http.StatusText(status)}})
				return true
			})
			_, err := tg.issue(login)
			wantFault(t, err, fault.Unavailable, "not its own")
			_, err = tg.login(sources.LoginRequest{Previous: &login})
			wantFault(t, err, fault.Unavailable, "not its own")
		}
	})

	t.Run("an error page, once and with its address", func(t *testing.T) {
		front := v.NewFront(t)
		tg := newShell(t, "VAULT_ADDR="+front.Addr, tokenWith(reader)).target(readStored)
		login := tg.mustLogin(nil)
		front.Intercept(fakecloud.Page(http.StatusForbidden))
		tg.fails(fault.Unavailable, front.Addr+" answered 403")
		if err := tg.revoke(login, "a/1", "a/2", "a/3"); err == nil || strings.Count(err.Error(), "answered 403") != 1 {
			t.Errorf("revoking three leases: %v", err)
		}
	})
}
