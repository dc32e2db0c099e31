//go:build windows

package windows

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/gateway/schema"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

func TestClientGoUsesAWrittenKubeconfig(t *testing.T) {
	t.Parallel()
	vault, cluster := testbed.Lent(t)
	want := vault.KubernetesRole(t, cluster, "written")
	u := testbed.NewUser(t).With("VAULT_ADDR="+vault.Addr, "VAULT_TOKEN="+vault.RootToken)
	u.MustRun("kube-cred", "kubeconfig", "--merge", "vault-kubernetes", "--role", "written", "--server", cluster.Server, "--certificate-authority", cluster.CAFile)
	if got := u.MustRun("kubeclient", "whoami"); got != want {
		t.Errorf("the cluster sees %q, want %q", got, want)
	}
}

// merging is a command that needs no server.
func merging(name string, more ...string) []string {
	return append([]string{"kubeconfig", "vault-kubernetes", "--role", name, "--server", "https://" + name + ".test", "--name", name}, more...)
}

func TestAMergeGoesWhereKubectlLooksAndHeedsItsLock(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t).With("KUBE_CRED_NO_DAEMON=1", "VAULT_ADDR=https://vault.test")
	file := u.WriteFile(`git home\.kube\config`, "# mine\r\nkind: Config\r\n")
	u.Setenv("HOME", u.Path("git home"))
	if theirs := u.MustRun("kubeclient", "files"); theirs != file {
		t.Fatalf("client-go reads %s", theirs)
	}
	lock := file + ".lock"
	if err := os.WriteFile(lock, nil, 0); err != nil { // as kubectl makes it
		t.Fatal(err)
	}
	u.MustFail(1, merging("a", "--merge"), "another program is editing", lock)
	if err := os.Remove(lock); err != nil {
		t.Fatal(err)
	}
	u.MustRun("kube-cred", merging("a", "--merge")...)
	u.MustRun("kube-cred", merging("b", "--merge", "-o", strings.ToUpper(file))...)
	if text := u.ReadFile(file); !strings.HasPrefix(text, "# mine\r\n") || strings.Count(text, "\n") != strings.Count(text, "\r\n") || !strings.Contains(text, "a.test") {
		t.Errorf("it has lost a comment, a context or its line endings:\n%q", text)
	}
	u.MustRun("kubeclient", "use-context", "b")
	if left, _ := os.ReadDir(filepath.Dir(file)); len(left) != 1 || left[0].Name() != "config" {
		t.Errorf("the directory holds %v", left)
	}
	u.MustRun("kube-cred", merging("a", "-o", "NUL")...)
}

func TestClustersAreMergedAndTheirSchemaSaved(t *testing.T) {
	t.Parallel()
	u, aws, cluster, alice := onEKS(t)
	aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{Status: "ACTIVE", Server: cluster.Server, CA: cluster.CA})
	u.MustRun("kube-cred", "clusters", "eks", "--region", "eu-west-1", "--merge")
	if got := u.MustRun("kubeclient", "whoami"); got != alice || !sys.IsPrivate(u.Path("~/.kube/config")) {
		t.Errorf("the cluster sees %q, want %q; or others can read the kubeconfig", got, alice)
	}
	u.MustRun("kube-cred", "schema", "file", "--path", cluster.AdminKubeconfig, "-o", `.\a schema.json`)
	if !schema.IsSnapshot([]byte(u.ReadFile("a schema.json"))) {
		t.Error("that is no schema")
	}
}

// The providers check config_path with os.Stat, and hand it to client-go.
func TestTheShieldsNullDeviceIsAnEmptyKubeconfig(t *testing.T) {
	t.Parallel()
	dirname := function.New(&function.Spec{ // as in Terraform
		Params: []function.Parameter{{Type: cty.String}}, Type: function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			return cty.StringVal(filepath.Dir(args[0].AsString())), nil
		},
	})
	expr, _ := hclsyntax.ParseExpression([]byte(tfwrite.NullDevice), "", hcl.InitialPos)
	value, problems := expr.Value(&hcl.EvalContext{Functions: map[string]function.Function{"dirname": dirname}})
	if problems != nil {
		t.Fatal(problems)
	}
	_, statErr := os.Stat(value.AsString())
	config, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: value.AsString()}).Load()
	if err = errors.Join(statErr, err); err != nil || !api.IsConfigEmpty(config) {
		t.Errorf("%s: %v", value.AsString(), err)
	}
}
