package adopt

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
)

// secretFile is a secret that is to leave a kubeconfig.
type secretFile struct{ path, value string }

// placeSecret finds a name that holds this secret or nothing. The name tells
// nothing of the secret.
func placeSecret(dir, user string, args []string, secret sources.MovedSecret) secretFile {
	for n := 0; ; n++ {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", user, args, n))
		path := filepath.Join(dir, fmt.Sprintf("%s-%x", secret.Flag, sum[:6]))
		if held, err := os.ReadFile(path); err != nil || string(held) == secret.Value {
			return secretFile{path, secret.Value}
		}
	}
}

func saveSecrets(secrets []secretFile) error {
	for _, secret := range secrets {
		_ = os.MkdirAll(filepath.Dir(secret.path), 0o700) // creating reports a failure
		err := userfile.Create(secret.path, []byte(secret.value), 0o600)
		if held, _ := os.ReadFile(secret.path); errors.Is(err, fs.ErrExist) && string(held) == secret.value {
			continue
		}
		if err != nil {
			return userfile.Explain(err, "cannot move a secret to a file of its own, so the kubeconfig is unchanged")
		}
	}
	return nil
}
