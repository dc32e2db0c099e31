// Package supervise runs a command so that it gets each signal exactly once. A
// second interrupt makes Terraform abort without saving its state.
//
// The command stays in our process group and console, so the terminal and job
// control work as if we were not there. Ctrl-C then reaches it directly, while a
// signal to our pid alone must be passed on.
package supervise

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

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
	relay   relay
}

// New starts holding signals off.
func New() (*Supervisor, error) {
	s := &Supervisor{signals: notify()}
	if err := s.relay.start(); err != nil {
		signal.Stop(s.signals)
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
			s.Signalled = true
			s.relay.pass(received.(syscall.Signal), cmd.Process)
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

// Close lets signals end this process again.
func (s *Supervisor) Close() {
	s.relay.stop()
	signal.Stop(s.signals)
}
