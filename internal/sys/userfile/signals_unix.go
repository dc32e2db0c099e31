//go:build unix

package userfile

import (
	"os"
	"os/signal"
	"syscall"
)

func holdSignals(caught chan<- os.Signal) {
	for _, ending := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(ending) { // as under nohup
			signal.Notify(caught, ending)
		}
	}
}

func stopHolding(caught chan<- os.Signal) { signal.Stop(caught) }

func raise(caught os.Signal) { _ = syscall.Kill(os.Getpid(), caught.(syscall.Signal)) }
