package vault_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/fault"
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
