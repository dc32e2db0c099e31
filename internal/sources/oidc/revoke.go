package oidc

import (
	"context"
	"net/url"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Revoke ends a person's refresh token. A cluster checks a token by its signature
// alone, so there is nothing to gain from revoking any other.
func (s *source) Revoke(ctx context.Context, c *caller.Caller, login sources.Login, _ []string) error {
	if login.Renewal == "" {
		return sources.ErrIrrevocable
	}
	p, err := s.discover(ctx, c, login.RenewalMethod)
	if err != nil {
		return err
	} else if p.revocationURL == "" {
		return sources.ErrIrrevocable
	}
	if address, err := url.Parse(p.revocationURL); err != nil || !isSafe(address) {
		return fault.New(fault.Refused, s.issuer+" names a revocation endpoint that is not https", "correct the provider's public address")
	}
	return p.Revoke(ctx, p.revocationURL, login.Renewal)
}
