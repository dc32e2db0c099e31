//go:build unix

package supervise

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

const (
	supervisorArg = "supervisor"
	listenerArg   = "listener"
)

// TestMain also plays the witness, a supervisor, and the command under it.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case WitnessArg:
		_ = WitnessMain(os.Stdin, os.Stdout)
	case supervisorArg:
		superviseListener()
	case listenerArg:
		listen()
	default:
		testbed.Main(m)
	}
	syscall.Exit(0) // without the race detector's pause
}

func superviseListener() {
	s, err := New()
	if err != nil {
		panic(err)
	}
	defer s.Close()
	cmd := exec.Command(os.Args[0], listenerArg)
	cmd.Stdout = os.Stdout
	status, err := s.Run(cmd)
	fmt.Println(status, err, s.Signalled)
}

// listen names each signal that it gets, and ends at SIGHUP.
func listen() {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	fmt.Println("ready")
	for received := range signals {
		if fmt.Println(received); received == syscall.SIGHUP {
			return
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheCommandGetsEachSignalOnce(t *testing.T) {
	for name, sign := range map[string]int{"sent to the supervisor alone": 1, "sent to the group": -1} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.Command(os.Args[0], supervisorArg)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			output, err := cmd.StdoutPipe()
			must(t, err)
			must(t, cmd.Start())
			pid, lines := cmd.Process.Pid, bufio.NewScanner(output)
			defer func() { _, _ = syscall.Kill(-pid, syscall.SIGKILL), cmd.Wait() }()
			want := func(line string) {
				t.Helper()
				if lines.Scan(); lines.Text() != line {
					t.Fatalf("got %q, want %q", lines.Text(), line)
				}
			}
			want("ready")
			must(t, syscall.Kill(sign*pid, syscall.SIGINT))
			want("interrupt")
			// Signals are passed on in order, so a second interrupt would come before this.
			must(t, syscall.Kill(pid, syscall.SIGTERM))
			want("terminated")
			must(t, syscall.Kill(pid, syscall.SIGHUP))
			want("hangup")
			want("0 <nil> true")
		})
	}
}

func newSupervisor(t *testing.T) *Supervisor {
	t.Helper()
	s, err := New()
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func TestTheStatusIsAShells(t *testing.T) {
	s := newSupervisor(t)
	for script, want := range map[string]int{"true": 0, "exit 3": 3, "kill -s KILL $$": 137} {
		if got, err := s.Run(exec.Command("/bin/sh", "-c", script)); got != want || err != nil || s.Signalled {
			t.Errorf("%s: status %d, %v, signalled: %t", script, got, err, s.Signalled)
		}
	}
	if _, err := s.Run(exec.Command(t.TempDir() + "/absent")); err == nil {
		t.Error("an absent program gives no error")
	}
}

func TestASignalBeforeTheCommandKeepsItFromStarting(t *testing.T) {
	s, cmd := newSupervisor(t), exec.Command("/bin/sh", "-c", "true")
	s.signals <- syscall.SIGTERM
	if status, err := s.Run(cmd); status != 143 || err != nil || cmd.Process != nil {
		t.Errorf("status %d, %v, started: %t", status, err, cmd.Process != nil)
	}
}

func TestWithoutItsWitnessItPassesSignalsOn(t *testing.T) {
	s := newSupervisor(t)
	must(t, s.relay.witness.Process.Kill())
	_, _ = io.Copy(io.Discard, s.relay.answer)
	cmd := exec.Command("/bin/sh", "-c", "kill -s TERM $PPID; read -r _")
	_, err := cmd.StdinPipe()
	must(t, err)
	if status, err := s.Run(cmd); status != 143 || err != nil || !s.Signalled {
		t.Errorf("status %d, %v, signalled: %t", status, err, s.Signalled)
	}
}
