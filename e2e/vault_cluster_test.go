//go:build unix

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// vaultPKI mounts a root CA, and under it an intermediate at pki/. It returns the root.
func vaultPKI(t *testing.T, vault *testbed.Vault) string {
	t.Helper()
	vault.Mount(t, "root", "pki")
	vault.Mount(t, "pki", "pki")
	root := vault.Write(t, "root/root/generate/internal", testbed.Fields{"common_name": "root", "key_type": "ec", "ttl": "48h"})
	request := vault.Write(t, "pki/intermediate/generate/internal", testbed.Fields{"common_name": "intermediate", "key_type": "ec"})
	signed := vault.Write(t, "root/root/sign-intermediate", testbed.Fields{"csr": request.Data["csr"], "ttl": "24h"})
	vault.Write(t, "pki/intermediate/set-signed", testbed.Fields{"certificate": signed.Data["certificate"]})
	vault.Write(t, "pki/roles/operators", testbed.Fields{
		"allowed_domains": "ci:deployer", "allow_bare_domains": true, "allow_localhost": false, "enforce_hostnames": false,
		"organization": "operators", "key_type": "ec", "server_flag": false, "ttl": "1h",
	})
	certificate, _ := root.Data["certificate"].(string)
	return certificate
}

func TestVaultCredentialsOpenTheCluster(t *testing.T) {
	t.Parallel()
	kubectl := testbed.Tool(t, "main", "kubectl")
	vault := testbed.StartVault(t, testbed.VaultOptions{TLS: true})
	issuer, clients := vault.Addr+"/v1/identity/oidc", testbed.NewCA(t)
	vault.Write(t, "identity/oidc/config", testbed.Fields{"issuer": vault.Addr})
	vault.Write(t, "identity/oidc/role/k8s", testbed.Fields{"key": "default", "client_id": "kubernetes", "ttl": "20m", "template": `{"groups": {{identity.entity.groups.names}}}`})
	cluster := testbed.StartCluster(t, testbed.ClusterOptions{
		ClientCA: clients.PEM + vaultPKI(t, vault),
		Flags:    []string{"--oidc-issuer-url", issuer, "--oidc-client-id=kubernetes", "--oidc-ca-file", vault.CAFile, "--oidc-groups-claim=groups", "--oidc-groups-prefix=vault:"},
	})
	vault.ConnectCluster(t, cluster)
	token, entity := vault.PersonToken(t, vault.Policy(t, "update", "pki/issue/*", "kubernetes/creds/*"), vault.Policy(t, "read", "identity/oidc/token/*", "secret/data/*"))
	vault.Write(t, "identity/group", testbed.Fields{"name": "platform", "member_entity_ids": entity})
	base := testbed.NewUser(t).With("VAULT_ADDR="+vault.Addr, "VAULT_CACERT="+vault.CAFile, "VAULT_TOKEN="+token)
	endpoint := " --server " + cluster.Server + " --certificate-authority " + cluster.CAFile

	wantKubectlAs := func(t *testing.T, target, username string) {
		t.Helper()
		user := base.In(t)
		path := user.WriteFile("kubeconfig.yaml", user.MustRun("kube-cred", strings.Fields("kubeconfig "+target)...))
		if got := user.MustRun(kubectl, "--kubeconfig", path, "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"); got != username {
			t.Errorf("kubectl is %q, want %q", got, username)
		}
	}
	wantLeft := func(t *testing.T, credential testbed.Credential, life time.Duration) {
		t.Helper()
		if left := time.Until(credential.Expires); left > life-time.Minute || left < life-5*time.Minute {
			t.Errorf("%s left, want %s less the margin", left, life)
		}
	}

	t.Run("a certificate from an intermediate, where only the root is trusted", func(t *testing.T) {
		const target = "vault-pki --role operators --common-name ci:deployer --ttl 30m"
		user := base.In(t)
		credential := user.Credential(strings.Fields(target)...)
		wantLeft(t, credential, 30*time.Minute)
		if who := cluster.WhoIs(t, credential); !slices.Contains(who.Groups, "operators") {
			t.Errorf("the cluster sees %v", who)
		}
		wantKubectlAs(t, target+endpoint, "ci:deployer")
		user.MustFail(7, strings.Fields("vault-pki --role absent --common-name a"), "--role")
		user.MustFail(5, strings.Fields("vault-pki --role operators --common-name ci:deployer --ttl 100h"), "expiration of the CA")
		user.MustFail(5, strings.Fields("vault-pki --role operators --common-name admin"), "not allowed")
	})

	t.Run("an identity token", func(t *testing.T) {
		const target = "vault-oidc --role k8s"
		user := base.In(t)
		credential := user.Credential(strings.Fields(target)...)
		wantLeft(t, credential, 20*time.Minute)
		testbed.Eventually(t, "the cluster to fetch Vault's keys", func() bool { return cluster.WhoIs(t, credential).Username != "" })
		if who := cluster.WhoIs(t, credential); !slices.Contains(who.Groups, "vault:platform") {
			t.Errorf("the cluster sees %v", who)
		}
		wantKubectlAs(t, target+endpoint, issuer+"#"+entity)
		user.MustFail(7, strings.Fields("vault-oidc --role absent"), "--role")
		user.With("VAULT_TOKEN="+vault.RootToken).MustFail(5, strings.Fields(target), "root token")
	})

	t.Run("a stored certificate, and a stored kubeconfig", func(t *testing.T) {
		pair := clients.Issue(t, "stored")
		vault.PutKV(t, "admin", testbed.Fields{
			"host": cluster.Server, "ca_cert": cluster.CA, "crt": pair.Certificate, "key": pair.Key,
			"kubeconfig": testbed.Kubeconfig(cluster.Server, cluster.CA, clients.Issue(t, "from-kubeconfig")),
		})
		wantKubectlAs(t, "vault-kv --path secret/admin --cert-field crt --key-field key", "stored")
		wantKubectlAs(t, "vault-kv --path secret/admin --kubeconfig-field kubeconfig", "from-kubeconfig")
	})

	t.Run("a lost reply is not sent again", func(t *testing.T) {
		vault.KubernetesRole(t, cluster, "lost")
		front := vault.NewFront(t)
		user := base.In(t).With("VAULT_ADDR=" + front.Addr)
		user.Credential("vault-oidc", "--role", "k8s") // logs in
		front.Set(testbed.BadGateway)
		user.MustFail(6, strings.Fields("vault-kubernetes --role lost"), "502")
		vaultWantCount(t, "leases", vault.Leases(t, "kubernetes/creds/lost"), 1)
		front.Set(testbed.Up)
		wantLeft(t, user.Credential(strings.Fields("vault-kubernetes --role lost")...), 10*time.Minute)
		vaultWantCount(t, "leases after the next call", vault.Leases(t, "kubernetes/creds/lost"), 2)
	})

	t.Run("a lease is reported no longer than the Vault token behind it", func(t *testing.T) {
		vault.KubernetesRole(t, cluster, "bounded")
		brief := vault.Write(t, "auth/token/create", testbed.Fields{"ttl": "5m", "renewable": false}).Auth.ClientToken
		credential := base.In(t).With("VAULT_TOKEN=" + brief).Credential(strings.Fields("vault-kubernetes --role bounded")...)
		if left := time.Until(credential.Expires); left > 5*time.Minute || left <= 0 {
			t.Errorf("%s left of a 10m lease under a 5m token", left)
		}
	})
}
