//go:build unix

package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// withArchivers returns a user with nothing of ours, and what a runner has to unpack a release.
func withArchivers(t *testing.T, more ...string) *testbed.User {
	t.Helper()
	path := testbed.SystemPath(t)
	for _, name := range append(more, "tar", "gzip", "sha256sum") {
		program, err := exec.LookPath(name)
		if err != nil {
			testbed.Skip(t, err.Error())
		}
		daemonMust(t, os.Symlink(program, filepath.Join(path, name)))
	}
	return testbed.NewPlainUser(t).With("PATH=" + path)
}

// servedRelease is the release of the two programs, as GitHub would serve it for acme/kube-cred.
type servedRelease struct {
	server, url           string
	version, archive, sum string
}

// serveRelease takes that of `make dist` from $KUBE_CRED_TEST_DIST, or else makes a small one.
func serveRelease(t *testing.T, u *testbed.User) servedRelease {
	t.Helper()
	const platform = "_" + runtime.GOOS + "_" + runtime.GOARCH + ".tar.gz"
	dir := os.Getenv("KUBE_CRED_TEST_DIST")
	if dir == "" {
		dir = t.TempDir()
		for _, name := range []string{"kube-cred", "kube-credd"} {
			testbed.WriteFile(t, filepath.Join(dir, name), "#!/bin/sh\necho "+name+" 1.2.3\n")
		}
		u.MustRun("sh", "-ec", `cd "$0"; tar -czf "$1" kube-cred kube-credd; echo "0 $1.sbom.json" >checksums.txt; sha256sum "$1" >>checksums.txt`, dir, "kube-cred_1.2.3"+platform)
	}
	found, _ := filepath.Glob(filepath.Join(dir, "kube-cred_*"+platform))
	if len(found) != 1 {
		t.Fatalf("%s has %d archives for this platform", dir, len(found))
	}
	r := servedRelease{archive: filepath.Base(found[0]), sum: fmt.Sprintf("%x", sha256.Sum256([]byte(testbed.ReadFile(t, found[0]))))}
	r.version = strings.Split(r.archive, "_")[1]
	path, mux := "/acme/kube-cred/releases/download/v"+r.version, http.NewServeMux()
	mux.Handle(path+"/", http.StripPrefix(path, http.FileServer(http.Dir(dir))))
	mux.Handle("/damaged/checksums.txt", http.StripPrefix("/damaged", http.FileServer(http.Dir(dir))))
	mux.HandleFunc("/damaged/", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("a proxy's page")) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	r.server, r.url = server.URL, server.URL+path
	return r
}

func TestTheActionInstallsOnlyWhatMatchesItsChecksum(t *testing.T) {
	t.Parallel()
	user := withArchivers(t)
	release := serveRelease(t, user)
	step := deployDecode[struct {
		Runs struct {
			Steps []struct {
				Env map[string]string
				Run string
			}
		}
	}](t, testbed.ReadFile(t, testbed.Root()+"/action.yml")).Runs.Steps[0]
	for name, c := range map[string]struct{ version, sum, url, refusal string }{
		"a version":                   {version: release.version},
		"a tag, with its checksum":    {version: "v" + release.version, sum: strings.ToUpper(release.sum) + "\r\n"},
		"another checksum":            {version: release.version, sum: strings.Repeat("0", 64), refusal: "nothing was installed"},
		"a damaged archive":           {version: release.version, url: release.server + "/damaged", refusal: "nothing was installed"},
		"a version that is not there": {version: "9.9.9", refusal: "check that version 9.9.9 is published"},
		"no exact version":            {version: "latest", refusal: "must be exact"},
	} {
		t.Run(name, func(t *testing.T) {
			temp := filepath.Join(t.TempDir(), "a b")
			runner := user.In(t).With("GITHUB_ACTION_PATH="+testbed.Root(), "GITHUB_SERVER_URL="+release.server, "RUNNER_TEMP="+temp, "GITHUB_PATH="+testbed.WriteFile(t, temp+"/path", ""))
			expand := strings.NewReplacer("${{ inputs.version }}", c.version, "${{ inputs.sha256 }}", c.sum, "${{ inputs.url }}", c.url,
				"${{ github.action_repository || github.repository }}", "acme/kube-cred")
			for name, value := range step.Env {
				runner.Setenv(name, expand.Replace(value))
			}
			result := runner.Run("bash", "-ec", step.Run)
			if c.refusal != "" {
				gatewayWant(t, result, 1, c.refusal)
				if left, _ := os.ReadDir(temp); len(left) != 1 || runner.ReadFile(temp+"/path") != "" {
					t.Errorf("it left %v", left)
				}
				return
			}
			gatewayWant(t, result, 0)
			installed := runner.With("PATH=" + strings.TrimSpace(runner.ReadFile(temp+"/path")))
			gatewayWant(t, installed.Run("kube-cred", "--version"), 0, release.version)
			gatewayWant(t, installed.Run("kube-credd", "--version"), 0, release.version)
		})
	}
}

// Only uname says that this is Git Bash.
func TestTheActionsScriptInstallsAZipOnWindows(t *testing.T) {
	t.Parallel()
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	for _, name := range []string{"kube-cred.exe", "kube-credd.exe", "README.md"} {
		_, err := archive.Create(name)
		daemonMust(t, err)
	}
	daemonMust(t, archive.Close())
	for system, processor := range map[string]string{"MINGW64_NT-10.0-26100": "amd64", "MINGW64_NT-10.0-26100-ARM64": "arm64"} {
		user, name := withArchivers(t, "unzip"), "kube-cred_1.2.3_windows_"+processor+".zip"
		user.WriteFile("release/"+name, zipped.String())
		user.WriteFile("release/checksums.txt", fmt.Sprintf("%x  %s\n", sha256.Sum256(zipped.Bytes()), name))
		user.WriteFile("bin/uname", "#!/bin/sh\nif [ $1 = -s ]; then echo "+system+"; else echo x86_64; fi\n")
		server := httptest.NewServer(http.FileServer(http.Dir(user.Path("release"))))
		t.Cleanup(server.Close)
		user.With("PATH="+user.Path("bin")+":"+user.Getenv("PATH")).MustRun(testbed.Root()+"/scripts/install.sh", server.URL, "1.2.3", "a b")
		if got := user.MustRun("ls", "a b"); got != "kube-cred.exe\nkube-credd.exe\n" {
			t.Errorf("%s: it installed %q", system, got)
		}
	}
}

func TestTheGitLabJobInstallsOnlyWhatMatchesItsChecksum(t *testing.T) {
	t.Parallel()
	user := withArchivers(t, "wget")
	release := serveRelease(t, user)
	lines := deployDecode[struct {
		Apply struct {
			Before []string `json:"before_script"`
		}
	}](t, deployFile(t, "gitlab-ci.yml")).Apply.Before
	script := strings.Join(append(lines, "kube-cred --version"), "\n")
	user.Setenv("ARCHIVE_URL", release.url+"/"+release.archive)
	gatewayWant(t, user.With("ARCHIVE_SHA256="+release.sum).Run("sh", "-ec", script), 0, "kube-cred "+release.version)
	gatewayWant(t, user.With("ARCHIVE_SHA256="+strings.Repeat("0", 64)).Run("sh", "-ec", script), 1, "FAILED")
}

func TestAMirrorServesFromDiskAndOverHTTPS(t *testing.T) {
	t.Parallel()
	user, mirror := withArchivers(t), filepath.Join(t.TempDir(), "a mirror")
	script := testbed.Root() + "/scripts/mirror.sh"
	const older = "terraform-provider-kubecred_0.0.0_"
	user.WriteFile("older/"+older+"linux_amd64.zip", "damaged")
	user.WriteFile("older/"+older+"SHA256SUMS", fmt.Sprintf("%x  %slinux_amd64.zip\n", sha256.Sum256([]byte("whole")), older))
	gatewayWant(t, user.Run(script, "older", mirror), 1, "does not match its checksum")
	user.WriteFile("older/"+older+"linux_amd64.zip", "whole")
	user.MustRun(script, testbed.ProviderRelease(t), mirror)
	user.MustRun(script, "older", mirror)

	server := httptest.NewTLSServer(http.FileServer(http.Dir(mirror)))
	t.Cleanup(server.Close)
	user.Setenv("SSL_CERT_FILE", user.WriteFile("mirror.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))))
	methods := map[string]string{"disk": fmt.Sprintf("filesystem_mirror { path = %q }", mirror)}
	if runtime.GOOS == "linux" { // macOS takes no CA from a variable
		methods["https"] = fmt.Sprintf("network_mirror { url = %q }", server.URL+"/")
	}
	for _, flavor := range []testbed.Flavor{testbed.TerraformCurrent, testbed.OpenTofu} {
		for name, method := range methods {
			tf := user.Terraform(flavor, string(flavor)+name)
			tf.User.WriteFile(tf.User.Getenv("TF_CLI_CONFIG_FILE"), "provider_installation {\n"+method+"\n}\n")
			tf.User.WriteFile("main.tf", kubecredResource(kubecredSource))
			tf.MustRun("init")
			tf.MustRun("plan")
		}
	}
}
