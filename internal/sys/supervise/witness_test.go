package supervise

import (
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// A second interrupt makes Terraform stop at once, without saving its state.
func TestTheWitnessWaitsForASignalThatIsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signals := make(chan os.Signal, 2)
		w := witness{signals: signals}
		signals <- syscall.SIGHUP
		time.AfterFunc(200*time.Millisecond, func() { signals <- syscall.SIGINT })
		began := time.Now()
		if !w.saw(syscall.SIGINT) || !w.saw(syscall.SIGHUP) || time.Since(began) != 200*time.Millisecond {
			t.Errorf("it missed a signal, or waited after it had come: %s", time.Since(began))
		}
		if w.saw(syscall.SIGINT) {
			t.Error("one signal counted twice")
		}
	})
}
