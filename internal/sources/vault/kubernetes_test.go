package vault_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestKubernetes(t *testing.T) {
	v, _ := startVault(t, testbed.VaultOptions{})
	cluster := testbed.StartCluster(t, testbed.ClusterOptions{})
	v.ConnectCluster(t, cluster)
	issuer := v.Policy(t, "update", "kubernetes/creds/*")
	const rules = `{"rules":[{"apiGroups":[""],"resources":["configmaps"],"verbs":["list"]}]}`
	v.Write(t, "kubernetes/roles/generated", fields{"allowed_kubernetes_namespaces": "*", "generated_role_rules": rules, "kubernetes_role_type": "ClusterRole", "token_default_ttl": "10m"})
	at := func(t *testing.T, addr string, policies ...string) shell {
		t.Helper()
		return newShell(t, "VAULT_ADDR="+addr, "VAULT_TOKEN="+v.Token(t, append(policies, issuer)...))
	}
	whoIs := func(token string) string { return cluster.WhoIs(t, testbed.Credential{Token: token}).Username }

	t.Run("settings reach the cluster", func(t *testing.T) {
		username, sh := v.KubernetesRole(t, cluster, "deployer"), at(t, v.Addr)
		got := sh.target("vault-kubernetes --role deployer").mustGet()
		wantLife(t, got.Expires, 10*time.Minute)
		if whoIs(got.Token) != username || got.Subject != username {
			t.Errorf("the cluster sees %q and the subject is %q, want %q", whoIs(got.Token), got.Subject, username)
		}
		got = sh.target("vault-kubernetes --role deployer --ttl 30m --audiences one,two").mustGet()
		wantLife(t, got.Expires, 30*time.Minute)
		review := cluster.Admin(t, http.MethodPost, "/apis/authentication.k8s.io/v1/tokenreviews", `{"spec":{"audiences":["two"],"token":"`+got.Token+`"}}`)
		if whoIs(got.Token) != "" || !strings.Contains(review, `"authenticated":true`) {
			t.Error("the token is not for the audiences that were asked for")
		}
		wide := sh.target("vault-kubernetes --role generated --namespace default --cluster-role-binding").mustGet()
		testbed.Eventually(t, "access to every namespace", func() bool {
			status, _ := cluster.Request(t, testbed.Credential{Token: wide.Token}, http.MethodGet, "/api/v1/configmaps", "")
			return status == http.StatusOK
		})
	})

	t.Run("mistakes are not outages, whatever the status", func(t *testing.T) {
		v.KubernetesRole(t, cluster, "narrow")
		v.Write(t, "kubernetes/roles/brief", fields{"allowed_kubernetes_namespaces": "default", "service_account_name": "narrow", "token_default_ttl": "5m"})
		v.Write(t, "kubernetes/roles/orphan", fields{"allowed_kubernetes_namespaces": "default", "service_account_name": "absent"})
		sh := at(t, v.Addr)
		sh.target("vault-kubernetes --role absent").fails(fault.NotFound, "--role")
		sh.target("vault-kubernetes --role narrow --namespace kube-system").fails(fault.Refused, "kube-system")
		sh.target("vault-kubernetes --role generated").fails(fault.Usage, "--namespace")
		sh.target("vault-kubernetes --role generated --namespace absent").fails(fault.NotFound, `"absent" not found`)
		sh.target("vault-kubernetes --role orphan").fails(fault.NotFound, `"absent" not found`)
		sh.target("vault-kubernetes --role brief").fails(fault.Usage, "token_default_ttl")
		sh.target("vault-kubernetes --role narrow --mount other").fails(fault.Refused, `"other/creds/narrow"`)
		sh.with("VAULT_TOKEN="+v.RootToken).target("vault-kubernetes --role narrow --mount other").fails(fault.NotFound, "mount")
		spent := v.Write(t, "auth/token/create", fields{"policies": []string{issuer}, "num_uses": 2}).Auth.ClientToken
		sh.with("VAULT_TOKEN="+spent).target("vault-kubernetes --role narrow").fails(fault.LoginRequired, "one use left")
	})

	t.Run("a lost reply costs one lease", func(t *testing.T) {
		v.KubernetesRole(t, cluster, "lost")
		front := v.NewFront(t)
		tg := at(t, front.Addr).target("vault-kubernetes --role lost")
		login := tg.mustLogin(nil)
		front.Set(testbed.BadGateway)
		_, err := tg.issue(login)
		wantFault(t, err, fault.Unavailable, "502")
		wantCount(t, "leases", v.Leases(t, "kubernetes/creds/lost"), 1)
	})

	t.Run("revoking spares the user's token, and cannot end an existing account's", func(t *testing.T) {
		username := v.KubernetesRole(t, cluster, "given")
		tg := at(t, v.Addr).target("vault-kubernetes --role given")
		login := tg.mustLogin(nil)
		wantFault(t, tg.revoke(login, tg.mustIssue(login).Lease), fault.Refused, "grant update on sys/leases/revoke/kubernetes/creds/given/*")

		tg = at(t, v.Addr, v.Policy(t, "update", "sys/leases/revoke/kubernetes/creds/given/*")).target("vault-kubernetes --role given")
		login = tg.mustLogin(nil)
		got := tg.mustIssue(login)
		noError(t, tg.revoke(login, got.Lease))
		wantCount(t, "leases besides the first token's", v.Leases(t, "kubernetes/creds/given")-1, 0)
		if !isAlive(v, tokenOf(t, login)) || whoIs(got.Token) != username {
			t.Error("both tokens should still work")
		}
	})

	t.Run("kubernetes auth, whose login takes its leases with it", func(t *testing.T) {
		v.KubernetesRole(t, cluster, "pod")
		v.EnableAuth(t, "kubernetes", "kubernetes")
		v.Write(t, "auth/kubernetes/config", fields{"kubernetes_host": cluster.Server, "kubernetes_ca_cert": cluster.CA, "token_reviewer_jwt": cluster.AdminToken, "disable_local_ca_jwt": true})
		v.Write(t, "auth/kubernetes/role/pod", fields{"bound_service_account_names": "pod", "bound_service_account_namespaces": "default", "audience": "vault", "token_policies": issuer})
		sh := newShell(t, "VAULT_ADDR="+v.Addr)
		const line = "vault-kubernetes --role pod --auth kubernetes --jwt-file"
		tg := sh.target(line, sh.file("jwt", cluster.Token(t, "pod", "another")), "--auth-role", "pod")
		tg.fails(fault.Refused, "audience")
		sh.target(line, sh.file("jwt", cluster.Token(t, "pod", "vault")), "--auth-role", "absent").fails(fault.NotFound, "--auth-role")

		login := tg.mustLogin(nil) // the file has been rotated
		lease := tg.mustIssue(login).Lease
		noError(t, tg.revoke(login, lease))
		testbed.Eventually(t, "the lease to end", func() bool { return v.Leases(t, "kubernetes/creds/pod") == 0 })
		if isAlive(v, tokenOf(t, login)) {
			t.Error("our own token was not revoked")
		}
		noError(t, tg.revoke(login, lease))
	})

	t.Run("the cluster is down", func(t *testing.T) {
		cluster.Stop()
		at(t, v.Addr).target("vault-kubernetes --role generated --namespace default").fails(fault.Unavailable, "kubernetes_host")
	})
}
