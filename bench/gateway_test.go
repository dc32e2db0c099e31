//go:build unix

package bench

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// route is one way to a server, on a connection that is kept.
type route struct {
	client *http.Client
	server string
}

func routeOf(b *testing.B, kubeconfig string) route {
	b.Helper()
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	check(b, err)
	client, err := rest.HTTPClientFor(config)
	check(b, err)
	return route{client, config.Host}
}

// open returns the body of a successful GET.
func (r route) open(b *testing.B, path string) io.ReadCloser {
	b.Helper()
	resp, err := r.client.Get(r.server + path)
	check(b, err)
	if resp.StatusCode != http.StatusOK {
		b.Fatalf("GET %s: %s", path, resp.Status)
	}
	return resp.Body
}

// startGateway returns the way through a gateway to the kubeconfig's server,
// and the gateway's pid.
func startGateway(b *testing.B, kubeconfig string) (route, int) {
	b.Helper()
	u := newUser(b)
	u.WriteFile("cluster.yaml", kubeconfig)
	run := u.Start("kube-cred", "run", "file", "--path", "cluster.yaml", "--gateway", "--", "sh", "-c", `cat "$KUBECONFIG"; echo '# end'; exec sleep 600`)
	b.Cleanup(func() {
		run.Signal(syscall.SIGTERM)
		run.Wait()
	})
	testbed.Eventually(b, "the gateway", func() bool { return strings.Contains(run.Output().Stdout, "# end") || !run.Running() })
	return routeOf(b, run.Output().Stdout), run.PID
}

func BenchmarkGatewayLatency(b *testing.B) {
	cluster := testbed.StartCluster(b, testbed.ClusterOptions{})
	cluster.MakeAdmin(b, cluster.ServiceAccount(b, "bench"))
	kubeconfig := testbed.Kubeconfig(cluster.Server, cluster.CA, testbed.Credential{Token: cluster.Token(b, "bench")})
	gateway, _ := startGateway(b, kubeconfig)
	routes := []route{routeOf(b, kubeconfig), gateway}
	var latencies [2][]time.Duration
	for i := range 4000 {
		began := time.Now()
		body := routes[i%2].open(b, "/api/v1/namespaces/default")
		_, err := io.Copy(io.Discard, body)
		check(b, errors.Join(err, body.Close()))
		latencies[i%2] = append(latencies[i%2], time.Since(began))
	}
	direct, proxied := percentile(latencies[0], 50), percentile(latencies[1], 50)
	title("A small GET to a real kube-apiserver, on a kept connection")
	row("direct", ms(direct))
	row("through the gateway", ms(proxied), ms(proxied-direct)+" more", atMost((proxied-direct).Seconds()*1000, 1, " ms"))
}

func BenchmarkGatewayStreaming(b *testing.B) {
	const megabyte = 1_000_000
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		chunk := make([]byte, megabyte)
		for range 1000 {
			_, _ = w.Write(chunk)
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	b.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	gateway, pid := startGateway(b, testbed.Kubeconfig(server.URL, string(ca), testbed.Credential{Token: "example"}))

	title("One large response through the gateway")
	row("resident before", mb(residentMB(b, pid)))
	body := gateway.open(b, "/api/v1/namespaces/default/pods/chatty/log")
	defer body.Close()
	var peak float64
	for read := 10; read <= 1000; read += 10 {
		_, err := io.CopyN(io.Discard, body, 10*megabyte)
		check(b, err)
		if peak = max(peak, residentMB(b, pid)); read == 10 || read == 100 || read == 1000 {
			row(fmt.Sprintf("most resident in the first %d MB", read), mb(peak))
		}
	}
}

// Each call comes from a process of its own, as a provider's does.
func BenchmarkGatewayCallers(b *testing.B) {
	u, port := newUser(b), strconv.Itoa(testbed.FreePort(b))
	u.WriteFile("k.yaml", testbed.Kubeconfig("https://127.0.0.1:"+strconv.Itoa(testbed.FreePort(b)), "", testbed.Credential{Token: "unused"}))
	title("The gateway's peak memory, with a snapshot and a CRD")
	made := 0
	for _, calls := range []int{300, 3000} {
		for ; made < calls; made++ {
			u.MustRun("sh", "-c", `kube-cred "$@"; exit`, "sh", "file", "--path", "k.yaml", "--gateway-port", port, "--kubernetes-version", "1.34", "--crds", testbed.Root()+"/examples/one-apply/crds")
		}
		var running []api.GatewayInfo
		check(b, json.Unmarshal([]byte(u.MustRun("kube-cred", "gateway", "status", "--json")), &running))
		row(fmt.Sprint(calls, " callers in turn"), fmt.Sprintf("%.0f MiB", highWaterMiB(b, running[0].PID)))
	}
}
