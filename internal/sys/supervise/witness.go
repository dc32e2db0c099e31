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

// settle lets the witness's runtime hand over a signal that has just arrived.
const settle = 50 * time.Millisecond

// WitnessMain answers each signal number on stdin with 1 if it received that
// signal and has not yet said so, and otherwise with 0.
func WitnessMain(stdin io.Reader, stdout io.Writer) error {
	signals := notify()
	var seen []os.Signal
	for message := []byte{0}; ; {
		if _, err := stdout.Write(message); err != nil { // the first says that it is ready
			return err
		}
		if _, err := stdin.Read(message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		time.Sleep(settle)
		for len(signals) > 0 {
			seen = append(seen, <-signals)
		}
		i := slices.Index(seen, os.Signal(syscall.Signal(message[0])))
		if message[0] = 0; i >= 0 {
			message[0], seen = 1, slices.Delete(seen, i, i+1)
		}
	}
}
