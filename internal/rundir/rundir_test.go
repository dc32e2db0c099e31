package rundir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

func TestOnlyARunsCommandNamesARun(t *testing.T) {
	root, suffix := filepath.VolumeName(t.TempDir())+string(os.PathSeparator), ipc.ProgramSuffix
	for command, want := range map[string]Dir{
		filepath.Join(root, "tmp/a b/kube-cred-run-1/kube-cred"): Dir(filepath.Join(root, "tmp/a b/kube-cred-run-1")),
		"kube-cred":                                           "",
		filepath.Join(root, "kube-cred"):                      "",
		filepath.Join(root, "usr/bin/kube-cred"):              "",
		filepath.FromSlash("kube-cred-run-1/kube-cred"):       "",
		filepath.Join(root, "tmp/kube-cred-run-1/kube-credd"): "",
		filepath.Join(root, "kube-cred-run-1/bin/kube-cred"):  "",
	} {
		if got := Of(command + suffix); got != want {
			t.Errorf("Of(%q) = %q, want %q", command, got, want)
		}
	}
}

// The names are spelt out, since another release reads them.
func TestWhichCallsCount(t *testing.T) {
	for name, c := range map[string]struct {
		err  error
		want string
	}{
		"one that succeeds":       {nil, ""},
		"a dead login":            {fault.New(fault.LoginRequired, "expired", "log in"), "failure-"},
		"a login's missing file":  {fault.New(fault.NotFound, "no token file", "").Of(fault.Login), "failure-"},
		"a cluster not yet there": {fault.New(fault.NotFound, "no cluster", ""), "warning-"},
	} {
		dir := t.TempDir()
		Dir(dir).NoteCall(c.err)
		got, text := "", []byte(nil)
		if entries, _ := filepath.Glob(dir + "/*"); len(entries) > 0 {
			got = strings.TrimRight(filepath.Base(entries[0]), "0123456789")
			text, _ = os.ReadFile(entries[0])
		}
		if got != c.want || c.err != nil && string(text) != fault.From(c.err).Report() {
			t.Errorf("%s left %q with %q, want %q", name, got, text, c.want)
		}
	}
}
