// Package api has the daemon's requests and answers, besides the plugin's one.
package api

import (
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// The ops besides [ipc.OpGet]. Payloads and outputs are JSON, and belong to the
// socket protocol: fields may be added, but not renamed or removed.
const (
	// OpDescribe gives a [Description], with no fetch.
	OpDescribe ipc.Op = "describe"
	// OpEndpoint gives a [kube.Endpoint].
	OpEndpoint ipc.Op = "endpoint"
	// OpAccess takes an [AccessRequest] and gives an [Access].
	OpAccess ipc.Op = "access"
	// OpKey gives what [Access.Key] would now begin with, and fetches nothing. A
	// gateway asks that of the agent in its own process.
	OpKey ipc.Op = "key"
	// OpLogin takes a [LoginRequest] and gives a [LoginResult].
	OpLogin ipc.Op = "login"
	// OpList takes a [sources.Query] and gives a [sources.Listing].
	OpList ipc.Op = "list"
	// OpStatus gives a [Status].
	OpStatus ipc.Op = "status"
	// OpForget takes a [ForgetRequest] and gives a [ForgetResult].
	OpForget ipc.Op = "forget"
	// OpPing gives an [Info].
	OpPing ipc.Op = "ping"
	// OpStop gives an [Info], and ends the daemon.
	OpStop ipc.Op = "stop"
)

// Description is what a command needs to know of a target.
type Description struct {
	Name   string `json:"name,omitempty"`
	Label  string `json:"label"`
	Source string `json:"source"`
	// ExecArgs ask for the target with paths as typed, and AbsoluteArgs from
	// any directory. Neither has --config.
	ExecArgs     []string        `json:"execArgs"`
	AbsoluteArgs []string        `json:"absoluteArgs"`
	Gateway      GatewaySettings `json:"gateway,omitzero"`
	// Namespace is the value of --context-namespace.
	Namespace string `json:"namespace,omitempty"`
	// Warnings are traps in how the identity was chosen.
	Warnings []string `json:"warnings,omitempty"`
}

// AccessRequest asks for a credential as data.
type AccessRequest struct {
	// Endpoint asks for the endpoint too, and Rediscover for a new look at it.
	Endpoint   bool `json:"endpoint,omitempty"`
	Rediscover bool `json:"rediscover,omitempty"`
	// Fresh makes that look one of this very request.
	Fresh bool `json:"fresh,omitempty"`
	// Continued marks one of a stream of requests, for which a helper program
	// need not be asked each time.
	Continued bool `json:"continued,omitempty"`
	// Rejected is the [kube.Credential.Fingerprint] of a credential that got a 401.
	Rejected string `json:"rejected,omitempty"`
	// Holds is the [Access.Key] of a credential that the caller can go on with.
	Holds string `json:"holds,omitempty"`
}

// FreshAccess is for a command that writes or checks the endpoint.
var FreshAccess = AccessRequest{Endpoint: true, Rediscover: true, Fresh: true}

// Access is what it takes to call a cluster.
type Access struct {
	// Credential.Expires is when to ask again.
	Credential kube.Credential `json:"credential"`
	Endpoint   kube.Endpoint   `json:"endpoint,omitzero"`
	// Key stands for all that decided whose credential this is, and for which
	// cluster. It is empty if that cannot be told from outside the daemon.
	Key string `json:"key,omitempty"`
	// From is empty from the first releases, which give no key.
	From Issuer `json:"from,omitempty"`
	// KeepHeld comes alone: the source is down, and [AccessRequest.Holds] is still the key.
	KeepHeld bool `json:"keepHeld,omitempty"`
}

// Issuer is the kind of daemon that gave an [Access].
type Issuer string

// A personal daemon goes by the caller's variables and files, and a sidecar by its own.
const (
	Personal Issuer = "personal"
	Sidecar  Issuer = "sidecar"
)

// LoginRequest has the daemon log in unaided, or take over a person's login.
type LoginRequest struct {
	Login *sources.Login `json:"login,omitempty"`
	// Answer is that of the helper program with which Login began.
	Answer *sources.Login `json:"answer,omitempty"`
}

// LoginResult says whose identity a target has.
type LoginResult struct {
	Subject       string `json:"subject,omitempty"`
	Origin        string `json:"origin,omitempty"`
	FindsEndpoint bool   `json:"findsEndpoint,omitempty"`
	// Unsaved says why a person's login is only in the daemon's memory.
	Unsaved string `json:"unsaved,omitempty"`
}

// ForgetRequest names what to drop, if the request's arguments name no target.
type ForgetRequest struct {
	ID     string `json:"id,omitempty"`
	All    bool   `json:"all,omitempty"`
	Logins bool   `json:"logins,omitempty"`
}

// ForgetResult counts the credentials that went.
type ForgetResult struct {
	Credentials int `json:"credentials"`
	// Kept is what [ForgetRequest.Logins] does not reach.
	Kept []sources.Supplied `json:"kept,omitempty"`
}

// GatewayPathPrefix and a name follow a gateway's address, with --gateway-path.
const GatewayPathPrefix = "/cluster/"

// GatewaySettings say what the gateway answers before the cluster exists.
type GatewaySettings struct {
	KubernetesVersion string   `json:"kubernetesVersion,omitempty"`
	Schema            string   `json:"schema,omitempty"`
	CRDs              []string `json:"crds,omitempty"`
	// ChartValues and ChartSet are helm's --values and --set, for the charts among CRDs.
	ChartValues []string `json:"chartValues,omitempty"`
	ChartSet    []string `json:"chartSet,omitempty"`
}
