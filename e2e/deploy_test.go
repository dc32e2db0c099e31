//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegithub"
)

type deployContainer struct {
	Name, WorkingDir                            string
	Command, Args                               []string
	Env                                         []struct{ Name, Value string }
	Ports                                       []struct{ ContainerPort int }
	StartupProbe, ReadinessProbe, LivenessProbe deployProbe
	SecurityContext                             struct{ RunAsUser int }
	VolumeMounts                                []deployMount
}

type deployProbe struct {
	Exec    struct{ Command []string }
	HTTPGet struct {
		Path string
		Port int
	}
}

type deployMount struct {
	Name, MountPath string
	ReadOnly        bool
}

type deployPod struct {
	ServiceAccountName         string
	InitContainers, Containers []deployContainer
	Volumes                    []struct {
		Name      string
		ConfigMap struct{ Name string }
		Projected struct {
			Sources []struct {
				ServiceAccountToken struct{ Path, Audience string }
			}
		}
	}
}

func deployFile(t *testing.T, name string) string {
	t.Helper()
	return testbed.ReadFile(t, filepath.Join(testbed.Root(), "deploy", name))
}

func deployDecode[T any](t *testing.T, document string) (value T) {
	t.Helper()
	daemonMust(t, yaml.Unmarshal([]byte(document), &value))
	return value
}

func deployJSON(t *testing.T, document string) string {
	t.Helper()
	converted, err := yaml.YAMLToJSONStrict([]byte(document))
	daemonMust(t, err)
	return string(converted)
}

// deployWorld is what the files' example addresses stand for.
type deployWorld struct {
	vault   *testbed.Vault
	cluster *testbed.Cluster
	policy  string
}

func (w deployWorld) localized(text string) string {
	return strings.NewReplacer("https://vault.example.com:8200", w.vault.Addr, "https://prod.example.com:6443", w.cluster.Server).Replace(text)
}

// terraformOnPath returns the user with Terraform, and a configuration with the
// context that the recipe's file asks for.
func (w deployWorld) terraformOnPath(t *testing.T, user *testbed.User, name, recipe string) (config string) {
	t.Helper()
	dir := testbed.SharedDir(t) // another uid may be unable to reach the tools
	daemonMust(t, testbed.WriteProgram(dir+"/terraform", testbed.ReadFile(t, testbed.Tool(t, "main", "terraform")), 0o755))
	user.Setenv("PATH", dir+":"+user.Getenv("PATH"))
	return fmt.Sprintf("terraform {\n  backend \"kubernetes\" {\n    secret_suffix = %q\n    %s\n  }\n}\nresource \"terraform_data\" \"applied\" {}\n", name, deployContext(t, recipe))
}

func deployContext(t *testing.T, recipe string) string {
	t.Helper()
	setting := regexp.MustCompile(`config_context = "[^"]+"`).FindString(deployFile(t, recipe))
	if setting == "" {
		t.Fatalf("%s names no context", recipe)
	}
	return setting
}

func (w deployWorld) wantApplied(t *testing.T, name, output string) {
	t.Helper()
	if !strings.Contains(output, "1 added") {
		t.Errorf("nothing was applied:\n%s", output)
	}
	w.cluster.Admin(t, http.MethodGet, "/api/v1/namespaces/default/secrets/tfstate-default-"+name, "")
}

func TestDeployFiles(t *testing.T) {
	t.Parallel()
	w := deployWorld{vault: testbed.StartVault(t, testbed.VaultOptions{}), cluster: testbed.SharedCluster(t)}
	w.vault.ConnectCluster(t, w.cluster)
	w.cluster.MakeAdmin(t, w.vault.KubernetesRole(t, w.cluster, "deployer"))
	w.policy = w.vault.Policy(t, "update", "kubernetes/creds/deployer")

	// The namespace refuses a pod that breaks the strictest standard.
	documents := strings.Split(deployFile(t, "job.yaml"), "\n---\n")
	w.cluster.Admin(t, http.MethodPost, "/api/v1/namespaces", `{"metadata":{"name":"ci","labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`)
	for i, kind := range []string{"/api/v1/namespaces/ci/serviceaccounts", "/api/v1/namespaces/ci/configmaps", "/apis/batch/v1/namespaces/ci/jobs"} {
		w.cluster.Admin(t, http.MethodPost, kind+"?fieldValidation=Strict", deployJSON(t, documents[i]))
	}
	spec := deployDecode[struct {
		Spec struct {
			Template struct{ Spec json.RawMessage }
		}
	}](t, documents[2]).Spec.Template.Spec
	const pods = "/api/v1/namespaces/ci/pods?fieldValidation=Strict"
	admin, pod := testbed.Credential{Token: w.cluster.AdminToken}, fmt.Sprintf(`{"metadata":{"name":"terraform"},"spec":%s}`, spec)
	if _, reply := w.cluster.Request(t, admin, http.MethodPost, pods, strings.Replace(pod, `"runAsNonRoot":true`, `"runAsNonRoot":false`, 1)); !strings.Contains(reply, "violates PodSecurity") {
		t.Fatalf("the namespace admits anything: %s", reply)
	}
	admitted := deployDecode[struct{ Spec deployPod }](t, w.cluster.Admin(t, http.MethodPost, pods, pod)).Spec

	t.Run("the Job's containers, as the cluster admitted them", func(t *testing.T) {
		deployRunPod(t, w, admitted, deployDecode[struct{ Data map[string]string }](t, documents[1]).Data)
	})

	t.Run("the Task has the Job's sidecar", func(t *testing.T) {
		task := deployDecode[struct {
			Spec struct{ Sidecars, Steps []deployContainer }
		}](t, deployJSON(t, strings.Split(deployFile(t, "tekton.yaml"), "\n---\n")[0])).Spec
		sidecar := task.Sidecars[0]
		if want := admitted.InitContainers[1]; !reflect.DeepEqual(sidecar, want) {
			t.Errorf("got  %v\nwant %v", sidecar, want)
		}
		if got, want := deployContext(t, "tekton.yaml"), deployContext(t, "job.yaml"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		for _, step := range task.Steps {
			deployWantApart(t, step, sidecar)
		}
	})

	github := fakegithub.Start(t, fakegithub.Options{Audience: "vault"})
	w.vault.EnableAuth(t, "jwt", "jwt")
	w.vault.Write(t, "auth/jwt/config", testbed.Fields{"jwt_validation_pubkeys": github.PublicKeyPEM})
	w.vault.Write(t, "auth/jwt/role/ci", testbed.Fields{"role_type": "jwt", "user_claim": "sub", "bound_audiences": "vault", "token_policies": w.policy, "token_ttl": "1h"})
	runScript := func(t *testing.T, name, recipe, script string, variables map[string]string, pairs ...string) {
		t.Helper()
		user := testbed.NewUser(t).With(pairs...)
		for name, value := range variables {
			user.Setenv(name, w.localized(value))
		}
		user.WriteFile("main.tf", w.terraformOnPath(t, user, name, recipe))
		user.WriteFile("kube-cred.yaml", w.localized(deployFile(t, "ci-targets.yaml")))
		user.WriteFile("prod-ca.crt", w.cluster.CA)
		w.wantApplied(t, name, user.MustRun("sh", "-ec", script))
		user.WriteFile("kube-cred.yaml", strings.ReplaceAll(user.ReadFile("kube-cred.yaml"), "prod-"+name, "other"))
		if wrong := user.Run("sh", "-ec", strings.ReplaceAll(script, "prod-"+name, "other")); wrong.Code == 0 || !strings.Contains(wrong.Stderr, "does not exist") {
			t.Errorf("under another target: exit %d\n%s", wrong.Code, wrong.Stderr)
		}
	}

	t.Run("the GitHub workflow's last step", func(t *testing.T) {
		job := deployDecode[struct {
			Jobs struct {
				Apply struct {
					Env   map[string]string
					Steps []struct{ Run string }
				}
			}
		}](t, deployFile(t, "github-actions.yml")).Jobs.Apply
		runScript(t, "github", "github-actions.yml", job.Steps[len(job.Steps)-1].Run, job.Env, github.Env()...)
	})

	t.Run("the GitLab job's script", func(t *testing.T) {
		job := deployDecode[struct {
			Apply struct {
				Variables map[string]string
				Script    []string
				IDTokens  map[string]struct{ Aud string } `json:"id_tokens"`
			}
		}](t, deployFile(t, "gitlab-ci.yml")).Apply
		for name, token := range job.IDTokens {
			job.Variables[name] = github.Mint(token.Aud)
		}
		runScript(t, "gitlab", "gitlab-ci.yml", strings.Join(job.Script, "\n"), job.Variables)
	})

	t.Run("the systemd unit's commands", func(t *testing.T) {
		user := testbed.NewUser(t)
		user.WriteFile("targets.yaml", "targets:\n  a: {source: file, path: a.yaml}\n")
		user.WriteFile("a.yaml", testbed.Kubeconfig("https://a.example.com", "", testbed.Credential{Token: "token-a"}))
		unit := strings.NewReplacer("/usr/local/bin", testbed.Bin(t), "/etc/kube-cred", user.Dir, "/var/log/kube-cred", user.Home, "/run/kube-cred", user.RuntimeDir, ":9477", ":0").Replace(deployFile(t, "kube-credd.service"))
		setting := func(name string) []string {
			_, rest, _ := strings.Cut(unit, "\n"+name+"=")
			value, _, _ := strings.Cut(rest, "\n")
			return strings.Fields(value)
		}
		user.SetPairs(setting("Environment")...)
		daemon := user.Start(setting("ExecStart")[0], setting("ExecStart")[1:]...)
		user.MustRun(strings.TrimPrefix(setting("ExecStartPost")[0], "-"), setting("ExecStartPost")[1:]...)
		daemon.Signal(syscall.SIGTERM)
		vaultWantCount(t, "its exit status", daemon.Wait().Code, 0)
		if len(setting("DynamicUser"))+len(setting("LoadCredential")) > 0 {
			t.Error("the unit hides its socket from jobs, or reads its secret only once")
		}
		if !strings.Contains(deployFile(t, "kube-cred.sysusers"), "\nu "+setting("User")[0]+" ") {
			t.Error("nothing makes the unit's account")
		}
	})
}

// deployWantApart checks what keeps the sidecar's login from a job.
func deployWantApart(t *testing.T, job, sidecar deployContainer) {
	t.Helper()
	if job.SecurityContext.RunAsUser == sidecar.SecurityContext.RunAsUser {
		t.Errorf("%s has the sidecar's uid", job.Name)
	}
	for _, mount := range job.VolumeMounts {
		shared := slices.ContainsFunc(sidecar.VolumeMounts, func(m deployMount) bool { return m.Name == mount.Name })
		if shared && (mount.Name != "socket" || !mount.ReadOnly) {
			t.Errorf("%s shares the volume %s with the sidecar", job.Name, mount.Name)
		}
	}
}

// deployRunPod does a kubelet's work, with a uid for each container and a
// directory for each volume.
func deployRunPod(t *testing.T, w deployWorld, pod deployPod, config map[string]string) {
	t.Helper()
	install, sidecar, job := pod.InitContainers[0], pod.InitContainers[1], pod.Containers[0]
	deployWantApart(t, job, sidecar) // an automounted token would be shared
	sidecarUser, jobUser := testbed.NewUserWithUID(t, sidecar.SecurityContext.RunAsUser), testbed.NewUserWithUID(t, job.SecurityContext.RunAsUser)
	jobUser.Setenv("PATH", testbed.SystemPath(t)) // its image lacks kube-cred
	w.vault.EnableAuth(t, "kubernetes", "kubernetes")
	w.vault.Write(t, "auth/kubernetes/config", testbed.Fields{
		"kubernetes_host": w.cluster.Server, "kubernetes_ca_cert": w.cluster.CA, "token_reviewer_jwt": w.cluster.AdminToken, "disable_local_ca_jwt": true,
	})
	w.vault.Write(t, "auth/kubernetes/role/terraform", testbed.Fields{
		"bound_service_account_names": "terraform", "bound_service_account_namespaces": "ci", "audience": "vault", "token_policies": w.policy, "token_ttl": "1h",
	})

	volumes := map[string]string{}
	for _, volume := range pod.Volumes {
		volumes[volume.Name] = testbed.SharedDir(t)
	}
	within := func(c deployContainer, text string) string {
		var paths []string
		for _, mount := range c.VolumeMounts {
			paths = append(paths, mount.MountPath, volumes[mount.Name])
		}
		return strings.NewReplacer(paths...).Replace(text)
	}
	configMaps := map[string]map[string]string{
		"kube-cred":        {"targets.yaml": within(sidecar, w.localized(config["targets.yaml"])), "prod-ca.crt": w.cluster.CA},
		"terraform-source": {"main.tf": w.terraformOnPath(t, jobUser, "job", "job.yaml")},
	}
	for _, volume := range pod.Volumes {
		files := configMaps[volume.ConfigMap.Name]
		for _, source := range volume.Projected.Sources {
			reply := w.cluster.Admin(t, http.MethodPost, "/api/v1/namespaces/ci/serviceaccounts/"+pod.ServiceAccountName+"/token",
				fmt.Sprintf(`{"spec":{"audiences":[%q],"boundObjectRef":{"apiVersion":"v1","kind":"Pod","name":"terraform"}}}`, source.ServiceAccountToken.Audience))
			files = map[string]string{source.ServiceAccountToken.Path: deployDecode[struct{ Status struct{ Token string } }](t, reply).Status.Token}
		}
		for name, content := range files {
			daemonMust(t, os.WriteFile(filepath.Join(volumes[volume.Name], name), []byte(content), 0o644))
		}
		if files == nil { // an emptyDir
			daemonMust(t, os.Chmod(volumes[volume.Name], 0o777))
		}
	}
	start := func(user *testbed.User, c deployContainer, command []string) *testbed.Process {
		user = user.With()
		for _, variable := range c.Env {
			user.Setenv(variable.Name, within(c, variable.Value))
		}
		user.Dir = filepath.Join("/", within(c, c.WorkingDir))
		var words []string
		for _, word := range command {
			words = append(words, within(c, word))
		}
		return user.Start(words[0], words[1:]...)
	}
	succeed := func(process *testbed.Process) string {
		t.Helper()
		result := process.Wait()
		if result.Code != 0 {
			t.Fatalf("exit %d\n%s", result.Code, result.Stderr)
		}
		return result.Stdout
	}

	entrypoint := []string{"kube-credd"}
	succeed(start(testbed.NewUserWithUID(t, install.SecurityContext.RunAsUser), install, slices.Concat(entrypoint, install.Args)))
	port, args := sidecar.Ports[0].ContainerPort, slices.Clone(sidecar.Args)
	args[slices.Index(args, fmt.Sprint(":", port))] = "127.0.0.1:0"
	daemon := start(sidecarUser, sidecar, slices.Concat(entrypoint, args))
	succeed(start(sidecarUser, sidecar, sidecar.StartupProbe.Exec.Command))
	for _, probe := range []deployProbe{sidecar.ReadinessProbe, sidecar.LivenessProbe} {
		vaultWantCount(t, "the port of "+probe.HTTPGet.Path, probe.HTTPGet.Port, port)
		vaultWantCount(t, probe.HTTPGet.Path, httpStatus(metricsAddress(t, daemon), probe.HTTPGet.Path), http.StatusOK)
	}
	w.wantApplied(t, "job", succeed(start(jobUser, job, job.Command)))
	vaultWantCount(t, "leases", w.vault.Leases(t, "kubernetes/creds/deployer"), 1)
	daemon.Signal(syscall.SIGTERM)
	if audit := succeed(daemon); !strings.Contains(audit, fmt.Sprintf(`"uid":%d`, jobUser.UID)) {
		t.Errorf("the audit log lacks the job:\n%s", audit)
	}
	if log := daemon.Output().Stderr; !strings.Contains(log, "msg=revoked leases=1") {
		t.Errorf("the log does not tell of the revocation:\n%s", log)
	}
	testbed.Eventually(t, "the lease to be revoked", func() bool { return w.vault.Leases(t, "kubernetes/creds/deployer") == 0 })
}
