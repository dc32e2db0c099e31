package vault

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Revoke ends our own token, which takes its leases with it. A token that the
// user gave is left alone, and its leases are revoked one by one.
func (a *access) Revoke(ctx context.Context, c *caller.Caller, login sources.Login, leases []string) error {
	s, err := sessionOf(login)
	if err != nil {
		return err
	}
	v, err := a.connect(c)
	if err != nil {
		return err
	}
	defer v.close()
	v.token = s.Token
	var failures []error
	if !s.Given {
		err := v.revoke(ctx, revokeSelf, "a batch token, or one without the default policy, can only expire")
		if err == nil {
			return nil
		}
		failures = append(failures, err)
	}
	for _, lease := range leases {
		// With the id in the URL, a policy can limit this to the leases of one role.
		endpoint := "sys/leases/revoke/" + lease
		failures = append(failures, v.revoke(ctx, endpoint, fmt.Sprintf("grant update on %s/*", path.Dir(endpoint))))
	}
	// An outage fails every lease in the same words.
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	return errors.Join(slices.CompactFunc(failures, func(a, b error) bool { return a.Error() == b.Error() })...)
}

func (v *connection) revoke(ctx context.Context, endpoint, hint string) error {
	_, err := post(ctx, v, endpoint, struct{}{}, remote.Repeatable)
	if r, ok := refused(err); ok && r.deadToken() {
		return nil // its leases ended with it
	}
	return explain(err, hint)
}
