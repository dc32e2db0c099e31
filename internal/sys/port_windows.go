package sys

import (
	"io"
	"os"

	"github.com/kube-cred/kube-cred/internal/ipc"
)

// ReservePort marks a loopback address as this user's, until the result is closed
// or the process ends. Any number of one user's processes can do so at once, and
// nobody else's. It adds an instance to a pipe, which takes the right to open that.
func ReservePort(address string) (io.Closer, error) {
	name := ipc.PipePrefix + "kube-cred-port-" + address
	pipe, err := createPipe(name, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(pipe), name), nil
}
