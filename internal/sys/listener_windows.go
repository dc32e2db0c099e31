package sys

import (
	"crypto/rand"
	"errors"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/ipc"
)

// pipeBuffer holds the usual request or answer, so that writing one does not wait.
const pipeBuffer = 64 << 10

// Conn is a server's end of a connection.
type Conn = os.File

// Listener is a server's hold on its socket, and the pipe that it names.
type Listener struct {
	Claimed    ipc.Claimed
	path, pipe string

	// stopped is an event, which ends the wait in Accept.
	stopped windows.Handle
	mu      sync.Mutex
	// waiting is the instance that the next client gets. With none, another user
	// could take the pipe's name. It is zero once the listener has stopped.
	waiting windows.Handle
}

// Listen takes connections at a claimed socket.
func Listen(path string, claimed ipc.Claimed) (l *Listener, err error) {
	l = &Listener{Claimed: claimed, path: path, pipe: claimed.Pipe}
	if l.pipe == "" {
		l.pipe = ipc.PipePrefix + "kube-cred-" + rand.Text()
	}
	if l.stopped, err = windows.CreateEvent(nil, 1, 0, nil); err != nil {
		return nil, err
	}
	if l.waiting, err = createPipe(l.pipe, windows.FILE_FLAG_FIRST_PIPE_INSTANCE); err != nil {
		return nil, err
	}
	return l, claimed.Publish(l.pipe)
}

// createPipe makes an instance that only this user can open, and only on this machine.
func createPipe(pipe string, flags uint32) (instance windows.Handle, err error) {
	name, err := windows.UTF16PtrFromString(pipe)
	if err != nil {
		return 0, err
	}
	err = ipc.WithPipeRights(func(rights *syscall.SecurityAttributes) error {
		instance, err = windows.CreateNamedPipe(name, windows.PIPE_ACCESS_DUPLEX|windows.FILE_FLAG_OVERLAPPED|flags, windows.PIPE_REJECT_REMOTE_CLIENTS,
			windows.PIPE_UNLIMITED_INSTANCES, pipeBuffer, pipeBuffer, 0, (*windows.SecurityAttributes)(unsafe.Pointer(rights)))
		return err
	})
	return instance, err
}

// Accept fails with [net.ErrClosed] after [Listener.Stop].
func (l *Listener) Accept() (*Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting == 0 {
		return nil, net.ErrClosed
	}
	if err := l.awaitClient(); err != nil {
		return nil, err
	}
	next, err := createPipe(l.pipe, 0)
	if err != nil {
		return nil, err
	}
	conn := os.NewFile(uintptr(l.waiting), l.pipe)
	l.waiting = next
	return conn, nil
}

func (l *Listener) awaitClient() (err error) {
	// On the heap, since the system writes to it after the call has returned.
	wait := new(windows.Overlapped)
	var pin runtime.Pinner
	pin.Pin(wait)
	defer pin.Unpin()
	if wait.HEvent, err = windows.CreateEvent(nil, 1, 0, nil); err != nil {
		return err
	}
	defer windows.CloseHandle(wait.HEvent) //nolint:errcheck // nothing depends on it
	if err = windows.ConnectNamedPipe(l.waiting, wait); errors.Is(err, windows.ERROR_IO_PENDING) {
		if first, _ := windows.WaitForMultipleObjects([]windows.Handle{wait.HEvent, l.stopped}, false, windows.INFINITE); first != windows.WAIT_OBJECT_0 {
			_ = windows.CancelIoEx(l.waiting, wait)
		}
		err = windows.GetOverlappedResult(l.waiting, wait, new(uint32), true)
	}
	switch {
	case errors.Is(err, windows.ERROR_OPERATION_ABORTED):
		return net.ErrClosed
	case errors.Is(err, windows.ERROR_PIPE_CONNECTED), errors.Is(err, windows.ERROR_NO_DATA): // a client came first, and may have left
		return nil
	}
	return err
}

// Stop accepts no more. Clients wait for whoever has the claim next.
func (l *Listener) Stop() {
	_ = l.Claimed.Withdraw()
	_ = windows.SetEvent(l.stopped)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting != 0 {
		_ = windows.CloseHandle(l.waiting)
		l.waiting = 0
	}
}

// Lost reports whether the path no longer leads to this process. Nobody can remove a claimed file.
func (l *Listener) Lost() bool { return false }

// Remove gives up the claim, and leaves no socket, unless another server has it by then.
func (l *Listener) Remove() {
	if l.Claimed.Close(); l.Claimed.Pipe == "" {
		_ = os.Remove(l.path)
	}
}

// withHandle does nothing once the connection is closed.
func withHandle(conn *Conn, use func(windows.Handle)) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(handle uintptr) { use(windows.Handle(handle)) })
	}
}

// PeerOf asks the kernel who is at the other end of a connection. It has admitted
// no other user.
func PeerOf(conn *Conn) (peer ipc.Peer, err error) {
	var pid uint32
	err = net.ErrClosed
	withHandle(conn, func(pipe windows.Handle) { err = windows.GetNamedPipeClientProcessId(pipe, &pid) })
	return ipc.Peer{UID: ipc.Self().UID, PID: int(pid)}, err
}

// GroupsOf returns the peer's groups, which only a sidecar has a use for.
func GroupsOf(*Conn) []uint32 { return nil }

// HoldUntilExit keeps the connection open for its peer until this process ends.
func HoldUntilExit(conn *Conn) {
	withHandle(conn, func(pipe windows.Handle) {
		self := windows.CurrentProcess()
		_ = windows.DuplicateHandle(self, pipe, self, new(windows.Handle), 0, false, windows.DUPLICATE_SAME_ACCESS)
	})
}
