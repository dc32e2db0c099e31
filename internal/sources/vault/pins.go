package vault

import (
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Pins name the server by flag, under which a shell that is logged in to another
// keeps its token to itself. OpenBao's is not pinned: without BAO_ADDR, a shell
// would send it Vault's token.
func (a *access) Pins(c *caller.Caller, _ kube.Endpoint) sources.Pins {
	address, err := parseAddress("", c.Getenv("VAULT_ADDR"))
	if err != nil || a.addr != "" || a.environment(c).prefix == "BAO_" {
		return sources.Pins{}
	}
	return sources.Pins{
		Machine:    []sources.Pin{{Flag: "vault-addr", Value: address.String()}, {Flag: "vault-namespace", Value: a.environment(c).get("NAMESPACE")}},
		Qualifiers: []string{address.Hostname()},
	}
}
