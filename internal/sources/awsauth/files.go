package awsauth

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
)

// readSecret leaves the path out of its errors, in case it is the secret itself.
func (cfg *Config) readSecret(path, namedBy string) (string, error) {
	text, err := cfg.caller.ReadFile(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	secret := strings.TrimSpace(string(text))
	if err == nil && secret == "" {
		err = errors.New("it is empty")
	}
	if err != nil {
		return "", fault.Wrap(fault.LoginRequired, err, "cannot read the file named by "+namedBy, "it must be the path of a file that holds the secret")
	}
	return secret, nil
}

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
	temporary, err := os.CreateTemp(filepath.Dir(path), ".refresh-*")
	if err == nil {
		defer os.Remove(temporary.Name())
		err = errors.Join(json.NewEncoder(temporary).Encode(members), temporary.Close())
	}
	if err == nil {
		err = os.Rename(temporary.Name(), path)
	}
	if err != nil {
		return fault.Wrap(fault.Other, err, "cannot save the refreshed AWS login", "make "+filepath.Dir(path)+" writable, and log in to AWS again")
	}
	return nil
}

func timeAfter(seconds int32) string {
	return time.Now().Add(time.Duration(seconds) * time.Second).UTC().Format(time.RFC3339)
}
