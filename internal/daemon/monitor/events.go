// Package monitor is a sidecar's HTTP side: Prometheus metrics, and the liveness
// and readiness probes.
package monitor

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kube-cred/kube-cred/internal/daemon/agent"
	"github.com/kube-cred/kube-cred/internal/fault"
)

const namespace = "kube_cred"

// Events counts requests and fetches. Its labels come from the config and from
// fixed lists, so no caller can add a series.
type Events struct {
	requests, hits, misses, fetches *prometheus.CounterVec
	fetchTime                       *prometheus.HistogramVec
	fetching                        *prometheus.GaugeVec

	mu sync.Mutex
	// targets are those that have series.
	targets map[string]bool
}

// NewEvents returns counters at zero.
func NewEvents() *Events {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	}
	return &Events{
		requests: counter("requests_total", "Requests answered.", "target", "op", "outcome"),
		hits:     counter("cache_hits_total", "Credentials handed out with no wait for the source.", "target"),
		misses:   counter("cache_misses_total", "Credentials handed out after a wait for the source.", "target"),
		fetches:  counter("fetches_total", "Fetches that have ended.", "target", "step", "outcome"),
		fetchTime: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Namespace: namespace, Name: "fetch_duration_seconds", Help: "Time of a fetch, with any login that it waited for.",
			Buckets: []float64{0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30},
		}, []string{"target", "step"}),
		fetching: prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: namespace, Name: "fetches_in_flight", Help: "Fetches under way."}, []string{"target", "step"}),
		targets:  map[string]bool{},
	}
}

// Answered counts a request.
func (e *Events) Answered(a agent.Answered) {
	e.note(a.Target)
	e.requests.WithLabelValues(a.Target, a.Op, a.Outcome).Inc()
	switch {
	case a.Granted && a.Cached:
		e.hits.WithLabelValues(a.Target).Inc()
	case a.Granted:
		e.misses.WithLabelValues(a.Target).Inc()
	}
}

// Fetching is a [broker.FetchObserver].
func (e *Events) Fetching(target, step string) (ended func(error)) {
	e.note(target)
	began, underWay := time.Now(), e.fetching.WithLabelValues(target, step)
	underWay.Inc()
	return func(err error) {
		if underWay.Dec(); errors.Is(err, context.Canceled) {
			return
		}
		var failure *fault.Error
		if e.note(target); err != nil {
			failure = fault.From(err)
		}
		e.fetches.WithLabelValues(target, step, agent.Outcome(failure)).Inc()
		e.fetchTime.WithLabelValues(target, step).Observe(time.Since(began).Seconds())
	}
}

func (e *Events) note(target string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.targets[target] = true
}

func (e *Events) vectors() []*prometheus.MetricVec {
	return []*prometheus.MetricVec{e.requests.MetricVec, e.hits.MetricVec, e.misses.MetricVec, e.fetches.MetricVec, e.fetchTime.MetricVec, e.fetching.MetricVec}
}

// follow drops the series of targets that have left the config. It starts those
// of new ones at zero, without which Prometheus would miss the first increase.
func (e *Events) follow(targets []agent.TargetHealth) {
	configured := map[string]bool{"": true}
	for _, t := range targets {
		configured[t.Name] = true
		e.note(t.Name)
		e.hits.WithLabelValues(t.Name)
		e.misses.WithLabelValues(t.Name)
		e.fetching.WithLabelValues(t.Name, "issue")
		for _, outcome := range []string{"ok", "refused", "unavailable"} {
			e.requests.WithLabelValues(t.Name, "get", outcome)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.targets, func(name string, _ bool) bool {
		if !configured[name] {
			for _, vector := range e.vectors() {
				vector.DeletePartialMatch(prometheus.Labels{"target": name})
			}
		}
		return !configured[name]
	})
}
