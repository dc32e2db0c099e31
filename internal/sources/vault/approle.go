package vault

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

const newSecretIDHint = "write a new secret id to the file that --secret-id-file names"

// readSecretID returns "" for a role that is bound by address alone.
func (a *access) readSecretID(c *caller.Caller) (string, error) {
	if a.secretIDFile == "" {
		return "", nil
	}
	return readSecret(c, "--secret-id-file", a.secretIDFile, "write a secret id to it; the setting takes a path, not the secret id")
}

func (a *access) logInWithAppRole(ctx context.Context, v *connection, previous *session) (session, error) {
	if a.secretIDWrapped && previous != nil {
		return a.logInWrapped(ctx, v, *previous)
	}
	secretID, err := a.readSecretID(v.env.c)
	if err != nil {
		return session{}, err
	}
	if a.secretIDWrapped {
		unwrapped, err := a.unwrap(ctx, v, secretID)
		if err != nil {
			return session{}, err
		}
		return a.logInWrapped(ctx, v, unwrapped)
	}
	s, err := a.submit(ctx, v, loginFields{RoleID: a.roleID, SecretID: secretID})
	// Vault does not say whether that used the secret id up. Only a second login shows it.
	s.Unrepeatable = secretID != "" && previous == nil
	return s, err
}

// logInWrapped uses the secret id that an earlier session kept.
func (a *access) logInWrapped(ctx context.Context, v *connection, kept session) (session, error) {
	s, err := a.submit(ctx, v, loginFields{RoleID: a.roleID, SecretID: kept.SecretID})
	s.SecretID, s.Last, s.Unrepeatable = kept.SecretID, kept.Last, true
	return s, err
}

// unwrap returns a session that has only its secret id. It looks before it
// spends the token, which catches a wrong mount and a token from elsewhere.
func (a *access) unwrap(ctx context.Context, v *connection, wrappingToken string) (session, error) {
	v.hide(wrappingToken)
	info, err := post(ctx, v, "sys/wrapping/lookup", struct {
		Token string `json:"token"`
	}{wrappingToken}, remote.Repeatable)
	if err != nil {
		return session{}, unwrapFailure(err)
	}
	path := info.text("creation_path")
	if !strings.Contains("/"+path, "/"+a.mount()+"/role/") || !strings.HasSuffix(path, "secret-id") {
		return session{}, fault.New(fault.Refused, fmt.Sprintf("the wrapping token was made by %q, not by a role at %s", path, a.mount()),
			"check --auth-mount and where the token came from; it has not been spent")
	}
	secret, err := write(ctx, v.as(wrappingToken), "sys/wrapping/unwrap", struct{}{})
	if err != nil {
		return session{}, unwrapFailure(err)
	}
	return session{SecretID: secret.text("secret_id"), Last: secret.number("secret_id_num_uses") == 1}, nil
}

func unwrapFailure(err error) error {
	if r, ok := refused(err); ok && (!r.outage() || r.says("wrapping token")) {
		return r.as(fault.LoginRequired, "a wrapping token works once, and only until it expires: write a new one to the file that --secret-id-file names")
	}
	return explain(err, "")
}

// appRoleRefused is final, because five refusals lock the role for all its users.
func appRoleRefused(r *refusal) error {
	hint := "check --role-id, then " + newSecretIDHint
	if r.is(http.StatusForbidden) {
		hint = "check --auth-mount; if five failed logins have locked the role, wait 15 minutes or have it unlocked"
	}
	failure := r.as(fault.Refused, hint+". So as not to lock the role, this login is not tried again until `kube-cred forget` is run with this target")
	failure.Final = true
	return failure
}
