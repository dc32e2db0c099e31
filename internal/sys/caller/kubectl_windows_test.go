package caller

import (
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/util/homedir"
)

func TestKubectlHomeIsClientGos(t *testing.T) {
	root, states := t.TempDir(), []string{"unset", "absent", "empty", "with a kubeconfig"}
	set := func(name, state string) {
		dir := filepath.Join(root, name, state)
		if below, exists := map[string]string{"empty": ".", "with a kubeconfig": `.kube\config`}[state]; exists {
			if err := os.MkdirAll(filepath.Join(dir, below), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		if name == "HOMEPATH" {
			dir = dir[len(filepath.VolumeName(dir)):]
		}
		if state == "unset" {
			dir = ""
		}
		t.Setenv(name, dir)
	}
	t.Setenv("HOMEDRIVE", filepath.VolumeName(root))
	for i := 1; i < 4*4*4; i++ { // with none set, kubectl has no home
		set("HOME", states[i%4])
		set("USERPROFILE", states[i/4%4])
		set("HOMEPATH", states[i/16])
		if got, want := Self().KubectlHome(), homedir.HomeDir(); got != want {
			t.Errorf("case %d: %s, want %s", i, got, want)
		}
	}
}
