//go:build unix

package supervise

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/kube-cred/kube-cred/internal/sys"
)

// relay passes on the signals that were for this process alone. Go cannot see who
// a signal was addressed to, so a witness in the same group says whether it got it too.
type relay struct {
	witness *exec.Cmd
	ask     io.WriteCloser
	answer  io.Reader
}

func (r *relay) start() (err error) {
	if r.witness, err = sys.SelfCommand(WitnessArg); err != nil {
		return err
	}
	if r.ask, err = r.witness.StdinPipe(); err != nil {
		return err
	}
	if r.answer, err = r.witness.StdoutPipe(); err != nil {
		return err
	}
	if err = r.witness.Start(); err != nil {
		return err
	}
	if _, err = r.answer.Read(make([]byte, 1)); err != nil {
		r.stop()
	}
	return err
}

func (r *relay) pass(received syscall.Signal, command *os.Process) {
	message := []byte{byte(received)}
	_, askErr := r.ask.Write(message)
	_, answerErr := r.answer.Read(message)
	if witnessed := errors.Join(askErr, answerErr) == nil && message[0] == 1; !witnessed {
		_ = command.Signal(received)
	}
}

func (r *relay) stop() {
	_ = r.ask.Close()
	_ = r.witness.Wait()
}
