package api

import (
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// OpLogout takes a [LogoutRequest] and gives a [LogoutResult].
const OpLogout ipc.Op = "logout"

// LogoutRequest is for the request's target, unless All is set.
type LogoutRequest struct {
	All bool `json:"all,omitempty"`
	// SavedLogin is the [sources.SavedLogin.Key] of one that the command is about to end.
	SavedLogin string `json:"savedLogin,omitempty"`
}

// LogoutResult is what has ended, and what has not.
type LogoutResult struct {
	Logins []EndedLogin `json:"logins,omitempty"`
	// Unknown counts the saved logins that were removed unread, and so not revoked.
	Unknown int `json:"unknown,omitempty"`
	// Dropped are the targets whose credentials went, of which the last expires at ValidUntil.
	Dropped    []string  `json:"dropped,omitempty"`
	ValidUntil time.Time `json:"validUntil,omitzero"`
	// Leases have ended. Problems say why others have not.
	Leases   []string           `json:"leases,omitempty"`
	Problems []*fault.Error     `json:"problems,omitempty"`
	Kept     []sources.Supplied `json:"kept,omitempty"`
}

// EndedLogin is one that kube-cred no longer has. If it was not revoked and there
// is no problem, its issuer has no way to.
type EndedLogin struct {
	Identity string       `json:"identity"`
	Target   string       `json:"target"`
	Revoked  bool         `json:"revoked,omitempty"`
	Problem  *fault.Error `json:"problem,omitempty"`
}
