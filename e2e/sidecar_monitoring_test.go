//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// metricsAddress waits for a sidecar to log the port that it was given.
func metricsAddress(t *testing.T, sidecar *testbed.Process) (address string) {
	t.Helper()
	testbed.Eventually(t, "the metrics port", func() bool {
		if match := regexp.MustCompile(`serving metrics.*(127\.0\.0\.1:\d+)`).FindStringSubmatch(sidecar.Output().Stderr); match != nil {
			address = match[1]
		}
		return address != ""
	})
	return address
}

// httpGet gives status 0 if nothing answers.
func httpGet(address, path string) (status int, body string) {
	reply, err := http.Get("http://" + address + path)
	if err != nil {
		return 0, ""
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text)
}

func httpStatus(address, path string) int {
	status, _ := httpGet(address, path)
	return status
}

// metric returns a series' value, or -1 if it is absent.
func metric(address, series string) float64 {
	_, page := httpGet(address, "/metrics")
	_, rest, _ := strings.Cut(page, "\nkube_cred_"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	if value, err := strconv.ParseFloat(text, 64); err == nil {
		return value
	}
	return -1
}

func TestSidecarMonitoring(t *testing.T) {
	t.Parallel()
	_, as := daemonWorlds(t)

	t.Run("its probes and metrics follow the source", func(t *testing.T) {
		t.Parallel()
		s := newSidecar(t, as(t, sidecarUID), sidecarTarget("a", jobUID)+"    refresh: 2s\n")
		s.front.Set(testbed.Stalled)
		s.start("--prefetch", "--metrics-address", "127.0.0.1:0")
		address, job := metricsAddress(t, s.process), s.user(t, jobUID)
		await := func(series string, want float64) {
			t.Helper()
			testbed.Eventually(t, fmt.Sprint(series, " to be ", want), func() bool { return metric(address, series) == want })
		}
		await(`fetches_in_flight{step="issue",target="a"}`, 1)
		gatewayWant(t, s.RunOutOfTime(time.Second, "daemon", "wait"), 6, "not ready", "1 of its 1 targets")
		vaultWantCount(t, "/readyz before the first fetch", httpStatus(address, "/readyz"), 503)

		s.front.Set(testbed.Up)
		s.MustRun("kube-cred", "daemon", "wait")
		vaultWantCount(t, "/readyz", httpStatus(address, "/readyz"), 200)
		await(`source_up{target="a"}`, 1)
		sidecarGets(t, job, "a")
		job.MustFail(2, []string{"get", "callers-word"})
		await(`requests_total{op="get",outcome="ok",target="a"}`, 1)
		await(`requests_total{op="get",outcome="bad-request",target=""}`, 1)
		if metric(address, `login_expiry_seconds{target="a"}`) <= 0 || metric(address, `fetch_duration_seconds_count{step="login",target="a"}`) < 1 {
			t.Error("the login has no expiry or no fetch time")
		}

		s.front.Set(testbed.Down)
		await(`source_up{target="a"}`, 0)
		sidecarGets(t, job, "a")
		if left := metric(address, `credential_expiry_seconds{target="a"}`); left < 3000 {
			t.Errorf("a stored secret that is served for an hour more has %v seconds left", left)
		}
		vaultWantCount(t, "/healthz in an outage", httpStatus(address, "/healthz"), 200)
		s.front.Set(testbed.Up)
		await(`source_up{target="a"}`, 1)

		s.configure("  a: {}\n")
		await("config_accepted", 0)
		if status := s.MustRun("kube-cred", "status"); !strings.Contains(status, "config is refused") || !strings.Contains(status, "targets.yaml:2") {
			t.Errorf("status says:\n%s", status)
		}
		_, page := httpGet(address, "/metrics")
		for line := range strings.Lines(page) {
			if !strings.HasPrefix(line, "# ") && !strings.HasPrefix(line, "kube_cred_") || strings.Contains(line, "callers-word") || strings.Contains(line, "token-a") {
				t.Errorf("the metrics hold %s", line)
			}
		}
		if promtool, err := exec.LookPath("promtool"); err == nil {
			lint := exec.Command(promtool, "check", "metrics")
			lint.Stdin = strings.NewReader(page)
			if output, err := lint.CombinedOutput(); err != nil {
				t.Errorf("promtool: %s", output)
			}
		}
		s.configure(sidecarTarget("a", jobUID) + "    refresh: 2s\n")
		await("config_accepted", 1)
		if log := s.terminate(t); !strings.Contains(log, `"fetches work again" target=a`) || !strings.Contains(log, "the config is accepted again") {
			t.Errorf("the log does not say that the troubles are over:\n%s", log)
		}
	})

	t.Run("a refusal is logged once, and then counted", func(t *testing.T) {
		t.Parallel()
		s := startSidecar(t, as(t, sidecarUID), sidecarTarget("gone", jobUID), "--log-format", "json", "--log-level", "warn")
		for range 3 {
			s.user(t, jobUID).MustFail(7, []string{"get", "gone"})
		}
		var got []string
		for text := range strings.Lines(s.terminate(t)) {
			var line struct {
				Msg, Target    string
				Code, Repeated int
			}
			daemonMust(t, json.Unmarshal([]byte(text), &line))
			got = append(got, fmt.Sprint(line))
		}
		if want := "{fetch failed gone 7 0} {fetch failed gone 7 2}"; strings.Join(got, " ") != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})

	t.Run("Prometheus scrapes it and raises the shipped alerts", func(t *testing.T) {
		t.Parallel()
		prometheus := testbed.Tool(t, "monitoring", "prometheus")
		s := newSidecar(t, as(t, sidecarUID), sidecarTarget("a", jobUID)+sidecarTarget("gone", jobUID))
		s.start("--prefetch", "--metrics-address", "127.0.0.1:0", "--audit-log", "/dev/full")
		address := metricsAddress(t, s.process)
		s.configure("  a: {}\n")
		sidecarGets(t, s.user(t, jobUID), "a")

		operator, own := testbed.NewUser(t), fmt.Sprint("127.0.0.1:", testbed.FreePort(t))
		operator.WriteFile("alerts.yaml", deployFile(t, "alerts.yaml"))
		operator.WriteFile("prometheus.yml", fmt.Sprintf("global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [alerts.yaml]\nscrape_configs: [{job_name: sidecar, static_configs: [{targets: [%q]}]}]\n", address))
		server := operator.Start(prometheus, "--web.listen-address", own)
		testbed.Eventually(t, "the alerts", func() bool {
			if !server.Running() {
				t.Fatal(server.Output().Stderr)
			}
			_, alerts := httpGet(own, "/api/v1/alerts")
			if strings.Contains(alerts, `"target":"a"`) {
				t.Fatalf("a sound target has an alert: %s", alerts)
			}
			return strings.Contains(alerts, "KubeCredSourceDown") && strings.Contains(alerts, "KubeCredConfigRefused") && strings.Contains(alerts, "KubeCredAuditLogDown")
		})
	})
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	t.Run("they and the manual name the metrics that exist", func(t *testing.T) {
		user := testbed.NewUser(t).With("AWS_ACCESS_KEY_ID=AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY=example", "AWS_CREDENTIAL_EXPIRATION=2999-01-01T00:00:00Z")
		s := startSidecar(t, daemonWorld{User: user}, "  a: {source: eks, cluster-name: a, region: eu-west-1}\n", "--prefetch", "--metrics-address", "127.0.0.1:0", "--audit-log", "audit.log")
		_, page := httpGet(metricsAddress(t, s.process), "/metrics")
		manual := testbed.ReadFile(t, testbed.Root()+"/docs/guides/monitoring.md")
		names := regexp.MustCompile(`kube_cred_\w*[a-z]\b`)
		for _, name := range names.FindAllString(deployFile(t, "alerts.yaml")+manual, -1) {
			if !strings.Contains(page, "# TYPE "+name+" ") {
				t.Errorf("there is no metric %s", name)
			}
		}
		for _, match := range regexp.MustCompile(`# TYPE (\w+)`).FindAllStringSubmatch(page, -1) {
			if !strings.Contains(manual, match[1]) && !strings.HasPrefix(match[1], "kube_cred_process_") {
				t.Errorf("docs/guides/monitoring.md lacks %s", match[1])
			}
		}
	})
	t.Run("each fires when it should, by promtool", func(t *testing.T) {
		promtool, err := exec.LookPath("promtool")
		if err != nil { // conda-forge's Prometheus has none
			testbed.Skip(t, "promtool is not on PATH: install it from your system's packages")
		}
		user := testbed.NewUser(t)
		user.MustRun(promtool, "check", "rules", testbed.Root()+"/deploy/alerts.yaml")
		user.MustRun(promtool, "test", "rules", testbed.Root()+"/e2e/testdata/alerts.test.yaml")
	})
}

func TestATakenMetricsPortIsNoMistakeInTheFlags(t *testing.T) {
	t.Parallel()
	taken := httptest.NewServer(http.NotFoundHandler())
	defer taken.Close()
	s := newSidecar(t, daemonWorld{User: testbed.NewUser(t)}, "  a: {source: file, path: absent}\n")
	s.start("--metrics-address", taken.Listener.Addr().String())
	if result := s.process.Wait(); result.Code != 3 {
		t.Errorf("exit %d, want 3, after which the systemd unit tries again: %s", result.Code, result.Stderr)
	}
}
