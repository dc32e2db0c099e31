package userfile

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/windows"
)

const roleVariable = "USERFILE_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "idle":
		_, _ = io.ReadAll(os.Stdin)
	case "command":
		editThroughCtrlC()
		time.Sleep(time.Minute)
		fmt.Print("survived")
	default:
		m.Run()
	}
}

func editThroughCtrlC() {
	_, _, _ = windows.NewLazySystemDLL("kernel32.dll").NewProc("SetConsoleCtrlHandler").Call(0, 0) // a runner may have it ignored
	_ = Edit(context.Background(), "file", Options{LockFiles: []string{"file.lock"}}, func(old []byte) ([]byte, error) {
		if err := windows.GenerateConsoleCtrlEvent(windows.CTRL_C_EVENT, 0); err != nil {
			panic(err)
		}
		for len(process.caught) == 0 {
			time.Sleep(time.Millisecond)
		}
		return addX(old)
	})
}

// inRole gives the program a console of its own, so that its Ctrl-C reaches no other.
func inRole(program, role string) *exec.Cmd {
	cmd := exec.Command(program)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
	return cmd
}

func TestCtrlCWaitsForTheEdit(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	inDirectoryWith(t, "file", "a")
	if output, _ := inRole(self, "command").CombinedOutput(); len(output) > 0 {
		t.Errorf("Ctrl-C did not end it: %s", output)
	}
	wantText(t, "file", "ax")
	wantOnly(t, "file")
}
