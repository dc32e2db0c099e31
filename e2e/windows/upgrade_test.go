//go:build windows

package windows

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestUpgradingWhileTheDaemonRuns(t *testing.T) {
	t.Parallel()
	w := newVaultWorld(t)
	first, second := testbed.SharedDir(t), testbed.SharedDir(t)
	wantServedBy := func(dir, release string) {
		t.Helper()
		w.With("PATH="+dir).Credential("get", "prod")
		var daemon api.Info
		if err := json.Unmarshal([]byte(w.MustRun("kube-cred", "daemon", "status", "--json")), &daemon); err != nil || daemon.Version != release {
			t.Errorf("the daemon is %s, want %s: %v", daemon.Version, release, err)
		}
	}
	wantServedBy(first, unpack(t, first, "3", "kube-cred", "kube-credd"))
	// Written over, even by an older release, which has no other claim to take over.
	wantServedBy(first, unpack(t, first, "2", "kube-cred", "kube-credd"))
	// Installed elsewhere, as Scoop and `terraform init` do.
	newest := unpack(t, second, "4", "kube-cred", "kube-credd")
	wantServedBy(second, newest)
	wantServedBy(first, newest)
	if err := os.RemoveAll(second); err != nil {
		t.Errorf("uninstalling: %v", err)
	}
	w.MustRun("kube-cred", "forget", "prod")
	wantServedBy(first, newest)
	w.wantFetches(2)
}

func TestInstallReplacesTheProgramsThatRunIt(t *testing.T) {
	t.Parallel()
	u, dir := testbed.NewUser(t), testbed.SharedDir(t)
	u.MustRun("kube-cred", "install", dir)
	installed := u.With("PATH=" + dir)
	installed.MustRun("kube-cred", "install", dir)
	if got, want := installed.MustRun("kube-cred", "version"), u.MustRun("kube-cred", "version"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
