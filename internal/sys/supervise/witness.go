package supervise

import (
	"errors"
	"io"
	"os"
	"slices"
	"syscall"
	"time"
)

// WitnessArg is the argument that makes kube-credd run [WitnessMain].
const WitnessArg = "__witness"

// settle is how late a signal may reach the witness, as on a busy machine. One
// that was not sent to the whole group is passed on that much later.
const settle = 250 * time.Millisecond

// WitnessMain answers each signal number on stdin with 1 if it received that
// signal and has not yet said so, and otherwise with 0.
func WitnessMain(stdin io.Reader, stdout io.Writer) error {
	w := witness{signals: notify()}
	for message := []byte{0}; ; {
		if _, err := stdout.Write(message); err != nil { // the first says that it is ready
			return err
		}
		if _, err := stdin.Read(message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		asked := syscall.Signal(message[0])
		if message[0] = 0; w.saw(asked) {
			message[0] = 1
		}
	}
}

type witness struct {
	signals <-chan os.Signal
	// unasked have come, and nobody has asked about them yet.
	unasked []os.Signal
}

func (w *witness) saw(signal os.Signal) bool {
	for late := time.After(settle); !slices.Contains(w.unasked, signal); {
		select {
		case received := <-w.signals:
			w.unasked = append(w.unasked, received)
		case <-late:
			return false
		}
	}
	i := slices.Index(w.unasked, signal)
	w.unasked = slices.Delete(w.unasked, i, i+1)
	return true
}
