package supervise

import (
	"os"
	"syscall"
)

// relay has nothing to pass on. Windows sends Ctrl-C to a whole console or group,
// and the command shares both with this process.
type relay struct{}

func (relay) start() error                     { return nil }
func (relay) pass(syscall.Signal, *os.Process) {}
func (relay) stop()                            {}
