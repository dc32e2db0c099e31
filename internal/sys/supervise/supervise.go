// Package supervise runs a command so that it gets each signal exactly once. A
// second interrupt makes Terraform abort without saving its state.
//
// The command stays in our process group, so the terminal and job control work
// as if we were not there. A signal to the group, such as Ctrl-C, then reaches
// it directly, while one to our pid alone must be passed on. Go cannot see who
// a signal was addressed to, so a witness in the same group says whether it got
// the signal too.
package supervise

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/kube-cred/kube-cred/internal/sys"
)

// WitnessArg is the argument that makes kube-credd run [WitnessMain].
const WitnessArg = "__witness"

// settle lets the witness's runtime hand over a signal that has just arrived.
const settle = 50 * time.Millisecond

// notify catches the signals that would end us, except any that we were
// started ignoring: the command inherits those.
func notify() chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	return signals
}

// Supervisor holds off fatal signals from [New] until [Supervisor.Close], so
// that its user always gets to clean up.
type Supervisor struct {
	// Signalled says that a signal came while the command ran.
	Signalled bool

	signals chan os.Signal
	witness *exec.Cmd
	ask     io.WriteCloser
	answer  io.Reader
}

// New starts the witness.
func New() (*Supervisor, error) {
	witness, err := sys.SelfCommand(WitnessArg)
	if err != nil {
		return nil, err
	}
	s := &Supervisor{witness: witness}
	if s.ask, err = s.witness.StdinPipe(); err != nil {
		return nil, err
	}
	if s.answer, err = s.witness.StdoutPipe(); err != nil {
		return nil, err
	}
	if err := s.witness.Start(); err != nil {
		return nil, err
	}
	s.signals = notify()
	if _, err := s.answer.Read(make([]byte, 1)); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Run starts the command and returns its status as a shell would: 128 plus the
// signal's number if one ended it. An error means that it did not start.
func (s *Supervisor) Run(cmd *exec.Cmd) (int, error) {
	select {
	case early := <-s.signals:
		return 128 + int(early.(syscall.Signal)), nil
	default:
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case received := <-s.signals:
			if s.Signalled = true; !s.witnessed(received.(syscall.Signal)) {
				_ = cmd.Process.Signal(received)
			}
		case err := <-ended:
			if cmd.ProcessState == nil {
				return 0, err
			}
			if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}

func (s *Supervisor) witnessed(received syscall.Signal) bool {
	message := []byte{byte(received)}
	_, askErr := s.ask.Write(message)
	_, answerErr := s.answer.Read(message)
	return errors.Join(askErr, answerErr) == nil && message[0] == 1
}

// Close ends the witness.
func (s *Supervisor) Close() {
	_ = s.ask.Close()
	_ = s.witness.Wait()
	signal.Stop(s.signals)
}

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
