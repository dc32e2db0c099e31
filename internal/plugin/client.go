package plugin

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

const (
	defaultTimeout = 30 * time.Second
	// sidecarWait is how long a job waits for a daemon that others start.
	sidecarWait = 10 * time.Second
	// maxAttempts bounds how often one call outlives a daemon.
	maxAttempts = 5
)

// ErrNotRunning says that no daemon listens, and none was to be started.
var ErrNotRunning = errors.New("not running")

// Client calls the daemon that the environment selects. It is safe for
// concurrent use.
type Client struct {
	Socket  string
	Timeout time.Duration
	// Managed says that KUBE_CRED_SOCKET is set: the daemon is someone else's
	// to start.
	Managed bool
	// Passive makes a call fail with [ErrNotRunning] rather than start or
	// wait for a daemon.
	Passive bool
	// AwaitExit makes a call return only once the daemon has closed the
	// connection.
	AwaitExit bool
}

// NewClient reads KUBE_CRED_SOCKET and KUBE_CRED_TIMEOUT.
func NewClient() (Client, error) {
	c := Client{Socket: os.Getenv("KUBE_CRED_SOCKET"), Timeout: defaultTimeout}
	if c.Managed = c.Socket != ""; !c.Managed {
		c.Socket = ipc.PersonalSocket()
	}
	if text := os.Getenv("KUBE_CRED_TIMEOUT"); text != "" {
		var err error
		if c.Timeout, err = time.ParseDuration(text); err != nil || c.Timeout <= 0 {
			return c, notADuration("KUBE_CRED_TIMEOUT")
		}
	}
	return c, nil
}

func notADuration(variable string) error {
	return fault.New(fault.Usage, variable+" is not a positive duration", "write it like 30s or 2m")
}

// NewRequest describes this process.
func NewRequest(op ipc.Op, args []string) ipc.Request {
	dir, _ := syscall.Getwd() // a deleted directory matters only to relative paths, which then fail by name
	return ipc.Request{
		Op: op, Args: args, Env: os.Environ(), Dir: dir,
		ExecInfo: os.Getenv("KUBERNETES_EXEC_INFO"), Parent: os.Getppid(), Terminal: isTerminal(syscall.Stdin),
	}
}

// Call returns the daemon's output. If the daemon dies or is upgraded
// meanwhile, it asks the next one.
func (c Client) Call(req ipc.Request) (string, error) {
	deadline := time.Now().Add(c.Timeout)
	for attempt := 1; ; attempt++ {
		conn, err := c.connect(deadline)
		if err != nil {
			return "", err
		}
		reply, err := c.exchange(conn, req)
		deadline = conn.Deadline
		conn.Close()
		if deadline.IsZero() { // a person's time does not count
			deadline = time.Now().Add(c.Timeout)
		}
		_, explained := errors.AsType[*fault.Error](err)
		switch {
		case err == nil && reply.Kind == ipc.Done && reply.Err != nil:
			return "", reply.Err
		case err == nil && reply.Kind == ipc.Done:
			return reply.Output, nil
		case explained:
			return "", err
		case errors.Is(err, os.ErrDeadlineExceeded):
			return "", c.silent()
		case attempt == maxAttempts:
			return "", fault.New(fault.NoDaemon, "the daemon at "+c.Socket+" keeps closing the connection", c.logHint())
		}
		time.Sleep(time.Duration(attempt*attempt) * 2 * time.Millisecond)
	}
}

func (c Client) connect(deadline time.Time) (*ipc.Conn, error) {
	began, told := time.Now(), false
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		conn, err := ipc.Dial(c.Socket, deadline)
		absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, c.silent()
		case c.Passive:
			return nil, fault.Wrap(fault.NoDaemon, ErrNotRunning, "the daemon at "+c.Socket, "`kube-cred daemon start` starts it, as does any call for a credential")
		case !c.Managed:
			if err = startDaemon(c.Socket); err == nil {
				continue
			}
			if !errors.Is(err, ipc.ErrInUse) {
				return nil, err
			}
		case !absent || time.Since(began) >= sidecarWait || time.Until(deadline) <= pause:
			if tooLong := ipc.CheckPath(c.Socket); tooLong != nil {
				err = tooLong
			}
			return nil, fault.Wrap(fault.NoDaemon, err, "no daemon answers at "+c.Socket, "check that the sidecar runs and shares this socket, or unset KUBE_CRED_SOCKET")
		}
		if !told && time.Since(began) > time.Second {
			told = true
			Notify("waiting for the daemon at " + c.Socket)
		}
		time.Sleep(pause)
	}
}

// exchange returns the daemon's last word on one connection.
func (c Client) exchange(conn *ipc.Conn, req ipc.Request) (*ipc.Response, error) {
	peer, err := conn.Peer()
	if err != nil {
		return nil, err
	}
	ours := peer.UID == os.Geteuid()
	if !ours {
		if !c.Managed {
			return nil, fault.New(fault.NoDaemon, "another user listens at "+c.Socket, "set XDG_RUNTIME_DIR to a directory of your own, or set KUBE_CRED_NO_DAEMON=1")
		}
		req.Env, req.Dir = nil, ""
	}
	// The daemon gives up a little sooner, because it can say what it waited for.
	left := time.Until(conn.Deadline)
	req.Timeout = max(left-min(left/10, 500*time.Millisecond), time.Millisecond)
	// A daemon that refuses us closes early, and its reason is still there to read.
	if err := conn.Send(req.Encode()); err != nil && !errors.Is(err, syscall.EPIPE) {
		return nil, err
	}
	for frames := (ipc.Reader{From: conn, Limit: ipc.MaxBody}); ; {
		body, err := frames.ReadFrame()
		if err != nil {
			return nil, err
		}
		reply, err := ipc.DecodeResponse(body)
		if err != nil {
			return nil, err
		}
		if reply.Attended {
			conn.Deadline = time.Time{}
		}
		switch reply.Kind {
		case ipc.Waiting:
			Notify(reply.Output)
		case ipc.Run:
			if !ours {
				return nil, fault.New(fault.Refused, "another user's daemon asked this process to run a program", "check who listens at "+c.Socket)
			}
			outcome := RunProgram(reply, conn.Deadline)
			if outcome.Err != nil && outcome.Err.Code == fault.Unavailable { // out of time
				return outcome, nil
			}
			if err := conn.Send(outcome.Encode()); err != nil {
				return nil, err
			}
		default:
			if c.AwaitExit && reply.Err == nil {
				_, _ = frames.ReadFrame()
			}
			return reply, nil
		}
	}
}

func (c Client) silent() error {
	return fault.New(fault.NoDaemon, "the daemon at "+c.Socket+" did not answer within "+c.Timeout.String(), "raise KUBE_CRED_TIMEOUT, or "+c.logHint())
}

func (c Client) logHint() string {
	if c.Managed {
		return "read the daemon's log"
	}
	return "read " + LogPath(c.Socket) + "; KUBE_CRED_NO_DAEMON=1 works without a daemon"
}
