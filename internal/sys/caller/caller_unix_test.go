//go:build unix

package caller

import (
	"strings"
	"syscall"
	"testing"

	"github.com/kube-cred/kube-cred/internal/fault"
)

func TestReadFileRefusesWhatIsNoFile(t *testing.T) {
	dir := t.TempDir()
	c := New([]string{"HOME=" + dir}, "/")
	if err := syscall.Mkfifo(dir+"/pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	for name, says := range map[string]string{"~/pipe": "not a regular file", "/dev/fd/63": "save it to a file"} {
		if _, err := c.ReadFile(name); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRunHelperQuotesNothing(t *testing.T) {
	dir := t.TempDir()
	c := New([]string{"PATH=.:/usr/bin:/bin"}, dir)
	for script, code := range map[string]fault.Code{"echo hunter2; echo hunter2 >&2; exit 1": fault.LoginRequired, "yes hunter2": fault.Other} {
		write(t, dir+"/helper", "#!/bin/sh\n"+script)
		if _, err := c.RunHelper(t.Context(), []string{"./helper", "hunter2"}, nil, ""); !fault.Is(err, code) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", script, err)
		}
	}
	if _, err := c.RunHelper(t.Context(), []string{"helper"}, nil, ""); !fault.Is(err, fault.NotFound) {
		t.Errorf("a program in the working directory: %v", err)
	}
}

func TestOwnDirectories(t *testing.T) {
	c := New([]string{"HOME=/h", "home=/other", "APPDATA=/other"}, "/work")
	if got := c.ConfigDir() + " " + c.CacheDir() + " " + c.StateDir(); got != "/h/.config/kube-cred /h/.cache/kube-cred /h/.local/state/kube-cred" {
		t.Errorf("they have moved to %s", got)
	}
}
