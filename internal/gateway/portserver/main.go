// Package portserver is the gateway that an exec block starts: one process for each
// uid and port, which any number of runs, targets and identities use at once.
//
// The plugin asks it for a token over a unix socket, as it would ask the daemon.
// Since the process that answers is the one that holds the port, a token shows
// that the port is this user's.
package portserver

import (
	"context"
	"crypto/rand"
	"errors"
	"log"
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/api/client"
	"github.com/kube-cred/kube-cred/internal/api/server"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway"
	"github.com/kube-cred/kube-cred/internal/gateway/pki"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sys"
)

const (
	tick = time.Second
	// bindWait lets a gateway that was just killed let go of the port.
	bindWait = 300 * time.Millisecond
	// callerWait is for the call that started the process.
	callerWait = 5 * time.Second
	// drainTimeout is how long the requests under way may take after a stop.
	drainTimeout = 25 * time.Second
)

var errIdle = errors.New("no client is left")

// InProcess answers for callers who do without a daemon.
type InProcess interface {
	client.Answerer
	MustStay() *server.Reason
}

// process is the gateway of one port.
type process struct {
	port      int
	started   time.Time
	socket    *server.Server
	identity  *pki.Server
	tokens    tokens
	sessions  sessions
	network   *gateway.Network
	inProcess InProcess
	// caches says that a caller has done without a daemon, so inProcess holds credentials.
	caches atomic.Bool
	// cannotListen is the answer to every request, if set.
	cannotListen error
}

// Main serves the port that args name, on the socket that the plugin handed over.
func Main(ctx context.Context, args []string, inProcess InProcess) (err error) {
	if len(args) != 2 {
		return fault.New(fault.Usage, plugin.GatewayArg+" is for kube-cred's own use", "see `kube-cred help gateway`")
	}
	sys.EnterBackground()
	ctx, stop := sys.UntilStopped(ctx)
	defer stop()
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	// A plugin that runs from here gets this process's stderr, and may print a secret.
	if os.Stderr, err = os.OpenFile(os.DevNull, os.O_WRONLY, 0); err != nil {
		return err
	}
	s := &process{started: time.Now(), tokens: tokens{key: []byte(rand.Text())}, network: gateway.NewNetwork(), inProcess: inProcess}
	s.port, _ = strconv.Atoi(args[0]) // the plugin has
	if s.identity, err = pki.NewServer(); err != nil {
		return err
	}
	if s.socket, err = server.Listen(ctx, server.Options{Path: args[1], Inherited: true, Log: log}); err != nil {
		return err
	}
	s.run()
	return nil
}

func (s *process) run() {
	serving, abort := context.WithCancel(context.Background())
	defer abort()
	var listener net.Listener
	if listener, s.cannotListen = s.listen(); s.cannotListen != nil {
		s.socket.Serve(serving, s)
		select { // the next caller's gateway should try again
		case <-s.socket.Leaving().Done():
		case <-time.After(callerWait):
		}
		s.socket.Release()
		s.socket.Wait()
		return
	}
	https := gateway.Serve(listener, s.identity.Config(), s, log.New(handshakeLog{s}, "", 0))
	defer https.Close()
	s.socket.Serve(serving, s)
	s.maintain()

	// Clients send nothing on an expired token, so none meets the closed port:
	// each runs its exec block, which reaches a successor.
	time.Sleep(time.Until(s.sessions.refuseNew().Add(tokenLife)))
	ctx, cancel := context.WithTimeout(serving, drainTimeout)
	defer cancel()
	https.Drain(ctx, s.socket.Release)
}

func (s *process) address() string { return "127.0.0.1:" + strconv.Itoa(s.port) }

func (s *process) listen() (net.Listener, error) {
	for giveUp := time.Now().Add(bindWait); ; time.Sleep(20 * time.Millisecond) {
		listener, err := net.Listen("tcp", s.address())
		if err == nil {
			return listener, nil
		}
		if time.Now().After(giveUp) {
			return nil, fault.Wrap(fault.NoDaemon, err, "the gateway cannot have its port",
				"one port serves one user on a machine: end the program or the other user's gateway that holds it, or choose another port in both `host` and --gateway-port")
		}
	}
}

// maintain returns once it is time to leave, as when no client is left.
func (s *process) maintain() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-s.socket.Leaving().Done():
			return
		case <-ticker.C:
		}
		// Without its socket it would hold a port for which nobody could get a token.
		if s.socket.Lost() {
			_ = s.socket.ListenAgain() // tried again at the next tick
		}
		s.removeStalePins()
		if s.sessions.sweep(s.started) {
			s.socket.Leave(errIdle)
		}
	}
}

// MustStay keeps a gateway that is in use from giving way to another release.
func (s *process) MustStay() *server.Reason {
	const fix = "try again when that run has ended, or end it with `kube-cred gateway stop`"
	if s.sessions.inUse() {
		return &server.Reason{Because: "another run uses this gateway", Fix: fix}
	}
	if reason := s.inProcess.MustStay(); reason != nil {
		return &server.Reason{Because: reason.Because, Fix: "`kube-cred gateway stop` ends both"}
	}
	return nil
}
