package agent

import (
	"fmt"
	"log/slog"

	"github.com/kube-cred/kube-cred/internal/daemon/broker"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Checked is a config that a sidecar would accept.
type Checked struct {
	Path    string
	Targets int
	// Warnings are problems that may be intended, or exist only on this machine.
	Warnings []string
}

// Check reads a config as a sidecar would at its start. It uses no network.
func Check(path string) (Checked, error) {
	log := slog.New(slog.DiscardHandler)
	b := broker.New(broker.Options{Sidecar: true, Log: log})
	defer b.Close()
	s := &sidecar{broker: b, log: log, self: caller.Self(), path: path}
	if err := s.load(); err != nil {
		return Checked{}, err
	}
	checked := Checked{Path: s.config.Path, Targets: len(s.targets)}
	for _, name := range s.config.Names() {
		t := s.targets[name]
		if sharing := t.target.Sharing; len(sharing.UIDs)+len(sharing.GIDs) == 0 {
			checked.Warnings = append(checked.Warnings, fmt.Sprintf("target %q has no allow-uids or allow-gids, so a sidecar serves it only to its own uid", name))
		}
		if t.plan != nil && t.plan.Identity.InteractiveLogin {
			checked.Warnings = append(checked.Warnings, fmt.Sprintf("target %q needs a person to log in, and %s", name, noLoginInSidecar))
		}
		_, endpointErr := t.target.Endpoint.Over(s.self.Fresh(), kube.Endpoint{})
		for _, err := range []error{t.planErr, endpointErr} {
			if err != nil {
				checked.Warnings = append(checked.Warnings, fmt.Sprintf("target %q would fail with this process's files and variables: %v", name, err))
			}
		}
	}
	return checked, nil
}
