//go:build unix

package testbed

import (
	"os/exec"
	"testing"
)

func TestSystemPathHasAShellAndNoCloudCLI(t *testing.T) {
	t.Setenv("PATH", SystemPath(t))
	if _, err := exec.LookPath("sh"); err != nil {
		t.Error(err)
	}
	for _, name := range []string{"aws", "az", "gcloud", "gke-gcloud-auth-plugin", "kubectl", "open", "vault", "xdg-open"} {
		if path, err := exec.LookPath(name); err == nil {
			t.Errorf("a test could run %s", path)
		}
	}
}
