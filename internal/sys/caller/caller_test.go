package caller

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/sys"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}

func TestTraceHoldsOnlyForWhatWasLookedAt(t *testing.T) {
	c := New([]string{"PROFILE=dev", "OTHER=x"}, "/a")
	c.Getenv("PROFILE")
	c.Getenv("UNSET")
	for name, tc := range map[string]struct {
		environ []string
		holds   bool
	}{
		"another order and other noise": {[]string{"OTHER=y", "PROFILE=dev"}, true},
		"a changed variable":            {[]string{"PROFILE=prod"}, false},
		"empty instead of unset":        {[]string{"PROFILE=dev", "UNSET="}, false},
	} {
		if got := c.Trace().HoldsFor(New(tc.environ, "/elsewhere")); got != tc.holds {
			t.Errorf("%s: holds = %v", name, got)
		}
	}
	c.Path("relative")
	if c.Trace().HoldsFor(New(c.environ, "/elsewhere")) {
		t.Error("a relative path holds in another directory")
	}
}

func TestTraceSeesFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "credentials")
	read := func() Trace {
		c := New(nil, "/")
		_, _ = c.ReadFile(path)
		return c.Trace()
	}
	absent := read()
	if !absent.HoldsFor(New(nil, "/")) {
		t.Error("an absent file's trace does not hold")
	}
	write(t, path, "one")
	if absent.HoldsFor(New(nil, "/")) {
		t.Error("the trace holds after the file appeared")
	}
	recent := read()

	// The same size and modification time, as `cp -p` can leave.
	before, _ := os.Stat(path)
	for stamp := sys.StampOf(path); sys.StampOf(path) == stamp; {
		write(t, path, "two")
	}
	if err := os.Chtimes(path, before.ModTime(), before.ModTime()); err != nil || recent.FilesUntouched() {
		t.Errorf("a rewrite in place went unseen (%v)", err)
	}
}

func TestReadFile(t *testing.T) {
	dir := t.TempDir()
	c := New([]string{"HOME=" + dir, "USERPROFILE=" + dir}, "/")
	for name, content := range map[string]string{"utf-8 mark": "\xef\xbb\xbfé", "utf-16": "\xff\xfe\xe9\x00", "plain": "é"} {
		write(t, filepath.Join(dir, name), content)
		if got, err := c.ReadFile("~/" + name); err != nil || string(got) != "é" {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
	write(t, dir+"/large", strings.Repeat("x", MaxFileSize+1))
	if _, err := c.ReadFile("~/large"); err == nil || !strings.Contains(err.Error(), "limit of 4 MiB") {
		t.Errorf("a large file: %v", err)
	}
}

func TestHelperEnv(t *testing.T) {
	c := New([]string{"Z=1", "TF_LOG=x", "PLUGIN_CLIENT_CERT=x", "SHLVL=3", "BUILD_ID=7", "KUBECONFIG=", "GITHUB_ACTIONS=true", "A=1", "A=2"}, "/")
	c.Ignore([]string{"BUILD_*"})
	if got, want := c.HelperEnv(), []string{"A=1", "GITHUB_ACTIONS=true", "Z=1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestATraceOfAFileThatIsStillChangingDoesNotHold(t *testing.T) {
	if (Trace{unsettled: true}).HoldsFor(New(nil, "/")) {
		t.Error("an unsettled trace holds")
	}
}
