package awsauth

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
)

// refreshTimeout bounds a refresh, which is seen through even if its caller leaves.
const refreshTimeout = 20 * time.Second

// refreshSaved has refresh replace the token in one of the AWS CLI's cache files.
// A refresh token works once, and profiles share the file, so it is read again
// under a lock: refresh returns the saved token as it is if that will do now.
// Members that T lacks are kept, and a file that a logout has removed stays so.
func refreshSaved[T comparable](ctx context.Context, c *caller.Caller, path string, refresh func(context.Context, T) (T, error)) (token T, err error) {
	cannotSave := func(err error) error {
		return fault.Wrap(fault.Other, err, "cannot save the refreshed AWS login", "make "+filepath.Dir(path)+" writable, and log in to AWS again")
	}
	file, err := userfile.Lock(ctx, path, userfile.Options{})
	if err != nil {
		return token, cannotSave(err)
	}
	defer file.Unlock()
	var members map[string]json.RawMessage
	text, err := c.ReadFile(path)
	if errors.Join(err, json.Unmarshal(text, &members), json.Unmarshal(text, &token)) != nil || members == nil {
		return token, errLoggedOut()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refreshTimeout)
	defer cancel()
	if _, err := file.Read(); err != nil { // from which Save tells a later change
		return token, errLoggedOut()
	}
	fresh, err := refresh(ctx, token)
	if err != nil || fresh == token {
		return fresh, err
	}
	changed, _ := json.Marshal(fresh) // all of it came from JSON
	_ = json.Unmarshal(changed, &members)
	text, _ = json.Marshal(members)
	if err := file.Save(append(text, '\n')); err != nil && !errors.Is(err, userfile.ErrChanged) { // a new login or a logout wins
		return fresh, cannotSave(err)
	}
	return fresh, nil
}

func errLoggedOut() error {
	return fault.New(fault.LoginRequired, "the AWS login ended while it was being refreshed", "log in to AWS again")
}

func timeAfter(seconds int32) string {
	return time.Now().Add(time.Duration(seconds) * time.Second).UTC().Format(time.RFC3339)
}
