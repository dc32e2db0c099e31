//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAJobWaitsForASidecarThatIsStarting(t *testing.T) {
	t.Parallel()
	_, as := daemonWorlds(t)

	t.Run("the socket and its directory exist before their modes are set", func(t *testing.T) {
		s := startSidecar(t, as(t, sidecarUID), sidecarTarget("a", jobUID))
		for path, mode := range map[string]os.FileMode{s.socket: 0o666, filepath.Dir(s.socket): 0o755} {
			daemonMust(t, os.Chmod(path, 0o700))
			job := s.user(t, jobUID).OnTerminal("sh", "-c", "kube-cred get a >/dev/null")
			job.Expect("waiting for the daemon")
			daemonMust(t, os.Chmod(path, mode))
			if code := job.Wait(); code != 0 {
				t.Errorf("exit %d: %s", code, job.Screen())
			}
		}
	})

	t.Run("a strict umask closes none of the directories that it makes", func(t *testing.T) {
		s := newSidecar(t, as(t, sidecarUID), sidecarTarget("a", jobUID))
		s.socket = filepath.Dir(s.socket) + "/deeper/agent.sock"
		s.Setenv("KUBE_CRED_SOCKET", s.socket)
		s.Start("sh", "-c", `umask 077 && exec kube-credd --sidecar --config targets.yaml --socket "$KUBE_CRED_SOCKET"`)
		s.MustRun("kube-cred", "daemon", "wait")
		sidecarGets(t, s.user(t, jobUID), "a")
	})
}
