package broker

import (
	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/fault"
)

// withVerdict decides whether a failed refresh ends the value that is cached. That
// takes its own issuer's word about that very value:
//
//   - A login that its issuer calls dead ends, with what it obtained.
//   - A stored secret or an endpoint ends when reading it again is refused.
//
// A refusal to issue a successor says nothing of what was issued before, and
// neither does any trouble with an earlier step. Sources see to it that only
// a service's own reply is anything but an outage.
func withVerdict(err error, previous *result) error {
	if err == nil || previous == nil || fault.IsOutage(err) {
		return err
	}
	wasRead := previous.Endpoint != nil || previous.Credential != nil && previous.Credential.Stored
	if fault.IsAbout(err, fault.EndedLogin) || wasRead && fault.IsAbout(err, fault.Requested) && !fault.Is(err, fault.LoginRequired) {
		return cache.Ended(err)
	}
	return err
}

// asLoginError marks an error as one of a login step, where "not found" never means
// that the cluster is absent.
func asLoginError(err error) error {
	if err == nil || !fault.IsAbout(err, fault.Requested) {
		return err
	}
	return fault.From(err).Of(fault.Login)
}
