//go:build unix

package e2e

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// unluckyUser is one for whom something is about to go wrong.
type unluckyUser struct {
	*testbed.User
	t *testing.T
}

func (u unluckyUser) with(pairs ...string) unluckyUser { return unluckyUser{u.With(pairs...), u.t} }

func (u unluckyUser) call(line string) testbed.Result {
	return u.Run("kube-cred", strings.Fields(line)...)
}

// plugin returns an exec plugin that runs a command first, and adds to its answer's status.
func (u unluckyUser) plugin(command, status string) string {
	return u.WriteFile("plugin", "#!/bin/sh\n"+command+`
echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"t"`+status+"}}'\n")
}

func (u unluckyUser) listen(network, address string) net.Listener {
	listener, err := net.Listen(network, address)
	fakecloud.Check(u.t, err)
	u.t.Cleanup(func() { listener.Close() })
	return listener
}

// sidecar starts one with the target prod, and returns a job of that uid.
func (u unluckyUser) sidecar(uid int, prod string, flags ...string) unluckyUser {
	config, socket := u.WriteConfig("targets:\n  prod: {"+prod+"}\n"), testbed.SharedDir(u.t)+"/agent.sock"
	u.Start("kube-credd", append([]string{"--sidecar", "--config", config, "--socket", socket}, flags...)...)
	return unluckyUser{testbed.NewUserWithUID(u.t, uid).With("KUBE_CRED_SOCKET=" + socket), u.t}
}

const absentFile = "source: file, path: absent"

// provocations bring about the errors that the troubleshooting page quotes.
func provocations() map[string]func(unluckyUser) testbed.Result {
	return map[string]func(unluckyUser) testbed.Result{
		"there is no config file at":        func(u unluckyUser) testbed.Result { return u.call("get prod") },
		"does not say where its cluster is": func(u unluckyUser) testbed.Result { return u.call("kubeconfig exec -- true") },
		"and the kubeconfig's cluster is another server": func(u unluckyUser) testbed.Result {
			return u.with(`KUBERNETES_EXEC_INFO={"apiVersion":"client.authentication.k8s.io/v1","spec":{"cluster":{"server":"https://a.example.com"}}}`).call("file --path x --server https://b.example.com")
		},
		"the credential expired at": func(u unluckyUser) testbed.Result {
			return u.call("exec -- " + u.plugin("", `,"expirationTimestamp":"2020-01-01T00:00:00Z"`))
		},
		"change with every fetch": func(u unluckyUser) testbed.Result {
			return u.call("exec --watch log -- " + u.plugin("echo x >>log", ""))
		},
		"did not answer in time": func(u unluckyUser) testbed.Result {
			u.call("daemon start")
			return u.with("VAULT_TOKEN=t", "VAULT_ADDR=http://"+u.listen("tcp", "127.0.0.1:0").Addr().String()).RunOutOfTime(2*time.Second, "vault-kv", "--path", "secret/x")
		},
		"with a reply that is not its own": func(u unluckyUser) testbed.Result {
			proxy := httptest.NewServer(http.NotFoundHandler())
			defer proxy.Close()
			return u.with("VAULT_TOKEN=t", "VAULT_ADDR="+proxy.URL).call("vault-kv --path secret/x")
		},
		"is neither beside this program nor on PATH": func(u unluckyUser) testbed.Result {
			u.MustRun("cp", testbed.Bin(u.t)+"/kube-cred", ".")
			return u.with("PATH=" + u.Dir).call("status")
		},
		"no daemon answers at": func(u unluckyUser) testbed.Result {
			return u.with("KUBE_CRED_SOCKET="+u.Path("absent.sock"), "KUBE_CRED_TIMEOUT=1s").call("get prod")
		},
		"the gateway cannot have its port": func(u unluckyUser) testbed.Result {
			_, port, _ := net.SplitHostPort(u.listen("tcp", "127.0.0.1:0").Addr().String())
			return u.call("file --path x --gateway-port " + port)
		},
		"belongs to another user": func(u unluckyUser) testbed.Result {
			other, taken := unluckyUser{testbed.NewUserWithUID(u.t, jobUID), u.t}, testbed.SharedDir(u.t)
			u.MustRun("mkdir", "-m", "777", taken+"/kube-cred-"+strconv.Itoa(jobUID))
			return other.with("XDG_RUNTIME_DIR=", "TMPDIR="+taken).call("file --path x")
		},
		"another program is editing": func(u unluckyUser) testbed.Result {
			u.WriteFile("~/.kube/config.lock", "")
			return u.call("kubeconfig exec --merge --server https://a.example.com -- true")
		},
		"a sidecar serves only named targets": func(u unluckyUser) testbed.Result { return u.sidecar(u.UID, absentFile).call("file --path x") },
		"may not use target":                  func(u unluckyUser) testbed.Result { return u.sidecar(jobUID, absentFile).call("get prod") },
		"a sidecar cannot ask anybody": func(u unluckyUser) testbed.Result {
			return u.sidecar(u.UID, "source: oidc, issuer: 'https://127.0.0.1:1', client-id: kubernetes").call("login prod")
		},
		"has reached the limit of": func(u unluckyUser) testbed.Result {
			job := u.sidecar(jobUID, absentFile+", forget-limit: 1, allow-uids: "+strconv.Itoa(jobUID))
			job.call("forget prod")
			return job.call("forget prod")
		},
		"cannot write its audit log": func(u unluckyUser) testbed.Result {
			return u.sidecar(u.UID, "source: exec, command: ["+u.plugin("", "")+"]", "--audit-log", "/dev/full", "--audit-required").call("get prod")
		},
		"the peer speaks protocol version": func(u unluckyUser) testbed.Result {
			listener := u.listen("unix", u.Path("future.sock"))
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					_, _ = conn.Write([]byte("KC\x09\x00\x00\x00\x00\x00"))
					_, _ = io.Copy(io.Discard, conn)
					conn.Close()
				}
			}()
			return u.with("KUBE_CRED_SOCKET=" + u.Path("future.sock")).call("get prod")
		},
	}
}

func TestTroubleshootingQuotesWhatUsersSee(t *testing.T) {
	t.Parallel()
	_, table, _ := strings.Cut(testbed.ReadFile(t, filepath.Join(testbed.Root(), "docs", "guides", "troubleshooting.md")), "## By kube-cred's message")
	table, _, _ = strings.Cut(table, "\n## ")
	unquoted := provocations()
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)`").FindAllStringSubmatch(table, -1) {
		quote, provoke := row[1], unquoted[row[1]]
		delete(unquoted, quote)
		t.Run(quote, func(t *testing.T) {
			if provoke == nil {
				t.Fatal("nothing provokes this message")
			} else if result := provoke(unluckyUser{testbed.NewPlainUser(t), t}); result.Code == 0 || !strings.Contains(result.Stderr, quote) {
				t.Errorf("exit %d: %s", result.Code, result.Stderr)
			}
		})
	}
	for quote := range unquoted {
		t.Errorf("the page does not quote %q", quote)
	}
}
