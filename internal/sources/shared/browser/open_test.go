package browser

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
		if opener := Find(caller.New([]string{setting, "PATH=/usr/bin:/bin"}, "/")); opener != nil {
			got = opener.argv
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: %q, want %q", setting, got, want)
		}
	}
}

func TestOnlyAWebAddressIsOpened(t *testing.T) {
	for page, want := range map[string]bool{"https://id.example/a?b=c": true, "file:///etc/passwd": false, "--flag": false, "https://a b": false, "https://a\x1b[2J": false} {
		if got := CheckPage(page) == nil; got != want {
			t.Errorf("%q: %t", page, got)
		}
	}
}
