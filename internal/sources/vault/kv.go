package vault

import (
	"cmp"
	"context"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// The fields that a secret's parts are looked for in.
const (
	DefaultTokenField  = "token"
	DefaultServerField = "host"
	DefaultCAField     = "ca_cert"
)

// kv is the source vault-kv.
type kv struct {
	access
	path   string
	layout layout
}

func (k *kv) Flags(fs *pflag.FlagSet) {
	fs.StringVar(&k.path, "path", "", "the secret's `path`, as vault kv get or vault read takes it")
	fs.StringVar(&k.layout.token, "token-field", DefaultTokenField, "`field` with the bearer token")
	fs.StringVar(&k.layout.server, "server-field", DefaultServerField, "`field` with the cluster's address")
	fs.StringVar(&k.layout.ca, "ca-field", DefaultCAField, "`field` with the cluster's CA, in PEM or base64 of it")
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
func (k *kv) fetch(ctx context.Context, v *connection) (kube.Credential, error) {
	path := trimSlashes(k.path)
	fields, err := readKV(ctx, v, path)
	if err != nil {
		return kube.Credential{}, err
	}
	credential, err := k.layout.credential(storedSecret{path: path, fields: fields})
	credential.Stored = true
	return credential, err
}
