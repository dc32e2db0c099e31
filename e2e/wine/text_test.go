//go:build linux && amd64

package wine

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

const awsProvider = `provider "kubernetes" {
  host = var.host
  exec {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = "aws"
    args        = ["eks", "get-token", "--cluster-name", "demo"]
  }
}
`

// repository has each of migrate's own cases as a module, and what depends on paths.
func repository(t *testing.T) map[string]string {
	t.Helper()
	files := map[string]string{
		// A slash sorts before Z, and a backslash after it.
		"a/b/main.tf": awsProvider, "aZ/main.tf": strings.ReplaceAll(awsProvider, "\n", "\r\n"),
		"overridden/main.tf": awsProvider, "overridden/override.tf": "provider \"kubernetes\" {\n  token = var.token\n}\n",
		"live/root.hcl":                "generate \"provider\" {\n  path = \"provider.tf\"\n  contents = <<EOF\n" + awsProvider + "EOF\n}\n",
		"live/a unit/terragrunt.hcl":   "terraform {\n  source = \"../../modules//app\"\n}\n",
		"modules/app/main.tf":          "resource \"kubernetes_namespace\" \"app\" {}\n",
		"parent/main.tf":               "module \"child\" {\n  source = \"../modules/child\"\n}\n",
		"modules/child/main.tf":        awsProvider,
		"parent/tests/main.tftest.hcl": "run \"plan\" {}\n",
	}
	cases, _ := filepath.Glob(testbed.Root() + "/internal/terraform/migrate/testdata/*.txtar")
	if len(cases) == 0 {
		t.Fatal("migrate has no cases")
	}
	for _, path := range cases {
		for _, file := range txtar.Parse([]byte(testbed.ReadFile(t, path))).Files {
			if !strings.HasPrefix(file.Name, "want/") {
				files[filepath.Join("cases", filepath.Base(path), file.Name)] = string(file.Data)
			}
		}
	}
	return files
}

// onBoth runs a command on each system, in a copy of the files, and returns what it
// printed and left. On Windows, each | is a backslash and each ^ is .exe.
func onBoth(t *testing.T, files map[string]string, command string) (linux, windows map[string]string) {
	t.Helper()
	w := sharedWine.Get(t)(t)
	run := func(spelling *strings.Replacer, program []string, env ...string) map[string]string {
		u := testbed.NewPlainUser(t).With("KUBE_CRED_NO_DAEMON=1", "VAULT_ADDR=https://vault.test").With(env...)
		for name, text := range files {
			u.WriteFile(name, text)
		}
		result := u.Run(program[0], append(program[1:], strings.Fields(spelling.Replace(command))...)...)
		if result.Stdout == "" {
			t.Fatalf("%s: exit %d\n%s", program, result.Code, result.Stderr)
		}
		left := map[string]string{"stdout": result.Stdout}
		if err := fs.WalkDir(os.DirFS(u.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				left[name] = u.ReadFile(name)
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
		return left
	}
	// Wine finds a prefix's server through the last two, and would otherwise start another.
	toWine := []string{"WINEPREFIX=" + w.prefix, "PATH=" + os.Getenv("PATH"), "TMPDIR=" + os.TempDir(), "XDG_RUNTIME_DIR=" + os.Getenv("XDG_RUNTIME_DIR")}
	return run(strings.NewReplacer("|", "/", "^", ""), []string{"kube-cred"}),
		run(strings.NewReplacer("|", `\`, "^", ".exe"), []string{script, filepath.Join(w.bin, "kube-cred.exe")}, toWine...)
}

func wantSame(t *testing.T, linux, windows map[string]string) {
	t.Helper()
	names := maps.Clone(linux)
	maps.Copy(names, windows)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if linux[name] != windows[name] {
			t.Errorf("%.3000s", udiff.Unified(name+" on Linux", "on Windows", linux[name], windows[name]))
		}
	}
}

func TestAModuleIsMigratedAlikeOnBothSystems(t *testing.T) {
	skipIfChosen(t)
	t.Parallel()
	files := repository(t)
	for _, form := range []string{"", "--provider", "--gateway --schema .|k8s|schema.json --crds k8s|crds --crds-values k8s|values.yaml", "--provider --gateway"} {
		linux, windows := onBoth(t, files, "migrate .| --recursive --root "+form)
		changing := []string{"a/b/main.tf", "aZ/main.tf"}
		if !strings.Contains(form, "--gateway") {
			changing = append(changing, "live/root.hcl")
		}
		for _, name := range changing {
			if windows[name] == files[name] {
				t.Errorf("%s: %s was not migrated", form, name)
			}
		}
		for _, left := range []map[string]string{linux, windows} { // a report names files as its system does
			left["stdout"] = strings.ReplaceAll(left["stdout"], `\`, "/")
		}
		wantSame(t, linux, windows)
	}
}

func TestBlocksArePrintedAlikeOnBothSystems(t *testing.T) {
	skipIfChosen(t)
	t.Parallel()
	ca := testbed.NewCA(t).PEM
	files := map[string]string{"k8s/ca.crt": ca, "k8s/targets.yaml": "targets:\n  prod: {source: vault-kubernetes, role: a, server: 'https://a.test'}\n"}
	const cluster = " --server https://a.test --certificate-authority k8s|ca.crt "
	// It is a hash of the absolute paths, so it differs between any two checkouts.
	clusterPath := regexp.MustCompile(`/cluster/vault-kubernetes-\w+`)
	for _, command := range []string{
		"terraform prod --config k8s|targets.yaml --provider",
		"terraform eks --cluster-name demo --region eu-west-1 --gateway --schema k8s|schema.json",
		"terraform vault-kubernetes --role a --token-file=~|token" + cluster + "--gateway",
		"terraform exec" + cluster + "-- .|bin|helper^ a\\b",
		"kubeconfig vault-kubernetes --role a --vault-cacert .|k8s|ca.crt" + cluster,
	} {
		linux, windows := onBoth(t, files, command)
		for _, left := range []map[string]string{linux, windows} {
			left["stdout"] = clusterPath.ReplaceAllString(left["stdout"], "")
		}
		wantSame(t, linux, windows)
	}
}
