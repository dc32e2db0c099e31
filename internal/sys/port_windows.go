package sys

import (
	"io"
	"os"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/ipc"
)

// ReservePort marks a loopback address as this user's, until the result is closed
// or the process ends. Any number of one user's processes can do so at once, and
// nobody else's. It adds an instance to a pipe, which takes the right to open that.
func ReservePort(address string) (io.Closer, error) { return reservePort(address, false) }

// ReserveNewPort is [ReservePort], but fails if this user has reserved it too.
func ReserveNewPort(address string) (io.Closer, error) { return reservePort(address, true) }

func reservePort(address string, alone bool) (io.Closer, error) {
	name := ipc.PipePrefix + "kube-cred-port-" + address
	pipe, err := createPipe(name, 0)
	if err != nil {
		return nil, err
	}
	var instances uint32
	if alone && windows.GetNamedPipeHandleState(pipe, nil, &instances, nil, nil, nil, 0) == nil && instances > 1 {
		_ = windows.CloseHandle(pipe)
		return nil, windows.WSAEADDRINUSE
	}
	return os.NewFile(uintptr(pipe), name), nil
}
