package desktop

import (
	"slices"
	"testing"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestFindingABrowser(t *testing.T) {
	find := func(environ ...string) *Browser { return FindBrowser(caller.New(environ, `C:\`)) }
	program := testbed.WriteFile(t, t.TempDir()+`\my browser.cmd`, "")
	for setting, want := range map[string][]string{program: {program}, `C:\missing;"` + program + `" --new "a b"`: {program, "--new", "a b"}} {
		if browser := find("Browser=" + setting); browser == nil || !slices.Equal(browser.argv, want) {
			t.Errorf("%s: %v, want %q", setting, browser, want)
		}
	}
	if find() == nil || find("SSH_CONNECTION=1") != nil || find(`BROWSER=C:\missing`) != nil {
		t.Error("the default browser is not for the desktop alone")
	}
	if err := find("BROWSER=" + program).Open("https://id.example.com/?a=%PATH%"); !fault.Is(err, fault.Usage) {
		t.Errorf("an address that a batch file would change: %v", err)
	}
}
