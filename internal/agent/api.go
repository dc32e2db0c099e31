package agent

import (
	"time"

	"github.com/kube-cred/kube-cred/internal/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
)

// The ops besides [ipc.OpGet]. Payloads and outputs are JSON, and belong to the
// socket protocol: fields may be added, but not renamed or removed.
const (
	// OpDescribe gives a [Description], with no fetch.
	OpDescribe ipc.Op = "describe"
	// OpEndpoint gives a [sources.Endpoint].
	OpEndpoint ipc.Op = "endpoint"
	// OpAccess takes an [AccessRequest] and gives an [Access].
	OpAccess ipc.Op = "access"
	// OpLogin takes a [LoginRequest] and gives a [LoginResult].
	OpLogin ipc.Op = "login"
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
	ExecArgs     []string               `json:"execArgs"`
	AbsoluteArgs []string               `json:"absoluteArgs"`
	Gateway      target.GatewaySettings `json:"gateway,omitzero"`
	// Warnings are traps in how the identity was chosen.
	Warnings []string `json:"warnings,omitempty"`
}

// AccessRequest asks for a credential as data.
type AccessRequest struct {
	// Endpoint asks for the endpoint too, and Rediscover for a new look at it.
	Endpoint   bool `json:"endpoint,omitempty"`
	Rediscover bool `json:"rediscover,omitempty"`
	// Rejected is the [broker.Fingerprint] of a credential that got a 401.
	Rejected string `json:"rejected,omitempty"`
}

// Access is what it takes to call a cluster.
type Access struct {
	// Credential.Expires is when to ask again.
	Credential sources.Credential `json:"credential"`
	Endpoint   sources.Endpoint   `json:"endpoint,omitzero"`
}

// LoginRequest has the daemon log in unaided, or take over a person's login.
type LoginRequest struct {
	Login *sources.Login `json:"login,omitempty"`
}

// LoginResult says whose identity a target has.
type LoginResult struct {
	Subject       string `json:"subject,omitempty"`
	Origin        string `json:"origin,omitempty"`
	FindsEndpoint bool   `json:"findsEndpoint,omitempty"`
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
}

// Info describes a running daemon.
type Info struct {
	PID        int       `json:"pid"`
	Version    string    `json:"version"`
	Protocol   int       `json:"protocol"`
	Sidecar    bool      `json:"sidecar"`
	Socket     string    `json:"socket"`
	Started    time.Time `json:"started"`
	Goroutines int       `json:"goroutines"`
}

// Status is what `status --json` prints.
type Status struct {
	// Daemon is null if none is running.
	Daemon      *Info         `json:"daemon"`
	Credentials []broker.Held `json:"credentials"`
	Logins      []broker.Held `json:"logins"`
	// Errors are the latest, newest first.
	Errors []Failure `json:"errors"`
}

// Failure is an error that a caller was given, once or more.
type Failure struct {
	Time    time.Time  `json:"time"`
	Target  string     `json:"target"`
	Code    fault.Code `json:"code"`
	Message string     `json:"message"`
	Hint    string     `json:"hint"`
	Count   int        `json:"count"`

	uid int
}
