//go:build unix

package bench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// proseOf returns a seeded source of descriptions, drawn from the cluster's own so that they compress as real ones do.
func proseOf(b *testing.B, cluster *testbed.Cluster) func() string {
	b.Helper()
	var all []string
	for _, found := range regexp.MustCompile(`"description":("[^"\\]{120,360}")`).FindAllStringSubmatch(cluster.Admin(b, http.MethodGet, "/openapi/v2", ""), -1) {
		all = append(all, found[1])
	}
	slices.Sort(all)
	all = slices.Compact(all)
	random := rand.New(rand.NewPCG(1, 2))
	return func() string { return all[random.IntN(len(all))] }
}

// largeCRD is about 50 kB, most of it descriptions, as in operators' CRDs.
func largeCRD(group, kind string, prose func() string) string {
	var fields func(counts ...int) string
	fields = func(counts ...int) string {
		if len(counts) == 0 {
			return `"type":"string"`
		}
		list := make([]string, counts[0])
		for i := range list {
			list[i] = fmt.Sprintf(`"field%d":{"description":%s,%s}`, i, prose(), fields(counts[1:]...))
		}
		return `"type":"object","properties":{` + strings.Join(list, ",") + "}"
	}
	return crd(group, kind, `{"type":"object","properties":{"spec":{`+fields(6, 5, 6)+"}}}")
}

func crd(group, kind, schema string) string {
	return fmt.Sprintf(`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"%[2]ss.%[1]s"},"spec":{"group":%[1]q,"scope":"Namespaced",
"names":{"kind":%[3]q,"plural":"%[2]ss"},"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":%[4]s}}]}}`, group, strings.ToLower(kind), kind, schema)
}

// install returns once the cluster's OpenAPI document has the CRDs numbered from first up to end.
func install(b *testing.B, cluster *testbed.Cluster, first, end int, crd func(i int) string) {
	b.Helper()
	for i := first; i < end; i++ {
		cluster.Admin(b, http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd(i))
	}
	testbed.Eventually(b, "the CRDs to be published", func() bool {
		time.Sleep(2 * time.Second)
		return strings.Contains(cluster.Admin(b, http.MethodGet, "/openapi/v2", ""), fmt.Sprintf(`.v1.Kind%d":`, end-1))
	})
}

// planning returns a module of 10 manifests, whose provider has these settings.
func planning(b *testing.B, provider string) contender {
	b.Helper()
	tf := newUser(b).Terraform(testbed.TerraformCurrent, "module")
	tf.User.Unsetenv("KUBERNETES_EXEC_INFO")
	tf.User.WriteFile("main.tf", fmt.Sprintf(`provider "kubernetes" {
%s
}
resource "kubernetes_manifest" "each" {
  count    = 10
  manifest = { apiVersion = "g0.example.com/v1", kind = "Kind0", metadata = { name = "n${count.index}", namespace = "default" }, spec = { field0 = {} } }
}`, provider))
	tf.User.MustRun("kube-cred", "gateway", "init")
	tf.MustRun("init")
	return contender{user: tf.User, argv: []string{tf.Path, "plan"}}
}

func direct(kubeconfig string) string { return fmt.Sprintf("config_path = %q", kubeconfig) }

func throughGateway(b *testing.B, kubeconfig string, flags ...string) string {
	b.Helper()
	port := strconv.Itoa(testbed.FreePort(b))
	args, err := json.Marshal(append([]string{"file", "--path", kubeconfig, "--gateway-port", port}, flags...))
	check(b, err)
	return fmt.Sprintf(`host = "https://127.0.0.1:%s"
cluster_ca_certificate = file("~/.local/state/kube-cred/gateway-ca.crt")
exec {
  api_version = "client.authentication.k8s.io/v1beta1"
  command     = "kube-cred"
  args        = %s
}`, port, args)
}

func BenchmarkPlanWithLargeCRDs(b *testing.B) {
	cluster := testbed.StartCluster(b, testbed.ClusterOptions{})
	prose, link := proseOf(b, cluster), startSlowLink(b, cluster.Server)
	install(b, cluster, 0, 300, func(i int) string {
		return largeCRD(fmt.Sprintf("g%d.example.com", i%30), fmt.Sprint("Kind", i), prose)
	})
	kubeconfig := testbed.WriteFile(b, b.TempDir()+"/far.yaml", testbed.Kubeconfig(link.url, cluster.CA, testbed.Credential{Token: cluster.AdminToken}))
	straight, first, later := planning(b, direct(kubeconfig)), planning(b, throughGateway(b, kubeconfig)), planning(b, throughGateway(b, kubeconfig))
	straight.name, first.name, later.name = "direct", "the first plan through a gateway", "a later plan, with the gateway started afresh"
	later.prepare = func() { later.user.Run("kube-cred", "gateway", "stop") }
	first.prepare = func() {
		first.user.Run("kube-cred", "gateway", "stop")
		check(b, os.RemoveAll(first.user.Path("~/.cache/kube-cred")))
	}
	contenders := []contender{straight, first, later}
	medians := inTurn(b, 5, contenders...)
	title(fmt.Sprintf("A plan of 10 manifests, on a cluster with 300 CRDs of %d kB, over %s and %g Mbit/s", len(largeCRD("g", "K", prose))/1000, linkRoundTrip, linkBitsPerSecond/1e6))
	var want string
	for i, c := range contenders {
		if c.prepare != nil {
			c.prepare()
		}
		link.down.bytes.Store(0)
		plan := c.user.MustRun(c.argv[0], "plan")
		figures := []string{mb(float64(link.down.bytes.Load()) / 1e6), times(ratio(medians[i], medians[0]))}
		switch {
		case i == 0:
			want = plan
		case plan != want:
			b.Fatalf("%s differs from the direct one", c.name)
		case c.name == later.name:
			figures = append(figures, atMost(ratio(medians[i], medians[0]), 0.5, "x"))
		}
		row(c.name, ms(medians[i]), figures...)
	}
}

func BenchmarkPlanWithManyGroups(b *testing.B) {
	cluster := testbed.StartCluster(b, testbed.ClusterOptions{})
	small := func(i int) string {
		return crd(fmt.Sprintf("g%d.example.com", i), fmt.Sprint("Kind", i), `{"type":"object","properties":{"spec":{"type":"object","properties":{"field0":{"type":"object"}}}}}`)
	}
	declared := testbed.WriteFile(b, b.TempDir()+"/crd.json", small(0))
	contenders := []contender{planning(b, direct(cluster.AdminKubeconfig)), planning(b, throughGateway(b, cluster.AdminKubeconfig, "--crds", declared))}
	title("A plan of 10 manifests with --crds, by the cluster's API groups")
	for _, groups := range [][2]int{{0, 100}, {100, 400}} {
		install(b, cluster, groups[0], groups[1], small)
		medians := inTurn(b, 3, contenders...)
		row(fmt.Sprint(groups[1], " groups, direct"), ms(medians[0]))
		row(fmt.Sprint(groups[1], " groups, through the gateway"), ms(medians[1]), times(ratio(medians[1], medians[0])))
	}
}
