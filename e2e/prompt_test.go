//go:build unix

package e2e

import (
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

// withKubectl gives the user real kubectl, and a current context named main whose
// cluster answers with the token that it was sent.
func withKubectl(t *testing.T, u *testbed.User, exec string) {
	t.Helper()
	server, ca := bearerEcho(t)
	u.Setenv("PATH", u.Getenv("PATH")+":"+filepath.Dir(testbed.Tool(t, "main", "kubectl")))
	u.WriteFile("~/.kube/config", contextOf("main", fmt.Sprintf("server: %q, certificate-authority-data: %s", server, base64.StdEncoding.EncodeToString([]byte(ca))), exec))
}

const adoptedDev = "args: [--region, eu-west-1, eks, get-token, --cluster-name, main], env: [{name: AWS_PROFILE, value: dev}]"

func TestKubectlLogsInOnTheSpot(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"KUBE_CRED_NO_DAEMON=0", "KUBE_CRED_NO_DAEMON=1"} {
		w := newSSOWorld(t)
		withKubectl(t, w.User, adoptedDev)
		wantExit(t, w.With(mode).OnTerminal("sh", "-c", "kubectl get --raw / >token"), 0, "the SSO session work", "logged in as")
		w.signerOf(w.ReadFile("token"))
		w.wantTabs(1)
	}
}

func TestCommandsLogInOnTheSpot(t *testing.T) {
	t.Parallel()
	server, ca := bearerEcho(t)
	for command, rest := range map[string]string{"kubeconfig": "--merge", "terraform": "", "run": "-- true", "run --gateway": "-- true"} {
		w := newSSOWorld(t)
		w.aws.SetCluster("eu-west-1", "main", fakeaws.Cluster{Status: "ACTIVE", Server: server, CA: ca})
		args := strings.Fields(command + " eks --cluster-name main --region eu-west-1 --profile dev " + rest)
		if code := w.With("KUBE_CRED_NO_PROMPT=1").OnTerminal("kube-cred", args...).Wait(); code != 4 && code != 125 {
			t.Errorf("%s: exit %d without a login", command, code)
		}
		wantExit(t, w.OnTerminal("kube-cred", args...), 0, "logged in as")
		w.wantTabs(1)
	}
}

func TestAContextThatIsGivenAsATargetGetsAHint(t *testing.T) {
	t.Parallel()
	w := newSSOWorld(t)
	withKubectl(t, w.User, adoptedDev)
	w.MustFail(2, []string{"login", "main"}, "`--kube-context main`")
	w.MustFail(125, []string{"run", "main", "--", "true"}, "`--kube-context main`")
	w.MustFail(2, []string{"doctor", "--context", "main"}, "did you mean --kube-context?")
	w.MustFail(2, []string{"login", "other"}, "define it there")
}

func TestKubectlAsksOnlyAPersonWhoCanAnswer(t *testing.T) {
	t.Parallel()
	w := newSSOWorld(t)
	withKubectl(t, w.User, adoptedDev)
	w.WriteFile("never", strings.Replace(w.ReadFile("~/.kube/config"), "command:", "interactiveMode: Never, command:", 1))
	for name, script := range map[string]string{
		"turned off":             "KUBE_CRED_NO_PROMPT=1 kubectl get --raw /",
		"in the background":      "set -m; kubectl get --raw / </dev/tty & wait $!",
		"under a raw terminal":   "stty raw; kubectl get --raw /",
		"with input piped":       "echo | kubectl get --raw /",
		"with messages hidden":   "kubectl get --raw / 2>messages; s=$?; cat messages; exit $s",
		"told not to by kubectl": "kubectl --kubeconfig never get --raw /",
	} {
		t.Run(name, func(t *testing.T) {
			wantExit(t, w.In(t).OnTerminal("bash", "-c", script), 1, "kube-cred login --kube-context main", "exit code 4")
		})
	}
	if w.wantTabs(0); w.aws.Calls("RegisterClient") != 0 {
		t.Error("a login was begun")
	}
}

func TestRacingKubectlsOpenOneTab(t *testing.T) {
	t.Parallel()
	w := newSSOWorld(t)
	withKubectl(t, w.User, adoptedDev)
	w.WriteFile("away", "")
	first := w.OnTerminal("bash", "-c", "for i in 1 2 3; do kubectl get --raw / </dev/tty >token$i & done; wait")
	first.Expect("finish the login")
	others := []*testbed.Terminal{w.OnTerminal("kubectl", "get", "--raw", "/"), w.OnTerminal("kube-cred", loginTo("ops")...)}
	for _, term := range others {
		term.Expect("waiting for the same login")
	}
	if err := os.Remove(w.Path("away")); err != nil {
		t.Fatal(err)
	}
	for _, term := range append(others, first) {
		wantExit(t, term, 0)
	}
	for _, file := range []string{"token1", "token2", "token3"} {
		w.signerOf(w.ReadFile(file))
	}
	w.wantTabs(1)
}

// kubectl runs a failing plugin once for each try at discovery.
func TestARefusedLoginIsNotOfferedAgainToTheSameCommand(t *testing.T) {
	t.Parallel()
	w := newSSOWorld(t)
	withKubectl(t, w.User, adoptedDev)
	w.aws.DenyLogins(true)
	wantExit(t, w.OnTerminal("kubectl", "get", "pods"), 1, "refused the login", "kube-cred login --kube-context main")
	w.wantTabs(1)
	w.aws.DenyLogins(false)
	wantExit(t, w.OnTerminal("kubectl", "get", "--raw", "/"), 0)
	w.wantTabs(2)
}

// On a slow machine, a client's tries are far apart.
func TestARefusedLoginIsNotOfferedAgainToASlowClient(t *testing.T) {
	t.Parallel()
	const (
		call      = "kube-cred eks --cluster-name main --region eu-west-1 --profile dev; "
		aWhileAgo = `for lock in "$XDG_RUNTIME_DIR"/kube-cred/login-*.lock; do touch -r earlier "$lock"; done; `
		asClient  = `export KUBERNETES_EXEC_INFO='{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","spec":{"interactive":true}}'; `
	)
	for script, tabs := range map[string]int{asClient + call + aWhileAgo + call: 1, call + aWhileAgo + call: 2} {
		w := newSSOWorld(t)
		w.aws.DenyLogins(true)
		earlier := time.Now().Add(-10 * time.Second)
		if err := os.Chtimes(w.WriteFile("earlier", ""), earlier, earlier); err != nil {
			t.Fatal(err)
		}
		wantExit(t, w.OnTerminal("sh", "-c", script+"true"), 0, "refused the login")
		w.wantTabs(tabs)
	}
}

func TestALoginHintWorksWhenPasted(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ call, hint string }{
		{"kubectl get --raw /", "kube-cred login --kube-context main"},
		{"mv ~/.kube/config moved; s=0; kubectl --kubeconfig moved get --raw /", "AWS_PROFILE=dev kube-cred login eks "},
		{"AWS_PROFILE=dev KUBE_CRED_CONFIG='team file' kube-cred get prod", "KUBE_CRED_CONFIG='team file' AWS_PROFILE=dev kube-cred login prod"},
	} {
		w := newSSOWorld(t)
		withKubectl(t, w.User, adoptedDev)
		w.credentials("[default]\n" + w.keys("somebody-else"))
		w.WriteFile("team file", "targets: {prod: {source: eks, cluster-name: main}}")
		w.WriteFile("~/.aws/config", w.ReadFile("~/.aws/config")+"ca_bundle = "+w.aws.CAFile+"\n")
		failed := w.Run("sh", "-c", c.call)
		hint := regexp.MustCompile("run `(.*)` in a terminal").FindStringSubmatch(failed.Stderr)
		if hint == nil || !strings.HasPrefix(hint[1], c.hint) {
			t.Errorf("%s: want the hint %s in\n%s", c.call, c.hint, failed.Stderr)
			continue
		}
		wantExit(t, w.OnTerminal("sh", "-c", hint[1]), 0, "logged in as")
		w.wantTabs(1)
		w.MustRun("sh", "-c", c.call)
	}
}

func TestACredentialProcessGetsTheTerminalAndTime(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	keys := w.aws.AddUser("alice")
	w.config("[profile dev]\ncredential_process = " + w.WriteFile("helper", fmt.Sprintf(`#!/bin/sh
printf 'Token code: ' >/dev/tty && read -r code </dev/tty && [ "$code" = 123456 ] || exit 1
echo '{"Version":1,"AccessKeyId":%q,"SecretAccessKey":%q}'
`, keys.ID, keys.Secret)))
	withKubectl(t, w.User, adoptedDev)
	for _, script := range []string{"kubectl get --raw /", "KUBE_CRED_NO_PROMPT=1 kube-cred login"} {
		w.MustRun("kube-cred", "forget", "--all")
		wantExit(t, w.With("KUBE_CRED_NO_PROMPT=1").OnTerminal("kubectl", "get", "--raw", "/"), 1, "kube-cred login --kube-context main")
		term := w.With("KUBE_CRED_TIMEOUT=4s").OnTerminal("sh", "-c", script)
		term.Expect("Token code:")
		time.Sleep(4500 * time.Millisecond)
		term.Type("123456\n")
		wantExit(t, term, 0)
		if who := w.signerOf(w.MustRun("kubectl", "get", "--raw", "/")); who != "alice" {
			t.Errorf("after %s: signed by %s", script, who)
		}
	}
}

func TestOnlyOnesOwnDaemonStartsALogin(t *testing.T) {
	t.Parallel()
	// A daemon of the test's uid, which wants a login for every credential.
	socket := testbed.SharedDir(t) + "/agent.sock"
	listener, err := net.Listen("unix", socket)
	if err != nil || os.Chmod(socket, 0o666) != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			body, _ := (&ipc.Reader{From: conn, Limit: ipc.MaxBody}).ReadFrame()
			reply := ipc.Response{Err: fault.New(fault.LoginRequired, "a password is wanted", "").Of(fault.InteractiveLogin)}
			if req, _ := ipc.DecodeRequest(body); req.Op == api.OpPing {
				reply = ipc.Response{Output: "{}"}
			}
			_, _ = conn.Write(reply.Encode())
			conn.Close()
		}
	}()
	call := func(u *testbed.User) *testbed.Terminal {
		return u.With("KUBE_CRED_SOCKET="+socket).OnTerminal("kube-cred", vaultKV("a", "--auth", "userpass", "--vault-addr", "unix://"+socket)...)
	}
	call(testbed.NewUser(t)).Expect("Username")
	wantExit(t, call(testbed.NewUserWithUID(t, 61001)), 4, "a password is wanted")
}
