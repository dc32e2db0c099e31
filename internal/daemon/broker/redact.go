package broker

import (
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// minRedacted keeps a very short secret from cutting up ordinary words.
const minRedacted = 8

// redacted returns err without the identity's secrets. Sources quote none, but
// a server's reply might.
func (p *Plan) redacted(err error) error {
	flat := fault.From(err)
	for _, inputs := range append([]sources.Inputs{p.Identity.Issue}, p.Identity.Logins...) {
		for _, secret := range inputs.Secrets() {
			if secret = strings.TrimSpace(secret); len(secret) >= minRedacted {
				flat.Message = strings.ReplaceAll(flat.Message, secret, "[redacted]")
				flat.Hint = strings.ReplaceAll(flat.Hint, secret, "[redacted]")
			}
		}
	}
	return &fault.Error{Code: flat.Code, Message: flat.Message, Hint: flat.Hint, Final: flat.Final, About: flat.About}
}
