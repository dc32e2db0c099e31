package plugin

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kube-cred/kube-cred/internal/version"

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

// Daemon is the one that the environment selects. It is safe for concurrent use.
type Daemon struct {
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
	// FirstReply, if set, is how long the daemon has to show that it is alive. One
	// that is at work says so within a second.
	FirstReply time.Duration
	// OwnProgram, if set, names a kube-credd to start where none is found. It is for
	// a process of that program whose own copy has been removed.
	OwnProgram func() (string, error)
	// Quiet hides the daemon's notices of what a slow call waits for.
	Quiet bool

	idleTimeout string
	// gatewayPort is set if it is a gateway that answers in the daemon's place.
	gatewayPort string
}

// FindDaemon reads KUBE_CRED_SOCKET and KUBE_CRED_TIMEOUT.
func FindDaemon() (Daemon, error) { return FindDaemonOf(os.Getenv) }

// FindDaemonOf is [FindDaemon] for a process with other variables.
func FindDaemonOf(getenv func(string) string) (Daemon, error) {
	d := Daemon{Socket: getenv("KUBE_CRED_SOCKET"), Timeout: defaultTimeout, idleTimeout: getenv("KUBE_CRED_IDLE_TIMEOUT")}
	if d.Managed = d.Socket != ""; !d.Managed {
		d.Socket = ipc.PersonalSocketOf(getenv)
	}
	if text := getenv("KUBE_CRED_TIMEOUT"); text != "" {
		var err error
		if d.Timeout, err = time.ParseDuration(text); err != nil || d.Timeout <= 0 {
			return d, notADuration("KUBE_CRED_TIMEOUT")
		}
	}
	return d, nil
}

func notADuration(variable string) error {
	return fault.New(fault.Usage, variable+" is not a positive duration", "write it like 30s or 2m")
}

// NewRequest describes this process.
func NewRequest(op ipc.Op, args []string) ipc.Request {
	dir, _ := syscall.Getwd() // a deleted directory matters only to relative paths, which then fail by name
	terminal := isTerminal(syscall.Stdin)
	return ipc.Request{
		Op: op, Args: args, Env: os.Environ(), Dir: dir, Job: os.Getenv("KUBE_CRED_JOB"), Release: version.Release(),
		ExecInfo: os.Getenv("KUBERNETES_EXEC_INFO"), Parent: ClientPID(), Terminal: terminal, MayPrompt: terminal && MayPrompt(),
	}
}

// Call returns the daemon's output. If the daemon dies or is upgraded
// meanwhile, it asks the next one.
func (d Daemon) Call(req ipc.Request) (string, error) {
	deadline := time.Now().Add(d.Timeout)
	for attempt := 1; ; attempt++ {
		conn, err := d.connect(deadline)
		if err != nil {
			return "", err
		}
		reply, err := d.exchange(conn, req)
		deadline = conn.Deadline
		var peer ipc.Peer
		if err != nil {
			peer, _ = conn.Peer() // only to name it
		}
		conn.Close()
		if deadline.IsZero() { // a person's time does not count
			deadline = time.Now().Add(d.Timeout)
		}
		_, explained := errors.AsType[*fault.Error](err)
		switch {
		case err == nil && reply.Kind == ipc.Done && reply.Err != nil:
			return "", d.withAgeHint(reply)
		case err == nil && reply.Kind == ipc.Done:
			return reply.Output, nil
		case explained:
			return "", err
		case errors.Is(err, os.ErrDeadlineExceeded):
			return "", d.silent(peer)
		case attempt == maxAttempts:
			return "", d.keepsClosing()
		}
		time.Sleep(time.Duration(attempt*attempt) * 2 * time.Millisecond)
	}
}

func (d Daemon) keepsClosing() error {
	return fault.New(fault.NoDaemon, d.name()+" keeps closing the connection", d.logHint())
}

func (d Daemon) connect(deadline time.Time) (*ipc.Conn, error) {
	began, told, starts := time.Now(), false, 0
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		conn, err := d.dial(deadline)
		// A sidecar makes its socket first, and only then lets other uids use it.
		starting := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EACCES)
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			busy, _ := errors.AsType[ipc.Unaccepted](err)
			return nil, d.silent(busy.Peer)
		case d.Passive:
			return nil, fault.Wrap(fault.NoDaemon, ErrNotRunning, d.name(), d.startHint())
		case starts == maxAttempts:
			return nil, d.keepsClosing()
		case !d.Managed:
			if err = d.start(); err == nil {
				starts++
				continue
			}
			if !errors.Is(err, ipc.ErrInUse) {
				return nil, err
			}
		case !starting || time.Since(began) >= sidecarWait || time.Until(deadline) <= pause:
			if tooLong := ipc.CheckPath(d.Socket); tooLong != nil {
				err = tooLong
			}
			return nil, fault.Wrap(fault.NoDaemon, err, "no daemon answers at "+d.Socket, "check that the sidecar runs and shares this socket, or unset KUBE_CRED_SOCKET")
		}
		if !told && time.Since(began) > time.Second {
			told = true
			Notify("waiting for " + d.name())
		}
		time.Sleep(pause)
	}
}

// dial counts the wait to be accepted as one for the first reply.
func (d Daemon) dial(deadline time.Time) (*ipc.Conn, error) {
	if d.FirstReply == 0 || d.FirstReply >= time.Until(deadline) {
		return ipc.Dial(d.Socket, deadline)
	}
	conn, err := ipc.Dial(d.Socket, time.Now().Add(d.FirstReply))
	if err == nil {
		conn.Deadline = deadline
	}
	return conn, err
}

// exchange sends the request on one connection, and returns the final response.
func (d Daemon) exchange(conn *ipc.Conn, req ipc.Request) (*ipc.Response, error) {
	peer, err := conn.Peer()
	if err != nil {
		return nil, err
	}
	ours := peer.UID == os.Geteuid()
	if !ours {
		if !d.Managed {
			return nil, fault.New(fault.NoDaemon, "another user listens at "+d.Socket, "set "+ipc.DirVariable+" to a directory of your own, or set KUBE_CRED_NO_DAEMON=1")
		}
		if !ipc.OtherUsersShare {
			return nil, fault.New(fault.NoDaemon, "another user listens at "+d.Socket, "unset KUBE_CRED_SOCKET, since this system has no sidecar")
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
	deadline := conn.Deadline
	if d.FirstReply > 0 && d.FirstReply < left {
		conn.Deadline = time.Now().Add(d.FirstReply)
	}
	for frames := (ipc.Reader{From: conn, Limit: ipc.MaxBody}); ; {
		body, err := frames.ReadFrame()
		if conn.Deadline = deadline; err != nil {
			return nil, err
		}
		reply, err := ipc.DecodeResponse(body)
		if err != nil {
			return nil, err
		}
		if reply.Interactive {
			conn.Deadline, deadline = time.Time{}, time.Time{}
		}
		switch reply.Kind {
		case ipc.Waiting:
			if !d.Quiet {
				Notify(reply.Output)
			}
		case ipc.Run:
			if !ours {
				return nil, fault.New(fault.Refused, "another user's daemon asked this process to run a program", "check who listens at "+d.Socket)
			}
			outcome := RunProgram(reply, req.Dir, conn.Deadline)
			if outcome.Err != nil && outcome.Err.Code == fault.Unavailable { // out of time
				return outcome, nil
			}
			if err := conn.Send(outcome.Encode()); err != nil {
				return nil, err
			}
		case ipc.NameProgram:
			var offer ipc.Response
			if program, err := lastingProgram(); err == nil && ours {
				offer.Output = program
			} else {
				offer.Err = fault.New(fault.NoDaemon, "no program is offered", "")
			}
			if err := conn.Send(offer.Encode()); err != nil {
				return nil, err
			}
		default:
			if !ours && reply.Err != nil && reply.Err.About == fault.InteractiveLogin { // another user's daemon must not start a login here
				reply.Err.About = fault.Login
			}
			if d.AwaitExit && reply.Err == nil {
				conn.Deadline = time.Now().Add(defaultTimeout) // it may have logins to revoke
				_, _ = frames.ReadFrame()
			}
			return reply, nil
		}
	}
}

// withAgeHint speaks for the first releases, which neither give way to a newer
// one nor say so.
func (d Daemon) withAgeHint(reply *ipc.Response) error {
	if failure := reply.Err; reply.Release == "" && !d.Managed && strings.HasPrefix(failure.Message, "unknown flag") {
		failure.Hint = d.name() + " is of an earlier release, and " + d.stopHint() + "; if the flag is not new, " + failure.Hint
	}
	return reply.Err
}

func (d Daemon) startHint() string {
	if d.Managed {
		return "start the kube-credd that KUBE_CRED_SOCKET names, or unset that variable"
	}
	return "`kube-cred daemon start` starts it, as does any call for a credential"
}

func (d Daemon) stopHint() string {
	if d.gatewayPort != "" {
		return "`kube-cred gateway stop` ends it"
	}
	return "`kube-cred daemon stop` ends it"
}

// Silence is the cause of an error from a daemon that does not answer.
type Silence struct {
	// Peer is zero if the daemon would not even take the connection.
	Peer    ipc.Peer
	Timeout time.Duration
}

func (s Silence) Error() string { return "it did not answer within " + s.Timeout.String() }

func (d Daemon) silent(peer ipc.Peer) error {
	name := d.name()
	if peer.PID > 0 {
		name += " (pid " + strconv.Itoa(peer.PID) + ")"
	}
	remedy := d.stopHint()
	if d.Managed && peer.UID != os.Geteuid() {
		remedy = "have its operator restart it"
	}
	return fault.Wrap(fault.NoDaemon, Silence{peer, min(cmp.Or(d.FirstReply, d.Timeout), d.Timeout)}, name, "if it is frozen, "+remedy+"; otherwise raise KUBE_CRED_TIMEOUT, or "+d.logHint())
}

func (d Daemon) name() string {
	if d.gatewayPort != "" {
		return "the gateway of port " + d.gatewayPort
	}
	return "the daemon at " + d.Socket
}

func (d Daemon) logHint() string {
	switch {
	case d.Managed:
		return "read the daemon's log"
	case d.gatewayPort != "":
		return "read " + LogPath(d.Socket)
	}
	return "read " + LogPath(d.Socket) + "; KUBE_CRED_NO_DAEMON=1 works without a daemon"
}
