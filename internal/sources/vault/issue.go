package vault

import (
	"context"
	"fmt"
	"net/http"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// engine is what sets one source apart from the others.
type engine interface {
	// fetch may return a [*refusal], which is then explained in general terms.
	fetch(ctx context.Context, v *connection) (kube.Credential, error)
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
	v.token, v.counted = s.Token, s.Counted
	credential, err := e.fetch(ctx, v)
	credential.References = credential.References.With("vaultLeaseId", credential.Lease).With("vaultTokenAccessor", s.Accessor).With("vaultRequestId", v.requestID)
	r, ok := refused(err)
	switch {
	case !ok:
	case r.deadToken(), r.is(http.StatusForbidden) && s.died(ctx, v):
		err = r.as(fault.LoginRequired, a.loginHint(v.env)).Of(fault.EndedLogin)
	case r.is(http.StatusForbidden) && s.Token == "" && !s.SeesItself:
		err = a.noToken(v.server)
	case r.is(http.StatusForbidden):
		hint := fmt.Sprintf("check the path, and that the token's policy has: path %q { capabilities = [%q] }", r.path, e.capability())
		if r.mayLackData {
			hint += ", with data/ after the mount if that is KV version 2"
		}
		err = r.as(fault.Refused, hint)
	case r.unknownRole():
		err = r.as(fault.NotFound, "check --role, and that the role is in this mount and Vault namespace")
	default:
		err = r.plain("compare the target's settings with what the role allows")
	}
	return credential, err
}

// died tells a dead token from a denied request on servers that word both alike,
// as OpenBao does. Any live token may list the mounts that it can see.
func (s session) died(ctx context.Context, v *connection) bool {
	denied := func(path string) bool {
		_, err := v.read(ctx, path)
		r, ok := refused(err)
		return ok && r.is(http.StatusForbidden)
	}
	if s.Token == "" || !s.Counted && !denied(lookupSelf) {
		return false
	}
	return s.SeesItself && !s.Counted || denied(visibleMounts)
}
