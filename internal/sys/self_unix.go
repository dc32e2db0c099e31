//go:build unix

package sys

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/kube-cred/kube-cred/internal/ipc"
)

// SelfPath names the running program, for starting it again. It is this very
// release, even after its file was removed or replaced.
func SelfPath() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return own().path(ipc.Dir(ipc.PersonalSocket()))
}

var own = sync.OnceValue(func() *heldProgram {
	path, _ := os.Executable() // opening it says what is wrong
	return holdProgram(path)
})

// heldProgram is an open program, where the system cannot start one by its descriptor.
type heldProgram struct {
	mu      sync.Mutex
	file    *os.File
	err     error
	name    string
	content Stamp
}

func holdProgram(path string) *heldProgram {
	file, err := os.Open(path)
	return &heldProgram{file: file, err: err, name: path, content: StampOf(path).Content()}
}

// path returns the program's own name while it has that, and then a copy in dir.
func (p *heldProgram) path(dir string) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil || StampOf(p.name).Content() == p.content {
		return p.name, p.err
	}
	if err := ipc.MakePrivateDir(dir); err != nil {
		return "", err
	}
	spare, err := os.CreateTemp(dir, "program-")
	if err != nil {
		return "", err
	}
	defer os.Remove(spare.Name())
	_, err = io.Copy(spare, io.NewSectionReader(p.file, 0, p.content.size))
	name := filepath.Join(dir, "kube-credd")
	if err = errors.Join(err, spare.Chmod(0o700), spare.Close()); err == nil {
		err = os.Rename(spare.Name(), name)
	}
	if err != nil {
		return "", err
	}
	p.name, p.content = name, StampOf(name).Content()
	return name, nil
}
