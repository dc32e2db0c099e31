package ipc

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
	"unsafe"
)

// OtherUsersShare says that a daemon can serve other users, as a sidecar does.
const OtherUsersShare = false

// otherUID is that of every user but this one.
const otherUID = -2

var serverProcessID = syscall.NewLazyDLL("kernel32.dll").NewProc("GetNamedPipeServerProcessId")

// Conn is a client's blocking connection.
type Conn struct {
	pipe   *os.File
	handle syscall.Handle
	// Deadline bounds each later read and write. Zero means none.
	Deadline time.Time
}

// Dial connects to the socket. As in a backlog, it waits for a server that is
// starting or busy.
func Dial(path string, deadline time.Time) (*Conn, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		pipe, pid, err := path, 0, error(nil)
		if !isPipe(path) {
			if pipe, pid, err = published(path); err != nil {
				return nil, err
			}
		}
		if pipe != "" {
			handle, err := openPipe(pipe)
			if err == nil {
				return &Conn{pipe: os.NewFile(uintptr(handle), pipe), handle: handle, Deadline: deadline}, nil
			}
			leaving := errors.Is(err, fs.ErrNotExist) && pipe != path
			if !leaving && !errors.Is(err, errPipeBusy) {
				return nil, err
			}
		}
		if !deadline.IsZero() && time.Now().After(deadline) {
			return nil, Unaccepted{Peer{UID: Self().UID, PID: pid}}
		}
		time.Sleep(pause)
	}
}

func openPipe(pipe string) (syscall.Handle, error) {
	name, err := syscall.UTF16PtrFromString(pipe)
	if err != nil {
		return 0, err
	}
	return syscall.CreateFile(name, syscall.GENERIC_READ|syscall.GENERIC_WRITE, 0, nil, syscall.OPEN_EXISTING, syscall.FILE_FLAG_OVERLAPPED|identifyOnly, 0)
}

// WithPipeRights calls create with the rights of a pipe that only this user can
// open. An elevated server's is closed to the user's other processes too.
func WithPipeRights(create func(*syscall.SecurityAttributes) error) error {
	rights := privateRights(false)
	if self().elevated {
		rights += "S:(ML;;NWNR;;;HI)"
	}
	return withRights(rights, create)
}

// Peer identifies the daemon.
func (c *Conn) Peer() (Peer, error) {
	var pid uint32
	_, _, _ = serverProcessID.Call(uintptr(c.handle), uintptr(unsafe.Pointer(&pid))) // it only names the process
	ours, err := ownsPipe(c.handle)
	if !ours {
		return Peer{UID: otherUID, PID: int(pid)}, err
	}
	return Peer{UID: Self().UID, PID: int(pid)}, nil
}

func (c *Conn) Read(p []byte) (int, error) {
	_ = c.pipe.SetReadDeadline(c.Deadline)
	n, err := c.pipe.Read(p)
	if peerLeft(err) {
		err = io.EOF
	}
	return n, err
}

func (c *Conn) write(frame []byte) error {
	_ = c.pipe.SetWriteDeadline(c.Deadline)
	_, err := c.pipe.Write(frame)
	if peerLeft(err) {
		return syscall.EPIPE
	}
	return err
}

func peerLeft(err error) bool {
	return errors.Is(err, syscall.ERROR_BROKEN_PIPE) || errors.Is(err, errNoData) || errors.Is(err, errPipeNotConnected)
}

// Close ends the connection.
func (c *Conn) Close() { _ = c.pipe.Close() }
