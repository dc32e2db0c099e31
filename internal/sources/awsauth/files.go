package awsauth

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"time"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/userfile"
)

// updateCache saves a refreshed token where the AWS CLI will look for it, since
// the old refresh token is spent. Members that update lacks are kept, and a file
// that a logout has removed stays removed.
func updateCache[T any](c *caller.Caller, path string, update T) error {
	var members map[string]json.RawMessage
	old, readErr := c.ReadFile(path)
	changed, encodeErr := json.Marshal(update)
	if errors.Join(readErr, encodeErr, json.Unmarshal(old, &members), json.Unmarshal(changed, &members)) != nil {
		return fault.New(fault.LoginRequired, "the AWS login ended while it was being refreshed", "log in to AWS again")
	}
	text, err := json.Marshal(members)
	if err == nil {
		err = userfile.Write(context.Background(), path, append(text, '\n'), userfile.Options{}, nil)
	}
	if err != nil {
		return fault.Wrap(fault.Other, err, "cannot save the refreshed AWS login", "make "+filepath.Dir(path)+" writable, and log in to AWS again")
	}
	return nil
}

func timeAfter(seconds int32) string {
	return time.Now().Add(time.Duration(seconds) * time.Second).UTC().Format(time.RFC3339)
}
