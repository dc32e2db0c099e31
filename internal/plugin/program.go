package plugin

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/rundir"
)

const separator = string(os.PathSeparator)

// FindProgram finds kube-cred or kube-credd beside this program, or else on PATH.
func FindProgram(name string) (string, error) {
	dirs := strings.Split(os.Getenv("PATH"), string(os.PathListSeparator))
	if self, err := os.Executable(); err == nil {
		if run := rundir.Of(self); run != "" { // only Linux names the program behind the command
			self, _ = run.Plugin()
		}
		dirs = append([]string{ipc.Dir(self)}, dirs...)
	}
	for _, dir := range dirs { // as in os/exec, the working directory never supplies a program
		if path := programIn(dir, name); ipc.IsAbs(path) && dir != "" && isProgram(path) {
			return path, nil
		}
	}
	return "", fault.New(fault.NoDaemon, name+" is neither beside this program nor on PATH",
		"install both kube-cred and kube-credd; in a job with a sidecar, set KUBE_CRED_SOCKET, and ask only for credentials")
}

// StandsIn reports whether the plugin has made this process of kube-credd take its place.
func StandsIn() bool {
	return os.Args[0] == "kube-cred" || strings.HasSuffix(os.Args[0], separator+"kube-cred"+ipc.ProgramSuffix)
}

// copyProgram makes a whole copy or none. It never replaces one, which would end its daemon.
func copyProgram(from, dir, to string) {
	source, err := os.Open(from)
	if err != nil {
		return
	}
	defer source.Close()
	draft, err := os.CreateTemp(dir, "program-")
	if err != nil {
		return
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, source)
	if errors.Join(err, draft.Chmod(0o700), draft.Close()) == nil {
		_ = os.Link(draft.Name(), to)
	}
}
