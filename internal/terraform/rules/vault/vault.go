// Package vault replaces the vault provider's tokens and secrets.
package vault

import (
	"cmp"
	"strings"

	source "github.com/kube-cred/kube-cred/internal/sources/vault"

	"github.com/kube-cred/kube-cred/internal/terraform/rules"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

const versionedSecretType = "vault_kv_secret_v2"

// KubernetesRule writes calls of vault-kubernetes.
func KubernetesRule() rules.Rule {
	return rules.Rule{Source: "vault-kubernetes", Types: []string{"vault_kubernetes_service_account_token"}, FromBlock: fromServiceAccountToken}
}

// KVRule writes calls of vault-kv.
func KVRule() rules.Rule {
	return rules.Rule{Source: "vault-kv", Types: []string{"vault_generic_secret", "vault_kv_secret", versionedSecretType}, FromBlock: fromSecret, Locate: locateInSecret}
}

func fromServiceAccountToken(reads rules.Reads) (*tfconfig.Call, error) {
	block, err := reads.From.Settings()
	if err = cmp.Or(reads.OnlyToken("service_account_token"), err); err != nil {
		return nil, err
	}
	mount, err := inNamespace(block, block.Get("backend"))
	if err != nil {
		return nil, err
	}
	call := tfconfig.NewCall("vault-kubernetes")
	call.Add("mount", mount)
	call.Add("role", block.Get("role"))
	call.Carry("namespace", block.Get("kubernetes_namespace"))
	ttl := block.Get("ttl")
	if usual, _ := ttl.Usual(); usual != "" && strings.Trim(usual, "0123456789") == "" { // Vault takes bare seconds
		ttl = tfconfig.Join(ttl, tfconfig.String("s"))
	}
	call.Carry("ttl", ttl)
	switch wide := block.Get("cluster_role_binding"); {
	case wide.Is("true"):
		call.Flags = append(call.Flags, tfconfig.Flag{Name: "cluster-role-binding"})
	case wide.IsSet() && !wide.Is("false"):
		call.Flags = append(call.Flags, tfconfig.Flag{Name: "cluster-role-binding", When: tfconfig.Compose("tobool(%s) == true", wide)})
	}
	return call, carryAccess(call, reads)
}

// inNamespace puts a data source's namespace before its path. It lies below the
// provider's and has no part in the login, which --vault-namespace has.
func inNamespace(block tfconfig.Body, path tfconfig.Expr) (tfconfig.Expr, error) {
	namespace := block.Get("namespace")
	switch {
	case !namespace.IsSet():
		return path, nil
	case namespace.MayBeEmpty():
		return path, namespace.At.Remarkf("this namespace may be empty").WithFix("set it in the vault provider, or give it a value that is never empty")
	}
	return tfconfig.Join(namespace, tfconfig.String("/"), path), nil
}

func fromSecret(reads rules.Reads) (*tfconfig.Call, error) {
	block, err := reads.From.Settings()
	if err != nil {
		return nil, err
	}
	if version := block.Get("version"); version.IsSet() && version.Source() != "-1" && !version.Is("0") {
		return nil, version.At.Remarkf("%s is pinned to a version, and kube-cred reads the latest", reads.From.Address)
	}
	path := block.Get("path")
	if reads.From.Type == versionedSecretType {
		if name, _ := block.Get("name").Constant(); strings.HasPrefix(name, "data/") {
			return nil, reads.From.At.Remarkf("its name begins with data/, which --path could take for a part of Vault's own path").WithFix("give the secret another name")
		}
		path = tfconfig.Join(block.Get("mount"), tfconfig.String("/"), block.Get("name"))
	}
	if path, err = inNamespace(block, path); err != nil {
		return nil, err
	}
	call := tfconfig.NewCall("vault-kv")
	call.Add("path", path)
	token, certificate, key := fieldOf(reads.Token), pemFieldOf(reads.Certificate), pemFieldOf(reads.Key)
	switch password := reads.Username != nil || reads.Password != nil; {
	case !password && token.IsSet() && reads.Certificate == nil && reads.Key == nil:
		addField(call, "token-field", token, source.DefaultTokenField)
	case !password && reads.Token == nil && certificate.IsSet() && key.IsSet():
		call.Add("cert-field", certificate)
		call.Add("key-field", key)
	default:
		return nil, reads.From.At.Remarkf("its credential is neither one field of %s as a token, nor two as a certificate and key", reads.From.Address).
			WithFix("store the token as it is in a field of its own; for a whole kubeconfig, see --kubeconfig-field")
	}
	return call, carryAccess(call, reads)
}

// fieldOf returns the name of the field that is read, if that is all that is done.
func fieldOf(path tfconfig.Path) tfconfig.Expr {
	if path.Is("data", "*") || path.Is("data_json", "jsondecode()", "*") {
		return path[len(path)-1].Key
	}
	return tfconfig.Expr{}
}

// pemFieldOf allows for base64, which the source decodes by itself.
func pemFieldOf(path tfconfig.Path) tfconfig.Expr { return fieldOf(path.Without("base64decode")) }

func addField(call *tfconfig.Call, flag string, field tfconfig.Expr, usual string) {
	if name, _ := field.Literal(); name != usual {
		call.Add(flag, field)
	}
}

// locateInSecret takes the endpoint from the secret that has the credential.
func locateInSecret(call *tfconfig.Call, cluster rules.Cluster) (bool, error) {
	server, ca := fieldOf(cluster.Host.Path), pemFieldOf(cluster.CA.Path)
	if !server.IsSet() || !ca.IsSet() || !cluster.Host.Same(cluster.CA.Instance) || !readsSecret(call, cluster) {
		return false, nil
	}
	call.Drop("server-field", "ca-field")
	addField(call, "server-field", server, source.DefaultServerField)
	addField(call, "ca-field", ca, source.DefaultCAField)
	return true, nil
}

// readsSecret reports whether the call reads the secret that the host is in.
// One that an earlier migration wrote does if it would be written so again.
func readsSecret(call *tfconfig.Call, cluster rules.Cluster) bool {
	if cluster.Credential.Kind != "" {
		return cluster.Credential.Same(cluster.Host.Instance)
	}
	again, err := fromSecret(rules.Reads{From: cluster.Host.Instance, Token: cluster.Host.Path})
	if err != nil {
		return false
	}
	for _, name := range []string{"path", "vault-addr", "vault-namespace"} {
		ours, _ := call.Flag(name)
		if theirs, _ := again.Flag(name); !ours.Value.Same(theirs.Value) {
			return false
		}
	}
	return true
}
