package gke

import (
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Pins have nothing to add of the cluster, whose project and location are
// required. Like gcloud's own, a context follows gcloud's active account, unless
// this shell has chosen another.
func (s *source) Pins(c *caller.Caller, _ kube.Endpoint) sources.Pins {
	pins := sources.Pins{Qualifiers: []string{s.project, s.location}}
	for _, pin := range []sources.Pin{
		{Variable: "CLOUDSDK_CONFIG", Value: c.Path(c.Getenv("CLOUDSDK_CONFIG"))},
		{Variable: "CLOUDSDK_ACTIVE_CONFIG_NAME", Value: c.Getenv("CLOUDSDK_ACTIVE_CONFIG_NAME")},
		{Variable: "CLOUDSDK_CORE_ACCOUNT", Value: c.Getenv("CLOUDSDK_CORE_ACCOUNT")},
	} {
		if pin.Value != "" {
			pins.Machine = append(pins.Machine, pin)
		}
	}
	return pins
}

func (s *source) Principal(c *caller.Caller) (who sources.Inputs, err error) {
	identity, err := s.Identify(c)
	who.Include(identity.Logins...)
	return who, err
}
