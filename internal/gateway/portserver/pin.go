package portserver

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sys"
)

const pinPrefix = "gateway-pin-"

// pin is the file that holds a provider process to the first cluster that answered
// it. A gateway that is stopped, killed or replaced leaves it to the next.
type pin string

func (s *process) pinOf(session *session) pin {
	return pin(filepath.Join(ipc.Dir(s.socket.Path), fmt.Sprintf("%s%d-%.8x", pinPrefix, session.client, session.key)))
}

// read returns no server if there is no pin.
func (p pin) read() (first kube.Endpoint) {
	text, _ := os.ReadFile(string(p))
	_ = json.Unmarshal(text, &first)
	return first
}

// write ignores a failure: this gateway still holds the provider to its cluster.
func (p pin) write(first kube.Endpoint) {
	if text, err := json.Marshal(kube.Endpoint{Server: first.Server, CA: first.CA}); err == nil {
		_ = os.WriteFile(string(p), text, 0o600)
	}
}

// removeStalePins removes those of processes that have ended.
func (s *process) removeStalePins() {
	dir := ipc.Dir(s.socket.Path)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		var pid int
		if _, err := fmt.Sscanf(entry.Name(), pinPrefix+"%d-", &pid); err == nil && !sys.IsRunning(pid) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
