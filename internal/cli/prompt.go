package cli

import (
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/target"
)

// getAsking is a credential call that makes a missing login on the spot, if the
// caller has a person at its terminal.
func (s *session) getAsking(ref target.Ref) (string, error) {
	printed, lack := s.client.Get(ref.Args())
	if !fault.IsAbout(lack, fault.Person) || !plugin.MayLogIn() {
		return printed, lack
	}
	in, err := s.signInFor(ref, newLoginRun())
	if err != nil || in == nil || plugin.NoDaemon() && in.needsPerson() {
		return "", lack
	}
	turn := s.takeTurn(in.key())
	defer turn.end()
	// A racing caller may have logged in, and the terminal may have changed hands.
	if printed, lack = s.client.Get(ref.Args()); !fault.IsAbout(lack, fault.Person) || turn.justFailed() || !plugin.MayLogIn() {
		return printed, lack
	}
	done, err := in.logIn()
	if err != nil {
		turn.noteFailure()
		return "", err
	}
	s.stderr.note("%s", done)
	return s.client.Get(ref.Args())
}
