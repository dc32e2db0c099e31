package monitor

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/daemon/agent"
)

func serve(t *testing.T, events *Events, targets *atomic.Pointer[[]agent.TargetHealth]) (address string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := Serve(listener, Sidecar{
		Health:  func() agent.Health { return agent.Health{Targets: *targets.Load()} },
		NotLive: func() string { return "" }, NotReady: func() string { return "cold" },
		Connections: func() (int, uint64) { return 0, 0 },
	}, events, slog.New(slog.DiscardHandler))
	t.Cleanup(func() { server.Close() })
	return listener.Addr().String()
}

func ask(t *testing.T, method, url string) (int, string) {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), method, url, nil)
	req.Close = true
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(body)
}

func TestOnlyThreePathsAreServedHoweverManyAreSilent(t *testing.T) {
	var targets atomic.Pointer[[]agent.TargetHealth]
	targets.Store(new([]agent.TargetHealth))
	address := serve(t, NewEvents(), &targets)
	var silent []net.Conn
	for range maxConnections + 1 {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		silent = append(silent, conn)
	}
	for request, want := range map[string]int{"GET /metrics": 200, "GET /healthz": 200, "GET /readyz": 503, "GET /": 404, "GET /debug/pprof/": 404, "POST /metrics": 405} {
		method, path, _ := strings.Cut(request, " ")
		if status, _ := ask(t, method, "http://"+address+path); status != want {
			t.Errorf("%s: %d, want %d", request, status, want)
		}
	}
	_ = silent[0].SetReadDeadline(time.Now().Add(ioTimeout / 2))
	if _, err := io.ReadAll(silent[0]); err != nil {
		t.Errorf("the oldest connection was kept: %v", err)
	}
}

func TestSeriesFollowTheConfig(t *testing.T) {
	var targets atomic.Pointer[[]agent.TargetHealth]
	targets.Store(&[]agent.TargetHealth{{Name: "old"}})
	events := NewEvents()
	url := "http://" + serve(t, events, &targets) + "/metrics"
	events.Answered(agent.Answered{Target: "old", Op: "get", Outcome: "ok", Granted: true})
	ended := events.Fetching("old", "login")
	if _, page := ask(t, http.MethodGet, url); !strings.Contains(page, `kube_cred_fetches_in_flight{step="login",target="old"} 1`) {
		t.Error(page)
	}
	targets.Store(&[]agent.TargetHealth{{Name: "new"}})
	ask(t, http.MethodGet, url)
	ended(nil)
	if _, page := ask(t, http.MethodGet, url); strings.Contains(page, `"old"`) || !strings.Contains(page, `kube_cred_cache_hits_total{target="new"} 0`) {
		t.Error(page)
	}
}
