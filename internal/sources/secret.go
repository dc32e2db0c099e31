package sources

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// ReadSecret returns the trimmed text of the file that a setting names.
func ReadSecret(c *caller.Caller, path, namedBy string) (string, error) {
	text, err := c.ReadFile(path)
	secret := strings.TrimSpace(string(text))
	if err == nil && secret == "" {
		err = errors.New("it is empty")
	}
	if err != nil {
		return "", fault.Wrap(fault.LoginRequired, WithoutPath(err), "cannot read the file named by "+namedBy, "correct the path, which is not shown in case it is a secret, or remove the setting")
	}
	return secret, nil
}

// WithoutPath drops the path from a file's error, in case the secret itself was
// given as one.
func WithoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// SpentSecret marks the error of an Identify that lacks only a single-use secret.
// Its file is often removed once it is used, and the login that it made is still good.
func SpentSecret(err error) error {
	if err == nil {
		return nil
	}
	return spentSecret{err}
}

// IsSpentSecret reports whether err is from [SpentSecret].
func IsSpentSecret(err error) bool {
	_, is := errors.AsType[spentSecret](err)
	return is
}

type spentSecret struct{ error }

func (s spentSecret) Unwrap() error { return s.error }
