//go:build unix

package e2e

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// healEndpoint stands for a cluster that gives every request one status.
type healEndpoint struct {
	url, ca string
	tests   atomic.Int64
}

func newHealEndpoint(t *testing.T, status int) *healEndpoint {
	t.Helper()
	e := &healEndpoint{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		e.tests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	e.url = server.URL
	e.ca = base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return e
}

// healExecInfo is what client-go sets. The test process is then the client.
func healExecInfo(cluster string) string {
	return `KUBERNETES_EXEC_INFO={"kind":"ExecCredential","apiVersion":"client.authentication.k8s.io/v1","spec":{` + cluster + `"interactive":false}}`
}

func (e *healEndpoint) execInfo() string {
	return healExecInfo(fmt.Sprintf(`"cluster":{"server":%q,"certificate-authority-data":%q},`, e.url, e.ca))
}

func TestHealingAtARealCluster(t *testing.T) {
	t.Parallel()
	kubectl := testbed.Tool(t, "main", "kubectl")
	vault := testbed.StartVault(t, testbed.VaultOptions{})
	cluster := testbed.SharedCluster(t)
	vault.ConnectCluster(t, cluster)
	token := vault.Token(t, vault.Policy(t, "update", "kubernetes/creds/*"))
	newUser := func(t *testing.T, role, extra string) *testbed.User {
		t.Helper()
		cluster.MakeAdmin(t, vault.KubernetesRole(t, cluster, role))
		user := testbed.NewUser(t).With("VAULT_ADDR="+vault.Addr, "VAULT_TOKEN="+token)
		user.WriteConfig(fmt.Sprintf("targets:\n  prod: {source: vault-kubernetes, role: %s, server: %q, certificate-authority: %q%s}\n", role, cluster.Server, cluster.CAFile, extra))
		user.MustRun("kube-cred", "kubeconfig", "prod", "-o", "kubeconfig.yaml")
		user.Setenv("KUBECONFIG", user.Path("kubeconfig.yaml"))
		return user
	}

	t.Run("a token whose account was made anew is replaced", func(t *testing.T) {
		user := newUser(t, "remade", "")
		old := user.Credential("get", "prod")
		cluster.Admin(t, http.MethodDelete, "/api/v1/namespaces/default/serviceaccounts/remade", "")
		cluster.ServiceAccount(t, "remade")
		testbed.Eventually(t, "the cluster to reject the token", func() bool { return cluster.WhoIs(t, old).Username == "" })
		user.Run(kubectl, "get", "--raw", "/api") // client-go does not resend what got the 401
		user.MustRun(kubectl, "get", "--raw", "/api")
		vaultWantCount(t, "leases", vault.Leases(t, "kubernetes/creds/remade"), 2)
	})

	t.Run("a token that is always rejected causes no flood", func(t *testing.T) {
		user, began := newUser(t, "misfit", ", audiences: elsewhere"), time.Now()
		for range 8 { // each asks again for every one of its tries at discovery
			if result := user.Run(kubectl, "get", "namespaces"); !strings.Contains(result.Stderr, "You must be logged in") {
				t.Fatalf("kubectl: exit %d: %s", result.Code, result.Stderr)
			}
		}
		if leases, most := vault.Leases(t, "kubernetes/creds/misfit"), 2+int(time.Since(began)/(10*time.Second)); leases < 2 || leases > most {
			t.Errorf("%d leases, want 2 to %d", leases, most)
		}
	})

	// Whether a real provider calls twice depends on a race inside it, so the test plays the provider.
	t.Run("a provider's harmless double call causes no lease", func(t *testing.T) {
		user := newUser(t, "doubled", "").With(healExecInfo(""))
		first := user.Credential("get", "prod")
		if user.Credential("get", "prod").Token != first.Token {
			t.Error("the second call got another token")
		}
		vaultWantCount(t, "leases", vault.Leases(t, "kubernetes/creds/doubled"), 1)
		user.MustRun("kube-cred", "daemon", "stop") // which completes its log
		if log := user.ReadFile(user.RuntimeDir + "/kube-cred/agent.log"); strings.Contains(log, "could not test") {
			t.Errorf("the cluster was not asked:\n%s", log)
		}
	})
}

func TestHealingTestsOnlyWhereItMay(t *testing.T) {
	t.Parallel()
	_, as := daemonWorlds(t)

	for status, reads := range map[int]int{http.StatusOK: 1, http.StatusForbidden: 1, http.StatusServiceUnavailable: 1, http.StatusUnauthorized: 2} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			w, endpoint := as(t, os.Geteuid()), newHealEndpoint(t, status)
			w.SetPairs(endpoint.execInfo())
			vaultReads(t, w.User, "a")
			vaultWantCount(t, "tests after one call", int(endpoint.tests.Load()), 0)
			began := time.Now()
			vaultReads(t, w.User, "a")
			vaultWantCount(t, "tests after two", int(endpoint.tests.Load()), 1)
			for range 5 {
				vaultReads(t, w.User, "a")
			}
			if time.Since(began) < 10*time.Second { // after which a second test is due
				vaultWantCount(t, "tests", int(endpoint.tests.Load()), 1)
				vaultWantCount(t, "reads", w.reads("a"), reads)
			}
		})
	}

	t.Run("with no endpoint, forget is the cure", func(t *testing.T) {
		w := as(t, os.Geteuid())
		w.SetPairs(healExecInfo(""))
		vaultReads(t, w.User, "a")
		vaultReads(t, w.User, "a")
		vaultWantCount(t, "reads", w.reads("a"), 1)
		w.MustRun("kube-cred", append([]string{"forget"}, vaultKV("a")...)...)
		vaultReads(t, w.User, "a")
		vaultWantCount(t, "reads after forget", w.reads("a"), 2)
	})

	t.Run("a sidecar takes no job's word for the endpoint", func(t *testing.T) {
		own, claimed := newHealEndpoint(t, http.StatusUnauthorized), newHealEndpoint(t, http.StatusUnauthorized)
		s := startSidecar(t, as(t, sidecarUID), sidecarTarget("a", jobUID)+sidecarTarget("b", jobUID)+
			fmt.Sprintf("    server: %s\n    certificate-authority-data: %s\n", own.url, own.ca))
		job := s.user(t, jobUID)
		for range 2 {
			sidecarGets(t, job.With(claimed.execInfo()), "a")
			job.With(claimed.execInfo()).MustFail(5, []string{"get", "b"}, "another server")
			sidecarGets(t, job.With(healExecInfo(fmt.Sprintf(`"cluster":{"server":%q,"proxy-url":%q},`, own.url, claimed.url))), "b")
		}
		vaultWantCount(t, "tests at the job's endpoint", int(claimed.tests.Load()), 0)
		vaultWantCount(t, "tests at the target's", int(own.tests.Load()), 1)
		vaultWantCount(t, "reads of a", s.reads("a"), 1)
		vaultWantCount(t, "reads of b", s.reads("b"), 2)
	})
}
