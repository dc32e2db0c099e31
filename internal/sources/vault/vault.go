// Package vault gets Kubernetes credentials from Vault or OpenBao. Its four
// sources share the settings, logins and client, and differ in what they issue.
package vault

import "github.com/kube-cred/kube-cred/internal/sources"

const (
	kubernetesName = "vault-kubernetes"
	kvName         = "vault-kv"
	pkiName        = "vault-pki"
	oidcName       = "vault-oidc"
)

const shortenHint = "set a short TTL on the role in Vault, or --ttl"

// Definitions returns the four sources.
func Definitions() []sources.Definition {
	return []sources.Definition{{
		Name:    kubernetesName,
		Summary: "A service account token from Vault's Kubernetes secrets engine",
		Examples: []string{
			"kube-cred vault-kubernetes --role deployer --namespace default",
			"kube-cred vault-kubernetes --role deployer --auth jwt --auth-role ci --jwt-github vault",
		},
		New:         func() sources.Source { return &kubernetes{} },
		ShortenHint: shortenHint,
	}, {
		Name:    kvName,
		Summary: "A token, client certificate or kubeconfig stored in Vault's KV engine",
		Examples: []string{
			"kube-cred vault-kv --path secret/clusters/prod",
			"kube-cred vault-kv --path secret/clusters/prod --kubeconfig-field kubeconfig",
		},
		New:            func() sources.Source { return &kv{} },
		StoresEndpoint: true,
	}, {
		Name:        pkiName,
		Summary:     "A client certificate from Vault's PKI engine",
		Examples:    []string{"kube-cred vault-pki --role operators --common-name deployer --ttl 1h"},
		New:         func() sources.Source { return &pki{} },
		ShortenHint: shortenHint,
	}, {
		Name:        oidcName,
		Summary:     "An identity token from Vault, for a cluster that trusts it as an OIDC issuer",
		Examples:    []string{"kube-cred vault-oidc --role kubernetes"},
		New:         func() sources.Source { return &identityToken{} },
		ShortenHint: shortenHint,
	}}
}
