package cli

import (
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/target"
)

// getAsking is a credential call that may make a login.
func (s *session) getAsking(ref target.Ref) (string, error) {
	return withLoginPrompt(s, ref, func() (string, error) { return s.client.Get(ref.Args()) })
}

// withLoginPrompt makes a call about a target. If that lacks a login, and the caller has
// a person at its terminal, it makes the login on the spot and calls again.
func withLoginPrompt[Result any](s *session, ref target.Ref, call func() (Result, error)) (Result, error) {
	result, lack := call()
	if !fault.IsAbout(lack, fault.InteractiveLogin) || !plugin.MayLogIn() {
		return result, lack
	}
	in, err := s.signInFor(ref, newLoginRun())
	if err != nil || in == nil || plugin.NoDaemon() && in.needsPerson() {
		return result, lack
	}
	lock := s.lockLogin(in.key())
	defer lock.unlock()
	// A racing caller may have logged in, and the terminal may have changed hands.
	if result, lack = call(); !fault.IsAbout(lack, fault.InteractiveLogin) || lock.justFailed() || !plugin.MayLogIn() {
		return result, lack
	}
	done, err := in.logIn()
	if err != nil {
		lock.noteFailure()
		return result, err
	}
	s.stderr.note("%s", done)
	return call()
}
