//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

const gatewayCRDs = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

// gatewayCRD defines a kind of test.example.com/v1, in JSON.
func gatewayCRD(kind, schema string) string {
	return fmt.Sprintf(`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"%[1]ss.test.example.com"},
"spec":{"group":"test.example.com","scope":"Namespaced","names":{"kind":%[2]q,"plural":"%[1]ss"},
"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":%[3]s}}]}}`, strings.ToLower(kind), kind, schema)
}

// installCRD returns once the cluster has published the kind, which follows its answer.
func installCRD(t *testing.T, cluster *testbed.Cluster, kind, schema string) {
	t.Helper()
	cluster.Admin(t, http.MethodPost, gatewayCRDs, gatewayCRD(kind, schema))
	for _, path := range []string{"/apis/test.example.com/v1", "/openapi/v2"} {
		testbed.Eventually(t, kind+" to be in "+path, func() bool {
			_, reply := cluster.Request(t, testbed.Credential{Token: cluster.AdminToken}, http.MethodGet, path, "")
			return strings.Contains(reply, `"kind":"`+kind+`"`)
		})
	}
}

// gatewayInstalls is kubernetes_manifest.crd, from crd.json.
func gatewayInstalls(dependsOn string) string {
	return "resource \"kubernetes_manifest\" \"crd\" {\n  manifest = jsondecode(file(\"crd.json\"))\n  depends_on = [" + dependsOn + "]\n}"
}

func TestGatewaySchemas(t *testing.T) {
	t.Parallel()
	cluster, u := testbed.SecondCluster(t), testbed.NewUser(t)
	live := []string{"file", "--path", cluster.AdminKubeconfig}
	// The cluster is absent to a stack until its kubeconfig is copied there.
	appears := fmt.Sprintf("resource \"terraform_data\" \"cluster\" {\n  provisioner \"local-exec\" { command = \"cp '%s' k3s.yaml\" }\n}", cluster.AdminKubeconfig)
	stack := func(t *testing.T, flags string) *gatewayStack {
		t.Helper()
		return newGatewayStack(t, u, testbed.TerraformCurrent, strings.Fields("file --path k3s.yaml "+flags)...)
	}
	wantObject := func(t *testing.T, path, text string) {
		t.Helper()
		if object := cluster.Admin(t, http.MethodGet, "/apis/test.example.com/v1/namespaces/default/"+path, ""); !strings.Contains(object, text) {
			t.Errorf("%s lacks %s: %s", path, text, object)
		}
	}

	t.Run("a captured schema plans its custom resources", func(t *testing.T) {
		installCRD(t, cluster, "Note", `{"type":"object","description":"Some prose.","properties":{
"description":{"type":"string","description":"More prose."},"port":{"x-kubernetes-int-or-string":true},"extra":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}}`)
		s := stack(t, "--schema schema.json")
		s.User.MustRun("kube-cred", append([]string{"schema", "-o", "schema.json"}, live...)...)
		if saved := s.User.ReadFile("schema.json"); strings.Contains(saved, `"description": "`) || strings.Contains(saved, cluster.AdminToken) {
			t.Error("the schema holds a description or the token")
		}
		s.configure(appears, gatewayConfigMap("captured", "terraform_data.cluster"),
			gatewayManifest("note", "test.example.com/v1", "Note", `description = "kept", port = 80, extra = { a = 1 }`, "terraform_data.cluster"))
		s.mustTerraform("apply", "-auto-approve")
		wantObject(t, "notes/note", `"description":"kept"`)
		s.mustTerraform("plan", "-detailed-exitcode")
	})

	t.Run("a schemaless kind is planned before and after the cluster appears", func(t *testing.T) {
		s := stack(t, "--kubernetes-version 1.34 --crds crd.json")
		for _, kind := range []string{"Blob", "Lump"} {
			s.User.WriteFile("crd.json", gatewayCRD(kind, `{"type":"object","x-kubernetes-preserve-unknown-fields":true}`))
			s.configure(appears, strings.Replace(gatewayInstalls("terraform_data.cluster"), `"crd"`, `"crd`+kind+`"`, 1),
				gatewayManifest(strings.ToLower(kind), "test.example.com/v1", kind, `spec = { any = "thing" }`, "kubernetes_manifest.crd"+kind))
			s.mustTerraform("apply", "-auto-approve")
			wantObject(t, strings.ToLower(kind+"s/"+kind), `"any":"thing"`)
		}
	})

	t.Run("a write waits for its CRD, and a new field is used at once", func(t *testing.T) {
		s := newGatewayStack(t, u, testbed.TerraformCurrent, append([]string{"--crds", "crd.json"}, live...)...)
		s.User.WriteFile("crd.json", gatewayCRD("Gear", `{"type":"object","properties":{"teeth":{"type":"integer"}}}`))
		s.configure(gatewayPausing(), gatewayInstalls("terraform_data.pause"), gatewayManifest("gear", "test.example.com/v1", "Gear", "teeth = 12"))
		apply := s.applyUntilPaused()
		apply.awaitOutput("kubernetes_manifest.gear: Still creating")
		if listed := s.kubectl("get", "crds"); listed.Code != 0 || strings.Contains(listed.Stdout, "gears") {
			t.Errorf("kubectl exits %d and sees:\n%s", listed.Code, listed.Stdout)
		}
		gatewayWant(t, apply.finish(), 0)

		s.User.WriteFile("crd.json", gatewayCRD("Gear", `{"type":"object","properties":{"teeth":{"type":"integer"},"metal":{"type":"string"}}}`))
		s.configure(gatewayInstalls(""), gatewayManifest("gear", "test.example.com/v1", "Gear", `teeth = 12, metal = "brass"`, "kubernetes_manifest.crd"))
		s.mustTerraform("apply", "-auto-approve")
		wantObject(t, "gears/gear", `"metal":"brass"`)
	})

	t.Run("a kind that the pin lacks comes from the cluster", func(t *testing.T) {
		s := stack(t, "--kubernetes-version v1.33.4+k3s1")
		s.configure(`resource "kubernetes_manifest" "gpu" {
  manifest = { apiVersion = "resource.k8s.io/v1", kind = "DeviceClass", metadata = { name = "gpu" }, spec = { selectors = [{ cel = { expression = "true" } }] } }
}`)
		gatewayWant(t, s.terraform("plan"), 1, "DeviceClass")
		s.User.WriteFile("k3s.yaml", testbed.ReadFile(t, cluster.AdminKubeconfig))
		s.mustTerraform("apply", "-auto-approve")
		cluster.Admin(t, http.MethodGet, "/apis/resource.k8s.io/v1/deviceclasses/gpu", "")
	})

	t.Run("a newer version takes the newest snapshot", func(t *testing.T) {
		gatewayWant(t, stack(t, "--kubernetes-version 1.99").kubectl("api-resources"), 0, "no snapshot of Kubernetes 1.99, so the schema is that of 1.34", "deviceclasses")
	})

	t.Run("without a pin the error names the flag", func(t *testing.T) {
		s := stack(t, "")
		s.configure(appears, gatewayConfigMap("unpinned", "terraform_data.cluster"))
		result := s.terraform("plan")
		gatewayWant(t, result, 1, "add --kubernetes-version or --schema")
		if n := strings.Count(result.Stderr, "\nkube-cred: hint: "); n != 1 {
			t.Errorf("run gave %d hints, want 1:\n%s", n, result.Stderr)
		}
	})

	t.Run("a resource that does not depend on the cluster fails", func(t *testing.T) {
		s := stack(t, "--kubernetes-version 1.34")
		s.configure("resource \"kubernetes_config_map_v1\" \"hasty\" {\n  metadata { name = \"hasty\" }\n}")
		gatewayWant(t, s.terraform("apply", "-auto-approve"), 1, "depends_on the cluster")
	})

	t.Run("a backend in an absent cluster is not taken for empty", func(t *testing.T) {
		s := stack(t, "--kubernetes-version 1.34")
		s.User.WriteFile("main.tf", "terraform {\n  backend \"kubernetes\" { secret_suffix = \"absent\" }\n}")
		gatewayWant(t, s.terraform("init"), 1, "Error: ", "waiting for the cluster of file k3s.yaml")
	})
}

func TestGatewayRefusesBadSettingsBeforeTheCommandRuns(t *testing.T) {
	t.Parallel()
	u := testbed.NewPlainUser(t)
	u.WriteFile("crds/broken.yaml", "kind: Namespace\n---\nkind: CustomResourceDefinition\nspec: [\n")
	for flags, phrase := range map[string]string{
		"--crds crds":                                         "add --gateway",
		"--gateway --crds crds":                               "broken.yaml, document 2",
		"--gateway --crds nowhere":                            "nowhere",
		"--gateway --crds=":                                   "--crds is empty",
		"--gateway --schema crds/broken.yaml":                 "broken.yaml is not a complete schema snapshot",
		"--gateway --kubernetes-version 1.3":                  "1.32 to 1.34 are built in",
		"--gateway --kubernetes-version new":                  "write it like 1.34",
		"--gateway --kubernetes-version 1.34 --schema s.json": "keep one",
		"--gateway --refresh 0s":                              "refresh is under a second",
	} {
		u.MustFail(125, strings.Fields("run file --path k3s.yaml "+flags+" -- echo ran"), phrase)
	}
	u.MustFail(7, strings.Fields("schema file --path k3s.yaml -o schema.json"), "k3s.yaml does not exist")
}
