//go:build unix

package desktop

import (
	"slices"
	"testing"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

func TestFindingABrowser(t *testing.T) {
	for setting, want := range map[string][]string{
		"BROWSER=/missing:/bin/sh -c 'a b'": {"/bin/sh", "-c", "a b"},
		"BROWSER=/missing":                  nil,
		"SSH_CONNECTION=1":                  nil,
	} {
		var got []string
		if browser := FindBrowser(caller.New([]string{setting, "PATH=/usr/bin:/bin"}, "/")); browser != nil {
			got = browser.argv
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: %q, want %q", setting, got, want)
		}
	}
}
