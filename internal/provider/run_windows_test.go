package provider

import (
	"os"
	"testing"

	"github.com/kube-cred/kube-cred/internal/sys"
)

// spoil leaves a program as a virus scanner does.
func spoil(t *testing.T, program string) {
	t.Helper()
	check(t, os.Remove(program))
}

func TestARunsKeyIsPrivate(t *testing.T) {
	r := begin(t, newPackage(t))
	for _, path := range []string{string(r.dir), r.dir.CAFile(r.gateway.port)} {
		if !sys.IsPrivate(path) {
			t.Errorf("%s is open to others", path)
		}
	}
}
