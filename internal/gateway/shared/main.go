// Package shared is the gateway that an exec block starts: one process for each
// uid and port, which any number of runs, targets and identities use at once.
//
// The plugin asks it for a token over a unix socket, as it would ask the daemon.
// Since the process that answers is the one that holds the port, a token shows
// that the port is this user's.
package shared

import (
	"context"
	"crypto/rand"
	"log"
	"net"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/api/client"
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
	// drainTimeout is how long the requests under way may take after a stop.
	drainTimeout = 25 * time.Second
)

// server is the process.
type server struct {
	port     int
	started  time.Time
	identity *pki.Server
	tokens   tokens
	sessions sessions
	network  *gateway.Network
	// alone answers for callers who do without a daemon.
	alone client.Answerer
	// cannotListen is the answer to every request, if set.
	cannotListen error
	// released is closed once a successor can have the port and the socket.
	released chan struct{}
}

// Main serves the port that args name, on the socket that the plugin handed over.
func Main(ctx context.Context, args []string, alone client.Answerer) error {
	if len(args) != 2 {
		return fault.New(fault.Usage, plugin.GatewayArg+" is for kube-cred's own use", "see `kube-cred help gateway`")
	}
	port, _ := strconv.Atoi(args[0]) // the plugin has
	control, err := inherit(args[1])
	if err != nil {
		return err
	}
	released := make(chan struct{})
	release := sync.OnceFunc(func() {
		control.close()
		close(released)
	})
	defer release()
	// A plugin that runs from here gets this process's stderr, and may print a secret.
	if os.Stderr, err = os.OpenFile(os.DevNull, os.O_WRONLY, 0); err != nil {
		return err
	}
	ctx, stop := sys.UntilStopped(ctx)
	defer stop()
	s := &server{port: port, started: time.Now(), tokens: tokens{key: []byte(rand.Text())}, network: gateway.NewNetwork(), alone: alone, released: released}
	if s.identity, err = pki.NewServer(); err != nil {
		return err
	}
	listener, err := s.listen()
	s.cannotListen, control.stop = err, stop
	go control.serve(s.answer)
	if err != nil { // the next caller's gateway should try again
		control.awaitFirstAnswer(ctx)
		return nil //nolint:nilerr // that caller has been told
	}
	https := gateway.Serve(listener, s.identity.Config(), s, log.New(handshakeLog{s}, "", 0))
	defer https.Close()
	s.awaitEnd(ctx, control)

	// Clients send nothing on an expired token, so none meets the closed port:
	// each runs its exec block, which starts a successor.
	time.Sleep(time.Until(s.sessions.refuseNew().Add(tokenLife)))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	https.Drain(ctx, release)
	return nil
}

func (s *server) address() string { return "127.0.0.1:" + strconv.Itoa(s.port) }

func (s *server) listen() (net.Listener, error) {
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

// awaitEnd returns once no client is left, or none could find this process.
func (s *server) awaitEnd(ctx context.Context, control *control) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			control.restore()
			if s.sessions.sweep(s.started) {
				return
			}
		}
	}
}
