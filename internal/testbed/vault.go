package testbed

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/vault/api"
)

// VaultOptions are all optional.
type VaultOptions struct {
	// TLS serves HTTPS under a private CA.
	TLS bool
	// Env is NAME=VALUE pairs for the server, such as a proxy to a stand-in.
	Env []string
}

// Vault is a real dev server. It has KV version 2 at secret/.
type Vault struct {
	Addr      string
	RootToken string
	// CA is PEM, and CAFile holds it. Both are empty without TLS.
	CA, CAFile string
	// Client has the root token.
	Client *api.Client

	server *server
}

// Fields is the body of a write to Vault.
type Fields = map[string]any

// StartVault returns a server that is ready.
func StartVault(tb testing.TB, opts VaultOptions) *Vault {
	tb.Helper()
	program, listen := Tool(tb, "main", "vault"), loopback(FreePort(tb))
	v := &Vault{Addr: "http://" + listen, RootToken: rand.Text()}
	args := []string{"server", "-dev", "-dev-no-store-token", "-dev-root-token-id", v.RootToken, "-dev-listen-address", listen}
	if opts.TLS {
		dir := tb.TempDir()
		v.Addr, v.CAFile = "https://"+listen, filepath.Join(dir, "vault-ca.pem")
		args = append(args, "-dev-tls", "-dev-tls-cert-dir", dir)
	}
	v.server = startServer(tb, opts.Env, program, args...)
	// The banner follows the root token and the mount, which the health check does not wait for.
	v.server.await(tb, func() bool { return strings.Contains(ReadFile(tb, v.server.log), "Development mode should NOT") })
	if opts.TLS {
		v.CA = ReadFile(tb, v.CAFile)
	}
	v.connect(tb)
	v.awaitKV(tb, "secret")
	return v
}

func (v *Vault) connect(tb testing.TB) {
	tb.Helper()
	var err error
	v.Client, err = api.NewClient(&api.Config{Address: v.Addr, HttpClient: trusting(v.CA)})
	check(tb, err)
	v.Client.SetToken(v.RootToken)
	v.Client.ClearNamespace()
}

// Write writes as root.
func (v *Vault) Write(tb testing.TB, path string, fields Fields) *api.Secret {
	tb.Helper()
	secret, err := v.Client.Logical().Write(path, fields)
	check(tb, err)
	return secret
}

// Read reads as root.
func (v *Vault) Read(tb testing.TB, path string) *api.Secret {
	tb.Helper()
	secret, err := v.Client.Logical().Read(path)
	check(tb, err)
	return secret
}

// Mount enables a secrets engine, such as "pki", "kv" or "kv-v2".
func (v *Vault) Mount(tb testing.TB, path, engine string) {
	tb.Helper()
	v.Write(tb, "sys/mounts/"+path, Fields{"type": engine})
	if engine == "kv-v2" {
		v.awaitKV(tb, path)
	}
}

// awaitKV waits out the upgrade with which a version 2 mount begins.
func (v *Vault) awaitKV(tb testing.TB, mount string) {
	tb.Helper()
	v.server.await(tb, func() bool {
		config, err := v.Client.Logical().Read(mount + "/config")
		return err == nil && config != nil
	})
}

// EnableAuth enables an auth method, such as "approle", at auth/PATH.
func (v *Vault) EnableAuth(tb testing.TB, path, method string) {
	tb.Helper()
	v.Write(tb, "sys/auth/"+path, Fields{"type": method})
}

// PutKV stores a secret at secret/NAME.
func (v *Vault) PutKV(tb testing.TB, name string, fields Fields) {
	tb.Helper()
	v.Write(tb, "secret/data/"+name, Fields{"data": fields})
}

// Policy returns the name of a new policy with one capability on the paths.
func (v *Vault) Policy(tb testing.TB, capability string, paths ...string) string {
	tb.Helper()
	var rules strings.Builder
	for _, path := range paths {
		fmt.Fprintf(&rules, "path %q { capabilities = [%q] }\n", path, capability)
	}
	name := strings.ToLower(rand.Text())
	v.Write(tb, "sys/policies/acl/"+name, Fields{"policy": rules.String()})
	return name
}

// Token returns a new token with the policies, good for an hour.
func (v *Vault) Token(tb testing.TB, policies ...string) string {
	tb.Helper()
	return v.Write(tb, "auth/token/create", Fields{"policies": policies, "ttl": "1h"}).Auth.ClientToken
}

// Leases counts the leases directly under a path, such as kubernetes/creds/ROLE.
func (v *Vault) Leases(tb testing.TB, path string) int {
	tb.Helper()
	list, err := v.Client.Logical().List("sys/leases/lookup/" + path)
	check(tb, err)
	if list == nil {
		return 0
	}
	keys, _ := list.Data["keys"].([]any)
	return len(keys)
}

// ConnectCluster mounts the kubernetes secrets engine, at kubernetes/, for the cluster.
func (v *Vault) ConnectCluster(tb testing.TB, c *Cluster) {
	tb.Helper()
	v.Mount(tb, "kubernetes", "kubernetes")
	v.Write(tb, "kubernetes/config", Fields{
		"kubernetes_host": c.Server, "kubernetes_ca_cert": c.CA, "service_account_jwt": c.AdminToken, "disable_local_ca_jwt": true,
	})
}

// KubernetesRole creates a service account in the default namespace, and a role
// of the same name that issues 10-minute tokens for it. It returns the username.
func (v *Vault) KubernetesRole(tb testing.TB, c *Cluster, name string) string {
	tb.Helper()
	v.Write(tb, "kubernetes/roles/"+name, Fields{
		"allowed_kubernetes_namespaces": "default", "service_account_name": name, "token_default_ttl": "10m",
	})
	return c.ServiceAccount(tb, name)
}
