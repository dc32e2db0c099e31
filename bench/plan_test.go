package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// largeCRD is about 55 kB, most of it descriptions, as in operators' CRDs.
func largeCRD(group, kind string) string {
	prose := strings.Repeat("This field configures one part of the operator. ", 5)
	fields := func(n int, schema string) string {
		list := make([]string, n)
		for i := range list {
			list[i] = fmt.Sprintf(`"field%d":{"description":%q,%s}`, i, prose, schema)
		}
		return `"type":"object","properties":{` + strings.Join(list, ",") + "}"
	}
	return crd(group, kind, `{"type":"object","properties":{"spec":{`+fields(6, fields(5, fields(5, `"type":"string"`)))+"}}}")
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

// planning returns a module of 20 manifests, whose provider has these settings.
func planning(b *testing.B, provider string) contender {
	b.Helper()
	tf := newUser(b).Terraform(testbed.TerraformCurrent, "module")
	tf.User.Unsetenv("KUBERNETES_EXEC_INFO")
	tf.User.WriteFile("main.tf", fmt.Sprintf(`provider "kubernetes" {
%s
}
resource "kubernetes_manifest" "each" {
  count    = 20
  manifest = { apiVersion = "g0.example.com/v1", kind = "Kind0", metadata = { name = "n${count.index}", namespace = "default" }, spec = { field0 = {} } }
}`, provider))
	tf.User.MustRun("kube-cred", "gateway", "init")
	tf.MustRun("init")
	return contender{user: tf.User, argv: []string{tf.Path, "plan"}}
}

func direct(cluster *testbed.Cluster) string {
	return fmt.Sprintf("config_path = %q", cluster.AdminKubeconfig)
}

func throughGateway(b *testing.B, cluster *testbed.Cluster, flags ...string) string {
	b.Helper()
	port := strconv.Itoa(testbed.FreePort(b))
	args, err := json.Marshal(append([]string{"file", "--path", cluster.AdminKubeconfig, "--gateway-port", port}, flags...))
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
	install(b, cluster, 0, 300, func(i int) string { return largeCRD(fmt.Sprintf("g%d.example.com", i%30), fmt.Sprint("Kind", i)) })
	contenders := []contender{planning(b, direct(cluster)), planning(b, throughGateway(b, cluster)), planning(b, throughGateway(b, cluster))}
	contenders[1].prepare = func() { contenders[1].user.Run("kube-cred", "gateway", "stop") }
	contenders[2].prepare = func() { contenders[2].user.MustRun(contenders[2].argv[0], "plan") }
	want := contenders[0].user.MustRun(contenders[0].argv[0], "plan")
	if contenders[1].user.MustRun(contenders[1].argv[0], "plan") != want {
		b.Fatal("the plan through the gateway differs")
	}
	medians := inTurn(b, 5, contenders...)
	title(fmt.Sprintf("A plan of 20 manifests, on a cluster with 300 CRDs of %d kB", len(largeCRD("g", "K"))/1000))
	row("direct", ms(medians[0]))
	for i, name := range []string{"through a gateway that has to start", "through one that has served a plan"} {
		r := ratio(medians[i+1], medians[0])
		row(name, ms(medians[i+1]), times(r), atMost(r, 1.1, "x"))
	}
}

func BenchmarkPlanWithManyGroups(b *testing.B) {
	cluster := testbed.StartCluster(b, testbed.ClusterOptions{})
	small := func(i int) string {
		return crd(fmt.Sprintf("g%d.example.com", i), fmt.Sprint("Kind", i), `{"type":"object","properties":{"spec":{"type":"object","properties":{"field0":{"type":"object"}}}}}`)
	}
	declared := testbed.WriteFile(b, b.TempDir()+"/crd.json", small(0))
	contenders := []contender{planning(b, direct(cluster)), planning(b, throughGateway(b, cluster, "--crds", declared))}
	title("A plan of 20 manifests with --crds, by the cluster's API groups")
	for _, groups := range [][2]int{{0, 100}, {100, 400}} {
		install(b, cluster, groups[0], groups[1], small)
		medians := inTurn(b, 3, contenders...)
		row(fmt.Sprint(groups[1], " groups, direct"), ms(medians[0]))
		row(fmt.Sprint(groups[1], " groups, through the gateway"), ms(medians[1]), times(ratio(medians[1], medians[0])))
	}
}
