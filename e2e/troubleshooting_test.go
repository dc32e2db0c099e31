package e2e

import (
	"fmt"
	"io"
	"net"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// provocations bring about the errors that the troubleshooting page quotes.
func provocations() map[string]func(*testing.T, *testbed.User) testbed.Result {
	type user = *testbed.User
	run := func(u user, line string) testbed.Result { return u.Run("kube-cred", strings.Fields(line)...) }
	const plugin = `#!/bin/sh
%s
echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"t"%s}}'
`
	withSidecar := func(t *testing.T, u user) string {
		u.WriteConfig("targets:\n  prod: {source: file, path: absent}\n")
		socket := testbed.SharedDir(t) + "/agent.sock"
		u.Start("kube-credd", "--sidecar", "--config", u.Path("~/.config/kube-cred/config.yaml"), "--socket", socket)
		return "KUBE_CRED_SOCKET=" + socket
	}
	listen := func(t *testing.T, network, address string) net.Listener {
		listener, err := net.Listen(network, address)
		fakecloud.Check(t, err)
		t.Cleanup(func() { listener.Close() })
		return listener
	}
	return map[string]func(*testing.T, user) testbed.Result{
		"there is no config file at":        func(_ *testing.T, u user) testbed.Result { return run(u, "get prod") },
		"does not say where its cluster is": func(_ *testing.T, u user) testbed.Result { return run(u, "kubeconfig exec -- true") },
		"and the kubeconfig's cluster is another server": func(_ *testing.T, u user) testbed.Result {
			return run(u.With(`KUBERNETES_EXEC_INFO={"apiVersion":"client.authentication.k8s.io/v1","spec":{"cluster":{"server":"https://a.example.com"}}}`), "file --path x --server https://b.example.com")
		},
		"the credential expired at": func(_ *testing.T, u user) testbed.Result {
			return run(u, "exec -- "+u.WriteFile("old", fmt.Sprintf(plugin, "", `,"expirationTimestamp":"2020-01-01T00:00:00Z"`)))
		},
		"change with every fetch": func(_ *testing.T, u user) testbed.Result {
			return run(u, "exec --watch log -- "+u.WriteFile("busy", fmt.Sprintf(plugin, "echo x >>log", "")))
		},
		"did not answer in time": func(t *testing.T, u user) testbed.Result {
			return run(u.With("KUBE_CRED_TIMEOUT=2s", "VAULT_TOKEN=t", "VAULT_ADDR=http://"+listen(t, "tcp", "127.0.0.1:0").Addr().String()), "vault-kv --path secret/x")
		},
		"is neither beside this program nor on PATH": func(t *testing.T, u user) testbed.Result {
			u.MustRun("cp", testbed.Bin(t)+"/kube-cred", ".")
			return run(u.With("PATH="+u.Dir), "status")
		},
		"no daemon answers at": func(_ *testing.T, u user) testbed.Result {
			return run(u.With("KUBE_CRED_SOCKET="+u.Path("absent.sock"), "KUBE_CRED_TIMEOUT=1s"), "get prod")
		},
		"the gateway cannot have its port": func(t *testing.T, u user) testbed.Result {
			_, port, _ := net.SplitHostPort(listen(t, "tcp", "127.0.0.1:0").Addr().String())
			return run(u, "file --path x --gateway-port "+port)
		},
		"belongs to another user": func(t *testing.T, u user) testbed.Result {
			other := testbed.NewUserWithUID(t, jobUID)
			taken := testbed.SharedDir(t)
			u.MustRun("mkdir", "-m", "777", taken+"/kube-cred-"+strconv.Itoa(jobUID))
			return run(other.With("XDG_RUNTIME_DIR=", "TMPDIR="+taken), "file --path x")
		},
		"a sidecar serves only named targets": func(t *testing.T, u user) testbed.Result { return run(u.With(withSidecar(t, u)), "file --path x") },
		"may not use target": func(t *testing.T, u user) testbed.Result {
			return run(testbed.NewUserWithUID(t, jobUID).With(withSidecar(t, u)), "get prod")
		},
		"the peer speaks protocol version": func(t *testing.T, u user) testbed.Result {
			listener := listen(t, "unix", u.Path("future.sock"))
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					_, _ = conn.Write([]byte("KC\x09\x00\x00\x00\x00\x00"))
					_, _ = io.Copy(io.Discard, conn)
					conn.Close()
				}
			}()
			return run(u.With("KUBE_CRED_SOCKET="+u.Path("future.sock")), "get prod")
		},
	}
}

func TestTroubleshootingQuotesWhatUsersSee(t *testing.T) {
	t.Parallel()
	_, table, _ := strings.Cut(testbed.ReadFile(t, filepath.Join(testbed.Root(), "docs", "troubleshooting.md")), "## By kube-cred's message")
	table, _, _ = strings.Cut(table, "\n## ")
	unquoted := provocations()
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)`").FindAllStringSubmatch(table, -1) {
		quote, provoke := row[1], unquoted[row[1]]
		delete(unquoted, quote)
		t.Run(quote, func(t *testing.T) {
			if provoke == nil {
				t.Fatal("nothing provokes this message")
			} else if result := provoke(t, testbed.NewUser(t)); result.Code == 0 || !strings.Contains(result.Stderr, quote) {
				t.Errorf("exit %d: %s", result.Code, result.Stderr)
			}
		})
	}
	for quote := range unquoted {
		t.Errorf("the page does not quote %q", quote)
	}
}
