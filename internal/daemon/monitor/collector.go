package monitor

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kube-cred/kube-cred/internal/daemon/agent"
	"github.com/kube-cred/kube-cred/internal/version"
)

// Sidecar is what the metrics and the probes ask of the daemon.
type Sidecar struct {
	Health func() agent.Health
	// NotLive and NotReady say what is wrong, and are empty if nothing is.
	NotLive, NotReady func() string
	// Connections returns how many are open, and how many were closed to make room.
	Connections func() (open int, evicted uint64)
}

// collector reads the sidecar's state at each scrape.
type collector struct {
	sidecar Sidecar
	events  *Events
}

// Describe sends nothing, which lets the set of series vary.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	send := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(namespace+"_"+name, help, nil, labels), kind, value)
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	health := c.sidecar.Health()
	open, evicted := c.sidecar.Connections()
	send(gauge, "build_info", "Always 1.", 1, prometheus.Labels{"version": version.String()})
	send(gauge, "ready", "Whether /readyz passes.", number(c.sidecar.NotReady() == ""), nil)
	send(gauge, "config_accepted", "Whether the config file's present text is in force.", number(health.ConfigAccepted), nil)
	send(gauge, "connections", "Open connections to the socket.", float64(open), nil)
	send(counter, "connections_evicted_total", "Silent connections that were closed to make room.", float64(evicted), nil)
	if audit := health.Audit; audit != nil {
		send(gauge, "audit_log_up", "Whether the audit log takes its lines.", number(!audit.Behind), nil)
		send(counter, "audit_lines_lost_total", "Audit lines that were dropped.", float64(audit.Lost), nil)
	}
	for _, t := range health.Targets {
		labels := prometheus.Labels{"target": t.Name}
		if !t.Tried.IsZero() {
			send(gauge, "source_up", "Whether the latest fetch from the target's source succeeded.", number(!t.Failing), labels)
		}
		if !t.Expires.IsZero() {
			send(gauge, "credential_expiry_seconds", "Seconds for which the cached credential can be served without its source.", time.Until(t.Expires).Seconds(), labels)
		}
		if !t.LoginExpires.IsZero() {
			send(gauge, "login_expiry_seconds", "Seconds until the login behind the target expires.", time.Until(t.LoginExpires).Seconds(), labels)
		}
	}
	c.events.follow(health.Targets)
	for _, vector := range c.events.vectors() {
		vector.Collect(out)
	}
}

func number(on bool) float64 {
	if on {
		return 1
	}
	return 0
}
