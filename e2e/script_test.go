//go:build unix

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// TestScripts runs the stories in testdata/script, each as a new user who has
// example AWS keys and a CA in $CA.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			tb := env.T().(testing.TB)
			u := testbed.NewPlainUser(tb)
			env.Vars = append(append(env.Vars, u.Environ()...),
				"AWS_ACCESS_KEY_ID=AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY=example-secret-key", "AWS_REGION=eu-west-1",
				"CA="+u.WriteFile("ca.crt", testbed.NewCA(tb).PEM))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": scriptExits, "fits": scriptFits, "program": scriptProgram},
	})
}

// scriptExits is `exits STATUS PROGRAM ARG…`.
func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Check(err)
		}
		status = exit.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// scriptFits checks that the last command printed something, within 80 columns.
func scriptFits(ts *testscript.TestScript, _ bool, _ []string) {
	printed := ts.ReadFile("stdout")
	for line := range strings.Lines(printed) {
		if len([]rune(strings.TrimSuffix(line, "\n"))) > 80 {
			ts.Fatalf("wider than 80 columns: %s", line)
		}
	}
	if printed == "" {
		ts.Fatalf("nothing was printed")
	}
}

// scriptProgram makes files executable. It writes them again, since another
// script's process may have inherited the first copy while it was being unpacked.
func scriptProgram(ts *testscript.TestScript, _ bool, files []string) {
	for _, file := range files {
		content := ts.ReadFile(file)
		ts.Check(os.Remove(ts.MkAbs(file)))
		ts.Check(testbed.WriteProgram(ts.MkAbs(file), content, 0o700))
	}
}
