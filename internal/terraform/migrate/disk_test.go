package migrate

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kube-cred/kube-cred/internal/sys/userfile"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// chained has each block in a file that sorts before that of its user.
func chained(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, text := range map[string]string{
		"a.tf": "provider \"aws\" { region = \"r\" }\ndata \"aws_eks_cluster_auth\" \"x\" { name = \"prod\" }\ndata \"aws_region\" \"unused\" {}\n",
		"b.tf": "locals {\n  auth = {\n    token = data.aws_eks_cluster_auth.x.token\n    host  = \"https://prod\"\n  }\n}\n",
		"c.tf": "provider \"helm\" {\n  kubernetes = { host = local.auth.host, token = local.auth.token }\n}\nmodule \"app\" {}\n",
	} {
		testbed.WriteFile(t, filepath.Join(dir, name), text)
	}
	return dir
}

func anyCall() Options {
	return Options{Sources: target.Sources(), Rules: Rules(), Accepts: func([]string) error { return nil }}
}

func planIn(t *testing.T, dir string) (*tfconfig.Module, *Plan) {
	t.Helper()
	module, err := tfconfig.Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	plan, err := New(module, false, anyCall())
	if err != nil {
		t.Fatal(err)
	}
	return module, plan
}

// finish migrates the module, and returns all that is then in its directory.
func finish(t *testing.T, dir string) map[string]string {
	t.Helper()
	_, plan := planIn(t, dir)
	if _, err := Save(t.Context(), plan); err != nil {
		t.Fatal(err)
	}
	found := map[string]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" {
			return fs.SkipDir
		} else if !entry.IsDir() {
			found[name] = testbed.ReadFile(t, filepath.Join(dir, name))
		}
		return err
	})
	return found
}

func TestEveryStateOnTheWayIsValidAndASecondRunFinishesIt(t *testing.T) {
	want := finish(t, chained(t))
	for done, all := 1, 2; done <= all; done++ {
		dir := chained(t)
		_, plan := planIn(t, dir)
		writes := slices.Concat(plan.writes(t.Context(), new(Originals))...)
		all = len(writes)
		for _, write := range writes[:done] {
			testbed.WriteFile(t, write.Path, string(write.New))
		}
		module, _ := planIn(t, dir)
		data := tfconfig.Address{Kind: tfconfig.Data, Type: "aws_eks_cluster_auth", Name: "x"}
		if len(module.Definitions(data)) == 0 && len(module.Uses().Of(data)) > 0 {
			t.Errorf("after %d writes, the data source is used and gone", done)
		}
		if len(module.Uses().Of(tfconfig.Address{Kind: tfconfig.Local, Name: "auth"}, "token")) > 0 && slices.ContainsFunc(writes[:done], func(c userfile.Change) bool { return filepath.Base(c.Path) == "b.tf" }) {
			t.Errorf("after %d writes, the local is used and gone", done)
		}
		if got := finish(t, dir); !maps.Equal(got, want) {
			t.Errorf("after %d writes, a second run gives\n%v\nwant\n%v", done, got, want)
		}
	}
}

func git(t *testing.T, dir string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		testbed.Skip(t, "git is not installed")
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	if output, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", dir}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestOnlyAFileThatGitLacksIsCopied(t *testing.T) {
	dir := chained(t)
	git(t, dir, "init")
	git(t, dir, "add", "a.tf", "b.tf")
	git(t, dir, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "first")
	testbed.WriteFile(t, dir+"/b.tf", "# not committed\n"+testbed.ReadFile(t, dir+"/b.tf"))
	want := []string{"a.tf", "b.tf", "b.tf.before-kube-cred", "c.tf", "c.tf.before-kube-cred", "kube-cred-guard/Chart.yaml"}
	if got := slices.Sorted(maps.Keys(finish(t, dir))); !slices.Equal(got, want) {
		t.Errorf("the module has %q, want %q", got, want)
	}
}

func TestWhatGitIgnoresIsNeitherFoundNorEdited(t *testing.T) {
	dir := chained(t)
	git(t, dir, "init")
	testbed.WriteFile(t, dir+"/.gitignore", "scratch/\nc.tf\n")
	testbed.WriteFile(t, dir+"/scratch/main.tf", "")
	testbed.WriteFile(t, dir+"/kept/main.tf", "")
	plans, err := Repository{Dir: dir, Progress: func(int, int, string) {}}.Plans(t.Context(), anyCall())
	if err != nil || len(plans) != 2 || plans[1].Dir != dir+"/kept" {
		t.Fatalf("%d modules, %v", len(plans), err)
	}
	if left := plans[0].Left; len(left) != 1 || left[0].Why.Text != "its file is ignored by git" {
		t.Errorf("left %v", left)
	}
}
