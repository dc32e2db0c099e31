package browser

import "testing"

func TestOnlyAWebAddressIsOpened(t *testing.T) {
	for page, want := range map[string]bool{"https://id.example/a?b=c": true, "file:///etc/passwd": false, "--flag": false, "https://a b": false, "https://a\x1b[2J": false} {
		if got := CheckPage(page) == nil; got != want {
			t.Errorf("%q: %t", page, got)
		}
	}
}
