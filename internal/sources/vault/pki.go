package vault

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/pemtext"
)

// pki is the source vault-pki.
type pki struct {
	access
	role, commonName, engineMount string
	ttl                           time.Duration
}

func (p *pki) Flags(fs *pflag.FlagSet) {
	fs.StringVar(&p.role, "role", "", "`role` in the PKI engine, whose organization gives the Kubernetes groups")
	fs.StringVar(&p.commonName, "common-name", "", "the certificate's common `name`, which is the Kubernetes user")
	fs.StringVar(&p.engineMount, "mount", "pki", "`path` of the engine")
	fs.DurationVar(&p.ttl, "ttl", 0, "the certificate's life (default the role's)")
	sources.Mark(fs, sources.AnnotationLabel, "role")
	sources.Require(fs, "role", "common-name")
	p.flags(fs)
}

func (p *pki) Validate() error {
	if p.ttl != 0 && p.ttl < time.Second {
		return usage(fmt.Sprintf("--ttl %s is less than a second", p.ttl), "give a life such as 1h")
	}
	return cmp.Or(checkRole(p.role), checkPath("--mount", p.engineMount), p.validate())
}

func (p *pki) path() string { return trimSlashes(p.engineMount) + "/issue/" + p.role }

func (p *pki) Identify(c *caller.Caller) (sources.Identity, error) {
	id, err := p.identify(c, pkiName, p.path(), p.commonName, ttlField(p.ttl))
	id.Location += " " + p.path()
	return id, err
}

func (p *pki) Issue(ctx context.Context, c *caller.Caller, login sources.Login) (kube.Credential, error) {
	return p.issue(ctx, c, login, p)
}

func (*pki) capability() string { return "update" }

func (p *pki) fetch(ctx context.Context, v *connection) (kube.Credential, error) {
	secret, err := write(ctx, v, p.path(), struct {
		CommonName string `json:"common_name"`
		TTL        string `json:"ttl,omitempty"`
	}{p.commonName, ttlField(p.ttl)})
	if err != nil {
		return kube.Credential{}, err
	}
	// A cluster that trusts only the root needs the intermediates too.
	chain := []string{secret.text("certificate")}
	issuers, _ := secret.Data["ca_chain"].([]any)
	for _, issuer := range issuers {
		chain = append(chain, fmt.Sprint(issuer))
	}
	certificate, hasCertificate := pemtext.CA(strings.Join(chain, "\n"))
	key, hasKey := pemtext.Clean(secret.text("private_key"))
	if !hasCertificate || !hasKey {
		return kube.Credential{}, incomplete(p.path(), "certificate and key")
	}
	return kube.Credential{
		Certificate: certificate, Key: key, Subject: p.commonName, Lease: secret.LeaseID,
		Expires: after(time.Unix(0, 0), secret.number("expiration")),
	}, nil
}
