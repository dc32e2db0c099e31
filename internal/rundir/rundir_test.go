package rundir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/fault"
)

func TestOnlyARunsCommandNamesARun(t *testing.T) {
	for command, want := range map[string]Dir{
		"/tmp/a b/kube-cred-run-1/kube-cred": "/tmp/a b/kube-cred-run-1",
		"kube-cred":                          "",
		"/kube-cred":                         "",
		"/usr/bin/kube-cred":                 "",
		"kube-cred-run-1/kube-cred":          "",
		"/tmp/kube-cred-run-1/kube-credd":    "",
		"/kube-cred-run-1/bin/kube-cred":     "",
	} {
		if got := Of(command); got != want {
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
