//go:build windows

package windows

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/gateway/pki"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// throughGateway returns the user with a kubeconfig that says what a provider's block would.
func (w vaultWorld) throughGateway(command string, port int, ca string) *testbed.User {
	return w.With("KUBECONFIG=" + w.WriteFile("gateway.yaml", fmt.Sprintf(`current-context: c
contexts: [{name: c, context: {cluster: c, user: c}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:%d/cluster/prod", certificate-authority: %q}}]
users: [{name: c, user: {exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: %q, args: [get, prod, --gateway-port=%[1]d, --gateway-path]}}}]
`, port, ca, command)))
}

func (w vaultWorld) killGateway() {
	w.t.Helper()
	var running []api.GatewayInfo
	if err := json.Unmarshal([]byte(w.MustRun("kube-cred", "gateway", "status", "--json")), &running); err != nil || len(running) != 1 {
		w.t.Fatalf("%d gateways: %v", len(running), err)
	}
	process, err := os.FindProcess(running[0].PID)
	if err != nil || process.Kill() != nil || process.Release() != nil {
		w.t.Fatal("cannot kill the gateway " + strconv.Itoa(running[0].PID))
	}
	testbed.AwaitExit(w.t, running[0].PID)
}

func TestAnExecBlockStartsTheGateway(t *testing.T) {
	t.Parallel()
	w := newVaultWorld(t)
	w.MustRun("kube-cred", "gateway", "init")
	if !testbed.IsPrivate(t, w.Path("~/.local/state/kube-cred/gateway-ca.key")) {
		t.Error("other users can read the CA's key")
	}
	client := w.throughGateway("kube-cred", testbed.FreePort(t), w.Path(pki.CAFile))
	w.wantAccount(client, "kubeclient", "whoami")
	w.killGateway()
	w.KillDaemon()
	w.wantAccount(client, "kubeclient", "whoami")
	w.wantFetches(1)
	w.MustRun("kube-cred", "gateway", "stop")
	w.MustFail(3, []string{"gateway", "status"}, "no gateway")
}
