package cli

import (
	"path/filepath"
	"strings"

	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
)

// absolutePath is for a path that another process is to use.
func absolutePath(path string) string {
	if path = userPath(path); path == "" || filepath.IsAbs(path) {
		return path
	}
	if names, _ := userfile.Names(path); len(names) > 0 && strings.Contains(path, "..") { // which may climb out of a link
		return names[0]
	}
	return caller.Self().Path(path)
}

// userPath expands ~, and leaves the rest of a path to the kernel.
func userPath(path string) string {
	if caller.IsFromHome(path) {
		return caller.Self().Home() + filepath.FromSlash(path[1:])
	}
	return path
}

// stableProgram returns kube-cred's path for clients that lack the shell's PATH.
func stableProgram() (path string, stable bool, err error) {
	if path, err = plugin.FindProgram(kubeconfig.Command); err == nil {
		path, stable = sys.StablePath(path)
	}
	return path, stable, err
}

func (s *session) warnOfUpgrades(program string) {
	s.stderr.note("warning: %s names this release, so an upgrade may remove it: put a lasting link to it on PATH", program)
}
