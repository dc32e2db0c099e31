package api

import (
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// Info describes a running daemon.
type Info struct {
	PID        int       `json:"pid"`
	Version    string    `json:"version"`
	Protocol   int       `json:"protocol"`
	Sidecar    bool      `json:"sidecar"`
	Socket     string    `json:"socket"`
	Started    time.Time `json:"started"`
	Goroutines int       `json:"goroutines"`
	// NotReady says why a sidecar's jobs should not start yet.
	NotReady string `json:"notReady,omitempty"`
}

// Status is what `status --json` prints.
type Status struct {
	// Daemon is null if none is running.
	Daemon      *Info  `json:"daemon"`
	Credentials []Held `json:"credentials"`
	Logins      []Held `json:"logins"`
	// Errors are the latest, newest first.
	Errors []Failure `json:"errors"`
	// ConfigError is why a sidecar refuses the latest edit of its config.
	ConfigError *fault.Error `json:"configError,omitempty"`
}

// Failure is an error that a caller was given, once or more.
type Failure struct {
	Time    time.Time  `json:"time"`
	Target  string     `json:"target"`
	Code    fault.Code `json:"code"`
	Message string     `json:"message"`
	Hint    string     `json:"hint"`
	Count   int        `json:"count"`
	// Location is as in [Held].
	Location string `json:"location,omitempty"`
	// Resolved is when the same request then first succeeded, if it has.
	Resolved time.Time `json:"resolved,omitzero"`
}

// Held describes a cached credential or login, without its secret. Its JSON is
// what `status --json` prints.
type Held struct {
	ID       string    `json:"id"`
	Target   string    `json:"target"`
	Identity string    `json:"identity"`
	Origin   string    `json:"origin"`
	Expires  time.Time `json:"expires"`
	Hits     int       `json:"hits"`
	// Location tells targets of one name apart, as by their region.
	Location string `json:"location,omitempty"`
	// UsedBy names the config's targets and kubectl's contexts that get this
	// credential. The command adds it.
	UsedBy []string `json:"usedBy,omitempty"`
	// Unrepeatable marks a login that `forget` keeps unless told otherwise.
	Unrepeatable bool `json:"unrepeatable,omitempty"`
	// Unsaved says why a person's login, or its latest renewal, is only in memory.
	Unsaved string `json:"unsaved,omitempty"`
	// RefreshError is why the latest refresh failed, if it did.
	RefreshError *fault.Error `json:"refreshError,omitempty"`
}

// GatewayInfo describes a running gateway. `gateway status --json` prints a list of them.
type GatewayInfo struct {
	Port    int       `json:"port"`
	PID     int       `json:"pid"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	// Targets are those that have a client.
	Targets []string `json:"targets"`
}
