//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// helmOnly is a module of one Helm release, already applied, with no guard. Its
// credential is in Vault.
type helmOnly struct {
	*gatewayStack
	vault   *testbed.Vault
	cluster *testbed.Cluster
	// name is the release's, and its secret's.
	name, target string
}

func newHelmOnly(t *testing.T, flavor testbed.Flavor) helmOnly {
	t.Helper()
	vault, reader := sharedVault(t)
	user := testbed.NewUser(t).With("VAULT_ADDR="+vault.Addr, "VAULT_TOKEN="+vault.Token(t, reader))
	m := helmOnly{gatewayStack: newKubecredStack(t, user, flavor), vault: vault, cluster: testbed.SharedCluster(t), name: kubecredName()}
	m.target = `"vault-kv", "--path", "secret/` + m.name + `"`
	vault.PutKV(t, m.name, testbed.Fields{"token": m.cluster.AdminToken, "host": m.cluster.Server, "ca_cert": m.cluster.CA})
	m.WithOwnProvider()
	m.User.WriteFile("helm.tf", kubecredHelm(kubecredGateway("=", m.target)))
	m.configure(kubecredResource(kubecredSource), kubecredRelease(m.name))
	gatewayWant(t, m.terraform("apply", "-auto-approve"), 0, "1 added")
	return m
}

// with returns a copy of the module and its state, with these settings for helm and these variables.
func (m helmOnly) with(t *testing.T, settings string, pairs ...string) *gatewayStack {
	t.Helper()
	s := m.copyTo(t, t.TempDir(), ".")
	s.User.SetPairs(pairs...)
	s.User.WriteFile("helm.tf", kubecredHelm(settings))
	return s
}

func TestADeadLoginFailsAModuleOfOnlyReleases(t *testing.T) {
	t.Parallel()
	for _, flavor := range []testbed.Flavor{testbed.TerraformCurrent, testbed.OpenTofu} {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			m := newHelmOnly(t, flavor)
			s := m.with(t, kubecredGateway("=", m.target), "VAULT_TOKEN=hvs.revoked")
			gatewayWant(t, s.terraform("plan", "-out", "saved.plan"), 1, kubecredFailed, "Vault", "kube-cred: hint:")
			gatewayWant(t, s.terraform("apply", "saved.plan"), 1)
			gatewayWant(t, s.terraform("destroy", "-auto-approve"), 1, kubecredFailed)
			gatewayWant(t, s.terraform("state", "list"), 0, "helm_release.app")
			s = m.with(t, kubecredDirect(m.cluster, m.target), "VAULT_TOKEN=hvs.revoked")
			gatewayWant(t, s.terraform("plan"), 1, kubecredFailed, "Vault")
			s.wantNoRunDirectory()
		})
	}
}

func TestWhatFailsARun(t *testing.T) {
	t.Parallel()
	m := newHelmOnly(t, testbed.TerraformCurrent)
	gateway, direct := kubecredGateway("=", m.target), kubecredDirect(m.cluster, m.target)
	const fromFile = `"file", "--path", "k.yaml"`

	m.cluster.ServiceAccount(t, m.name)
	powerless := testbed.Kubeconfig(m.cluster.Server, m.cluster.CA, testbed.Credential{Token: m.cluster.Token(t, m.name)})
	for name, c := range map[string]struct {
		settings, kubeconfig string
		pairs, want          []string
	}{
		"a dead login with no daemon": {
			settings: direct, pairs: []string{"KUBE_CRED_NO_DAEMON=1", "VAULT_TOKEN=hvs.revoked"}, want: []string{kubecredFailed, "Vault"},
		},
		"a dead login with no daemon, through the gateway": {
			settings: gateway, pairs: []string{"KUBE_CRED_NO_DAEMON=1", "VAULT_TOKEN=hvs.revoked"}, want: []string{kubecredFailed, "Vault"},
		},
		"a role that may not read Helm's secrets": {
			settings: kubecredGateway("=", fromFile), kubeconfig: powerless,
			want: []string{kubecredFailed, "403 Forbidden to GET /api/v1/namespaces/default/secrets", "kube-cred is not on PATH"},
		},
		"a release whose cluster is not found": {settings: kubecredGateway("=", fromFile), want: []string{kubecredFailed, "k.yaml", "terraform state rm"}},
		"a request that never arrives":         {settings: gateway, pairs: []string{"KUBE_TLS_SERVER_NAME=other.invalid"}, want: []string{kubecredFailed, "never arrived"}},
		"a path without its flag":              {settings: strings.Replace(gateway, `, "--gateway-path"`, "", 1), want: []string{kubecredFailed, "add --gateway-path"}},
		"a variable that bypasses the block":   {settings: gateway, pairs: []string{"KUBE_CONFIG_PATHS=absent"}, want: []string{"KUBE_CONFIG_PATHS is set", "Invalid template interpolation value"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := m.with(t, c.settings, c.pairs...)
			if c.kubeconfig != "" {
				s.User.WriteFile("k.yaml", c.kubeconfig)
			}
			gatewayWant(t, s.terraform("plan"), 1, c.want...)
		})
	}

	t.Run("a gateway that is killed during a read", func(t *testing.T) {
		s := m.with(t, kubecredGateway("=", fromFile))
		asked := make(chan struct{}, 1)
		portWorld{User: s.User, t: t}.serve("k.yaml", "stalled", func(_ http.ResponseWriter, r *http.Request) {
			select {
			case asked <- struct{}{}:
				<-r.Context().Done()
			default:
			}
		})
		plan := s.User.Start(s.Path, "plan")
		testbed.Eventually(t, "the read", func() bool { return len(asked) > 0 || !plan.Running() })
		time.Sleep(250 * time.Millisecond) // for its token to expire, so that the read alone is at stake
		killGateway(t, s.withPrograms())
		gatewayWant(t, plan.Wait(), 1, kubecredFailed, "the gateway was killed")
	})

	t.Run("a sidecar's refusal, but not its answer", func(t *testing.T) {
		_, as := daemonWorlds(t)
		sidecar := startSidecar(t, as(t, sidecarUID), sidecarTarget(m.name, m.User.UID))
		socket := []string{"KUBE_CRED_SOCKET=" + sidecar.socket, "VAULT_TOKEN="}
		m.with(t, kubecredGateway("=", `"get", "`+m.name+`"`), socket...).mustTerraform("plan", "-detailed-exitcode")
		gatewayWant(t, m.with(t, kubecredDirect(m.cluster, `"get", "unheard-of"`), socket...).terraform("plan"), 1, kubecredFailed, "unheard-of")
	})

	t.Run("neither another run's error, nor a gateway or daemon that comes back", func(t *testing.T) {
		s := m.with(t, gateway, "KUBE_INSECURE=true")
		after := func(name, resource string) string {
			return strings.Replace(kubecredRelease(kubecredName()), `"app" {`, fmt.Sprintf("%q {\ndepends_on = [%s]", name, resource), 1)
		}
		s.User.WriteFile("more.tf", after("before", "")+gatewayPausing("helm_release.before")+"\n"+after("later", "terraform_data.pause"))
		apply := s.applyUntilPaused()
		gatewayWant(t, m.with(t, gateway, "VAULT_TOKEN=hvs.revoked").terraform("plan"), 1, kubecredFailed)
		if running := deployDecode[[]api.GatewayInfo](t, s.withPrograms().MustRun("kube-cred", "gateway", "status", "--json")); len(running) != 1 {
			t.Errorf("two runs have %d gateways", len(running))
		}
		time.Sleep(250 * time.Millisecond) // for the last token to expire
		killGateway(t, s.withPrograms())
		s.withPrograms().KillDaemon()
		gatewayWant(t, apply.finish(), 0, "3 added")
	})

	t.Run("nor a call that finds no cluster", func(t *testing.T) {
		gatewayWant(t, m.with(t, kubecredDirect(m.cluster, fromFile)).terraform("plan"), 0, "kube-cred has a warning", "k.yaml")
	})
}
