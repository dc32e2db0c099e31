//go:build unix

package daemon

import (
	"os"
	"testing"

	"github.com/kube-cred/kube-cred/internal/api"
)

func TestAManagedDaemonMakesItsSocketAgain(t *testing.T) {
	r := start(t, settings{})
	r.call(api.OpPing)
	if err := os.Remove(r.socket); err != nil {
		t.Fatal(err)
	}
	r.call(api.OpPing)
}
