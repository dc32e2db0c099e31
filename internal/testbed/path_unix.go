//go:build unix

package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Exe ends the name of a program's file.
const Exe = ""

const linkFlags = "-s -w"

// programs are built for every user.
var programs = []string{"./cmd/..."}

// basicPrograms are all that a test may find on its PATH. Naming what is
// wanted keeps out whatever else a machine has: cloud CLIs, browsers, kubectl.
const basicPrograms = `awk base64 basename bash cat chmod cmp cp curl cut date diff dirname echo env expr false
find getconf grep head id kill ln ls mkdir mkfifo mktemp mv openssl patch printenv printf ps pwd readlink rm rmdir sed seq setsid sh
sleep sort stty tail tee test touch tr true tty uname uniq wc which xargs`

// SystemPath returns a directory of links to the system's basic programs, to
// serve as a PATH. Any uid can use it.
func SystemPath(tb testing.TB) string {
	tb.Helper()
	dir := SharedDir(tb)
	for name := range strings.FieldsSeq(basicPrograms) {
		for _, system := range []string{"/usr/bin", "/bin"} {
			if program, err := exec.LookPath(filepath.Join(system, name)); err == nil {
				check(tb, os.Symlink(program, filepath.Join(dir, name)))
				break
			}
		}
	}
	return dir
}

// SharedDir returns a new directory that any uid can read. Its path is short,
// because a socket's has room for about 100 bytes.
func SharedDir(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp("/tmp", "kc")
	check(tb, err)
	tb.Cleanup(func() { os.RemoveAll(dir) })
	check(tb, os.Chmod(dir, 0o755))
	resolved, err := filepath.EvalSymlinks(dir)
	check(tb, err)
	return resolved
}
