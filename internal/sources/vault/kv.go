package vault

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
)

const (
	defaultTokenField  = "token"
	defaultServerField = "host"
	defaultCAField     = "ca_cert"
)

// kv is the source vault-kv.
type kv struct {
	access
	path   string
	layout layout
}

func (k *kv) Flags(fs *pflag.FlagSet) {
	fs.StringVar(&k.path, "path", "", "the secret's `path`, as vault kv get takes it")
	fs.StringVar(&k.layout.token, "token-field", defaultTokenField, "`field` with the bearer token")
	fs.StringVar(&k.layout.server, "server-field", defaultServerField, "`field` with the cluster's address")
	fs.StringVar(&k.layout.ca, "ca-field", defaultCAField, "`field` with the cluster's CA, in PEM or base64 of it")
	fs.StringVar(&k.layout.cert, "cert-field", "", "`field` with a client certificate, in place of the token")
	fs.StringVar(&k.layout.key, "key-field", "", "`field` with that certificate's key")
	fs.StringVar(&k.layout.kubeconfig, "kubeconfig-field", "", "`field` with a whole kubeconfig, in place of all the others")
	sources.Mark(fs, sources.AnnotationLabel, "path")
	sources.Require(fs, "path")
	k.flags(fs)
}

func (k *kv) Validate() error {
	return cmp.Or(checkPath("--path", k.path), k.layout.validate(), k.validate())
}

func (k *kv) Identify(c *caller.Caller) (sources.Identity, error) {
	l := k.layout
	id, err := k.identify(c, kvName, trimSlashes(k.path), l.token, l.server, l.ca, l.cert, l.key, l.kubeconfig)
	id.IssueFindsEndpoint = true
	return id, err
}

func (k *kv) Issue(ctx context.Context, c *caller.Caller, login sources.Login) (kube.Credential, error) {
	return k.issue(ctx, c, login, k)
}

func (*kv) capability() string { return "read" }

// fetch ignores lease_duration, which for KV is 0 or 32 days and no expiry.
func (k *kv) fetch(ctx context.Context, v *client) (kube.Credential, error) {
	path := trimSlashes(k.path)
	mount, name, versioned, err := splitVersioned(ctx, v, path)
	if err != nil {
		return kube.Credential{}, err
	}
	endpoint := path
	if versioned {
		endpoint = mount + "data/" + name
	}
	secret, err := v.read(ctx, endpoint, nil)
	if r, ok := refused(err); ok && !r.deadToken() {
		rest, doubled := strings.CutPrefix(name, "data/")
		switch {
		case doubled && r.status == http.StatusNotFound:
			err = fault.New(fault.NotFound, "Vault has no secret at "+path, "leave out data/, as with `vault kv get`: --path "+mount+rest)
		case doubled && r.status == http.StatusForbidden:
			err = r.as(fault.Refused, "leave out data/, as with `vault kv get`: --path "+mount+rest)
		case r.status == http.StatusNotFound:
			err = fault.New(fault.NotFound, "Vault has no secret at "+path, "check --path and the Vault namespace, and that its latest version is not deleted")
		}
	}
	if err != nil {
		return kube.Credential{}, err
	}
	stored := storedSecret{path: path, fields: secret.Data}
	if versioned {
		stored.fields, _ = secret.Data["data"].(map[string]any)
	}
	credential, err := k.layout.credential(stored)
	credential.Stored = true
	return credential, err
}

// splitVersioned finds the mount, with its final slash, of a path in KV version
// 2. It asks as `vault kv get` does, which needs no policy and spends no use.
func splitVersioned(ctx context.Context, v *client, path string) (mount, name string, versioned bool, err error) {
	secret, err := v.read(ctx, "sys/internal/ui/mounts/"+path, nil)
	if r, ok := refused(err); ok && !r.outage() {
		return "", "", false, nil // it refuses a missing mount too, so let the read give the reason
	}
	if err != nil {
		return "", "", false, err
	}
	if options, _ := secret.Data["options"].(map[string]any); options["version"] != "2" {
		return "", "", false, nil
	}
	// The path may start with a namespace, which the reply leaves out.
	_, name, found := strings.Cut("/"+path, "/"+secret.text("path"))
	if !found {
		return "", "", false, fault.New(fault.NotFound, fmt.Sprintf("%s is a mount, not a secret", path), "add the secret's name to --path")
	}
	return strings.TrimSuffix(path, name), name, true, nil
}
