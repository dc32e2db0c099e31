package monitor

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Jobs share the pod's network, so the port is bounded as the socket is.
const (
	maxConnections = 128
	maxScrapes     = 4
	maxHeaders     = 8 << 10
	ioTimeout      = 10 * time.Second
)

// Serve answers /metrics, /healthz and /readyz until the result is closed.
func Serve(listener net.Listener, sidecar Sidecar, events *Events, log *slog.Logger) io.Closer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{sidecar, events}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: namespace}))
	errorLog := slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, DisableCompression: true, ErrorLog: errorLog}))
	routes.Handle("GET /healthz", probe(sidecar.NotLive))
	routes.Handle("GET /readyz", probe(sidecar.NotReady))
	server := &http.Server{
		Handler: routes, ErrorLog: errorLog, ConnState: new(connections).track,
		ReadTimeout: ioTimeout, WriteTimeout: ioTimeout, MaxHeaderBytes: maxHeaders,
	}
	go func() { _ = server.Serve(listener) }() // it retries what can be retried, and ends when closed
	return server
}

func probe(problem func() string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if why := problem(); why != "" {
			http.Error(w, why, http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	}
}

// connections closes the oldest to make room. Making new ones wait instead would
// let a job fail the liveness probe.
type connections struct {
	mu   sync.Mutex
	open []net.Conn
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	var oldest net.Conn
	c.mu.Lock()
	switch state {
	case http.StateNew:
		if c.open = append(c.open, conn); len(c.open) > maxConnections {
			oldest, c.open = c.open[0], c.open[1:]
		}
	case http.StateClosed:
		c.open = slices.DeleteFunc(c.open, func(other net.Conn) bool { return other == conn })
	}
	c.mu.Unlock()
	if oldest != nil {
		_ = oldest.Close()
	}
}
