//go:build unix

package userfile

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

const roleVariable = "USERFILE_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "command":
		editThroughASignal()
		fmt.Print("survived")
	case "daemon":
		signals := make(chan os.Signal, 2)
		signal.Notify(signals, syscall.SIGTERM)
		finish := LeaveSignalsToCaller()
		go editThroughASignal()
		<-signals
		finish()
		time.Sleep(100 * time.Millisecond)
		fmt.Print(len(signals), " more, ", Edit(context.Background(), "file", Options{}, addX))
	default:
		m.Run()
	}
}

func editThroughASignal() {
	_ = Edit(context.Background(), "file", Options{LockFiles: []string{"file.lock"}}, func(old []byte) ([]byte, error) {
		testbed.TerminateSelf()
		return addX(old)
	})
}

func TestASignalWaitsForTheEdit(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	for role, want := range map[string]string{"command": "signal: terminated: ", "daemon": "exit status 0: 0 more, the process is ending"} {
		t.Run(role, func(t *testing.T) {
			inDirectoryWith(t, "file", "a")
			cmd := exec.Command(self)
			cmd.Env = []string{roleVariable + "=" + role}
			output, _ := cmd.Output()
			if got := fmt.Sprintf("%v: %s", cmd.ProcessState, output); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			wantText(t, "file", "ax")
			wantOnly(t, "file")
		})
	}
}
