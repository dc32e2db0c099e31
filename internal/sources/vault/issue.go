package vault

import (
	"context"
	"fmt"
	"net/http"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// engine is what sets one source apart from the others.
type engine interface {
	// fetch may return a [*refusal] that it has no better words for.
	fetch(ctx context.Context, v *client) (kube.Credential, error)
	// capability is what a policy must grant on the path that fetch uses.
	capability() string
}

// issue runs the engine with the login's token.
func (a *access) issue(ctx context.Context, c *caller.Caller, login sources.Login, e engine) (kube.Credential, error) {
	s, err := sessionOf(login)
	if err != nil {
		return kube.Credential{}, err
	}
	v, err := a.connect(c)
	if err != nil {
		return kube.Credential{}, err
	}
	defer v.close()
	v.token = s.Token
	credential, err := e.fetch(ctx, v)
	r, ok := refused(err)
	switch {
	case !ok:
	case r.deadToken(), r.status == http.StatusForbidden && s.died(ctx, v):
		err = r.as(fault.LoginRequired, a.loginHint(v.env))
	case r.status == http.StatusForbidden && s.Token == "" && !s.SeesItself:
		err = a.noToken(v.server)
	case r.status == http.StatusForbidden:
		err = r.as(fault.Refused, fmt.Sprintf("check the path, and that the token's policy has: path %q { capabilities = [%q] }", r.path, e.capability()))
	case r.unknownRole():
		err = r.as(fault.NotFound, "check --role, and that the role is in this mount and Vault namespace")
	default:
		err = r.plain("compare the target's settings with what the role allows")
	}
	return credential, err
}

// died tells a dead token from a denied one on servers that word both alike.
func (s session) died(ctx context.Context, v *client) bool {
	if !s.SeesItself || s.Counted {
		return false
	}
	_, err := v.read(ctx, lookupSelf, nil)
	r, ok := refused(err)
	return ok && r.status == http.StatusForbidden
}
