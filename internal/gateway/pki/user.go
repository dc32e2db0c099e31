package pki

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
	"github.com/kube-cred/kube-cred/internal/text/pemtext"
)

// CAFile is where a user's CA is. Committed provider blocks name it, so it is the
// same on every system, ignores XDG_STATE_HOME, and has Terraform's idea of ~.
const CAFile = "~/.local/state/kube-cred/gateway-ca.crt"

// keyFile holds the key and the certificate, so one write makes the CA.
const keyFile = "~/.local/state/kube-cred/gateway-ca.key"

// UserCA returns the caller's CA, which it makes if there is none. written says
// that [CAFile] did not hold it until now.
func UserCA(ctx context.Context, c *caller.Caller) (ca Authority, written bool, err error) {
	caPath, keyPath := c.HashiCorpPath(CAFile), c.HashiCorpPath(keyFile)
	cannotSave := func(err error) error {
		if sys.IsDiskFull(err) {
			return userfile.Explain(err, "cannot save the gateway's CA")
		}
		return fault.Wrap(fault.Other, err, "cannot save the gateway's CA", "make "+filepath.Dir(caPath)+" writable; a single-tenant runner can do without, by `insecure = true`")
	}
	pair, err := c.ReadFile(keyPath)
	if sys.IsMissing(err) {
		if err = create(keyPath); err != nil && !errors.Is(err, fs.ErrExist) { // another process was first
			return ca, false, cannotSave(err)
		}
		pair, err = c.ReadFile(keyPath)
	}
	ca, parseErr := ParseAuthority(pair)
	if err = cmp.Or(err, parseErr); err != nil {
		return ca, false, fault.Wrap(fault.Other, err, "cannot use the gateway's CA in "+keyPath, "remove that file, and run `kube-cred gateway init`")
	}
	text, _ := c.ReadFile(caPath) // whatever is wrong with it, it is written again
	if published, _ := pemtext.CA(string(text)); published == ca.PEM() {
		return ca, false, nil
	}
	if err := userfile.Write(ctx, caPath, []byte(ca.PEM()), userfile.Options{Mode: 0o644}, nil); err != nil {
		return ca, false, cannotSave(err)
	}
	return ca, true, nil
}

func create(path string) error {
	pair, err := NewPair()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return userfile.Create(path, pair, 0o600)
}
