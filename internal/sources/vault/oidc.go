package vault

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// identityToken is the source vault-oidc. For --auth oidc, see browser.go.
type identityToken struct {
	access
	role string
}

func (o *identityToken) Flags(fs *pflag.FlagSet) {
	fs.StringVar(&o.role, "role", "", "`role` under identity/oidc/role")
	sources.Mark(fs, sources.AnnotationLabel, "role")
	sources.Require(fs, "role")
	o.flags(fs)
}

func (o *identityToken) Validate() error { return cmp.Or(checkRole(o.role), o.validate()) }

func (o *identityToken) Identify(c *caller.Caller) (sources.Identity, error) {
	return o.identify(c, oidcName, o.role)
}

func (o *identityToken) Issue(ctx context.Context, c *caller.Caller, login sources.Login) (kube.Credential, error) {
	return o.issue(ctx, c, login, o)
}

func (*identityToken) capability() string { return "read" }

func (o *identityToken) fetch(ctx context.Context, v *connection) (kube.Credential, error) {
	path, start := "identity/oidc/token/"+o.role, time.Now()
	secret, err := v.read(ctx, path)
	if r, ok := refused(err); ok && r.says("no entity") {
		return kube.Credential{}, r.as(fault.Refused, "log in through an auth method; a root token and its children have no entity")
	}
	if err != nil {
		return kube.Credential{}, err
	}
	if secret.text("token") == "" {
		return kube.Credential{}, incomplete(path, "token")
	}
	return kube.Credential{Token: secret.text("token"), Expires: after(start, secret.number("ttl"))}, nil
}
