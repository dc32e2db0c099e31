package eks

import (
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Pins take the account from the cluster and not from the identity, which a
// cluster may admit from another account.
func (s *source) Pins(c *caller.Caller, found kube.Endpoint) sources.Pins {
	config, err := s.config(c)
	if err != nil { // the first call reports it
		return sources.Pins{Vague: true}
	}
	region := config.RegionSetting()
	pins := sources.Pins{
		Cluster:    []sources.Pin{{Flag: "region", Variable: "AWS_REGION", Value: region}},
		Qualifiers: []string{found.Account, region}, Vague: found.Account == "" || region == "",
	}
	if s.role.ARN == "" { // or that names the account
		pins.Cluster = append(pins.Cluster, sources.Pin{Flag: "account", Value: found.Account})
	}
	if s.githubAudience == "" {
		pins.Machine, pins.Note = config.ProfilePins()
	}
	return pins
}

// Principal leaves out the check of --account. A credential_process counts by its
// command, since a profile may be named by a flag or by a variable that it also gets.
func (s *source) Principal(c *caller.Caller) (who sources.Inputs, err error) {
	identity, err := s.Identify(c)
	if err != nil {
		return who, err
	}
	if who.Include(identity.Logins[0]); s.role.ARN != "" {
		who.Include(identity.Logins[1:]...)
	}
	if identity.Helper != nil {
		who.Add(identity.Helper.Command...)
	}
	return who, nil
}
