//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// fieldsOf lists the paths in a JSON document, each with its type.
func fieldsOf(t *testing.T, text string) map[string]bool {
	t.Helper()
	var document any
	if json.Unmarshal([]byte(text), &document) != nil {
		t.Fatalf("%d bytes are not JSON", len(text))
	}
	fields := map[string]bool{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		fields[fmt.Sprintf("%s (%T)", path, value)] = true
		switch value := value.(type) {
		case map[string]any:
			for name, member := range value {
				walk(path+"."+name, member)
			}
		case []any:
			for _, item := range value {
				walk(path+"[]", item)
			}
		}
	}
	walk("", document)
	return fields
}

// wantFieldsOf checks that a document has all that a released one has.
func wantFieldsOf(t *testing.T, released, present string) {
	t.Helper()
	got := fieldsOf(t, present)
	for _, field := range slices.Sorted(maps.Keys(fieldsOf(t, released))) {
		if !got[field] {
			t.Errorf("the released field %s is gone", field)
		}
	}
}

func readResponse(t *testing.T, from io.Reader) *ipc.Response {
	t.Helper()
	for frames := (ipc.Reader{From: from, Limit: ipc.MaxBody}); ; {
		body, err := frames.ReadFrame()
		if err != nil {
			t.Fatal(err)
		}
		response, err := ipc.DecodeResponse(body)
		if err != nil {
			t.Fatal(err)
		}
		if response.Kind != ipc.Waiting {
			return response
		}
	}
}

func releasedFrame(t *testing.T, name string) string {
	t.Helper()
	return testbed.ReadFile(t, testbed.Released("protocol/"+name))
}

func TestTheDaemonAnswersReleasedRequests(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t)
	socket := u.RuntimeDir + "/own.sock"
	daemon := u.Start("kube-credd", "--socket", socket, "--audit-log", "audit.jsonl")
	u.With("KUBE_CRED_SOCKET="+socket).MustRun("kube-cred", "daemon", "wait")
	for name := range strings.FieldsSeq("get error describe endpoint ping login access status forget stop") {
		conn, err := net.Dial("unix", socket)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, releasedFrame(t, name+".request")) // a failure shows as no answer
		got, want := readResponse(t, conn), readResponse(t, strings.NewReader(releasedFrame(t, name+".response")))
		conn.Close()
		switch {
		case (got.Err == nil) != (want.Err == nil) || got.Err != nil && got.Err.Code != want.Err.Code:
			t.Errorf("%s: the error is %v, and was %v", name, got.Err, want.Err)
		case got.Err == nil:
			wantFieldsOf(t, want.Output, got.Output)
		}
	}
	daemon.Wait()
	released, _, _ := strings.Cut(testbed.ReadFile(t, testbed.Released("audit.jsonl")), "\n")
	for line := range strings.Lines(u.ReadFile("audit.jsonl")) {
		wantFieldsOf(t, released, line)
	}
}

// serveReleased answers each request with what the released daemon said to its kind.
func serveReleased(t *testing.T, socket string) {
	t.Helper()
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			body, _ := (&ipc.Reader{From: conn, Limit: ipc.MaxBody}).ReadFrame()
			req, _ := ipc.DecodeRequest(body)
			name := string(req.Op)
			if slices.Contains(req.Args, "file") {
				name = "error"
			}
			_, _ = io.WriteString(conn, releasedFrame(t, name+".response"))
			conn.Close()
		}
	}()
}

func TestCommandsUnderstandAReleasedDaemon(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t).With("AWS_ACCESS_KEY_ID=AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY=example-secret-key", "AWS_REGION=eu-west-1")
	u.Setenv("KUBE_CRED_SOCKET", u.RuntimeDir+"/released.sock")
	serveReleased(t, u.Getenv("KUBE_CRED_SOCKET"))
	for line, want := range map[string]string{
		"eks --cluster-name prod":                            `"token":"k8s-aws-v1.`,
		"kubeconfig eks --cluster-name prod":                 "server: https://127.0.0.1:1\n",
		"run eks --cluster-name prod -- printenv KUBECONFIG": "/kubeconfig",
		"login eks --cluster-name prod":                      "logged in as access key ...MPLE",
		"forget eks --cluster-name prod":                     "forgot 1 credential",
		"status":                                             "eks prod",
		"daemon status":                                      "running: personal",
	} {
		if result := u.Run("kube-cred", strings.Fields(line)...); result.Code != 0 || !strings.Contains(result.Stdout+result.Stderr, want) {
			t.Errorf("%s: exit %d, and want %q\n%s", line, result.Code, want, result.Stderr)
		}
	}
	u.MustFail(7, []string{"file", "--path", "k3s.yaml"}, "does not exist", "hint: create the cluster")
}
