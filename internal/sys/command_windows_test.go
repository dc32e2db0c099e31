package sys

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// roleVariable makes the test's program one that a test runs.
const roleVariable = "KUBE_CRED_TEST_ROLE"

func init() {
	switch os.Getenv(roleVariable) {
	case "echo":
		_ = json.NewEncoder(os.Stdout).Encode(os.Args[1:])
	case "wait":
		fmt.Println(os.Getpid())
		time.Sleep(5 * time.Minute)
	default:
		return
	}
	os.Exit(0)
}

// forwarder passes its arguments on from inside a block, as az.cmd does.
func forwarder(t *testing.T, role string) string {
	t.Helper()
	self, _ := os.Executable()
	return testbed.WriteScript(t, t.TempDir()+`\Program Files (x86)\R&D\az`, "", fmt.Sprintf("set %s=%s\nif exist \"%s\" (\n  \"%[3]s\" %%*\n)", roleVariable, role, self))
}

func TestABatchFileGetsItsArgumentsAsText(t *testing.T) {
	script := forwarder(t, "echo")
	args := []string{"plain", "", "a b", "x&echo", "x|echo", "x>ran", "(x)", "a^b", "a=b,c;d", `C:\dir\`, `C:\my dir\`, "é", "it's", "*"}
	for _, name := range []string{script, strings.TrimSuffix(script, ".cmd"), strings.ToUpper(script)} {
		cmd := Command(t.Context(), name, args...)
		cmd.Dir = t.TempDir()
		output, err := cmd.Output()
		var got []string
		if json.Unmarshal(output, &got) != nil || !slices.Equal(got, args) {
			t.Errorf("%s got %s: %v", name, output, err)
		}
	}
}

func TestWhatABatchFileWouldChangeIsRefused(t *testing.T) {
	script := forwarder(t, "echo")
	for _, arg := range []string{"%PATH%", `hunter2"&echo`, "!PATH!", "a\necho", "a\rb", strings.Repeat("x", 8191)} {
		cmd := Command(t.Context(), script, arg)
		if err := RunUnattended(cmd); !fault.Is(err, fault.Usage) || cmd.Process != nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.20q: %v", arg, err)
		}
	}
}

func TestAProgramGetsAnyArgument(t *testing.T) {
	self, _ := os.Executable()
	cmd := Command(t.Context(), self, `%PATH%"!`)
	cmd.Env = []string{roleVariable + "=echo"}
	if output, err := cmd.Output(); strings.TrimSpace(string(output)) != `["%PATH%\"!"]` {
		t.Errorf("it got %s: %v", output, err)
	}
}

func TestGivingUpEndsABatchFilesChildren(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	cmd := Command(ctx, forwarder(t, "wait"))
	cmd.Stdout = writer
	ended := make(chan error, 1)
	go func() {
		defer writer.Close()
		ended <- RunUnattended(cmd)
	}()
	var child int
	if _, err := fmt.Fscan(bufio.NewReader(reader), &child); err != nil {
		t.Fatal(err, <-ended)
	}
	if giveUp(); <-ended == nil {
		t.Error("it succeeded")
	}
	testbed.AwaitExit(t, child)
}
