package daemon

import (
	"fmt"
	"io"

	"github.com/kube-cred/kube-cred/internal/daemon/agent"
)

// checkConfig is --check. It opens no socket, port or log.
func (s *settings) checkConfig(stdout, stderr io.Writer) error {
	checked, err := agent.Check(s.config)
	if err != nil {
		return err
	}
	for _, warning := range checked.Warnings {
		_, _ = fmt.Fprintln(stderr, "kube-cred: warning:", warning)
	}
	_, err = fmt.Fprintf(stdout, "%s is valid; targets: %d\n", checked.Path, checked.Targets)
	return err
}
