// Package server answers the plugin on a socket, for the daemon and for a
// port's gateway alike. It bounds each user's connections, and gives the socket
// up to a newer release.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// Why a server leaves, besides the causes that its owner gives.
var (
	ErrStopped  = errors.New("asked to stop")
	ErrReplaced = errors.New("the executable was replaced")
	ErrOutdated = errors.New("a newer release takes over")
)

// Handler is the process behind the socket. It is called from many goroutines.
type Handler interface {
	// Handle answers a request, and decides whether that peer may make it.
	Handle(ctx context.Context, peer ipc.Peer, req *ipc.Request, requester Requester) *ipc.Response
	// TurnedAway hears of a connection that was refused with its request unread.
	TurnedAway(peer ipc.Peer, why *fault.Error)
	// MustStay is nil if nothing would be lost by giving way to another release.
	MustStay() *Reason
}

// Reason completes "it stays because", and says how to end the process anyway.
type Reason struct{ Because, Fix string }

// Options say where and how to listen.
type Options struct {
	Path string
	// Inherited says that a call started this process and handed it the socket.
	// No other ever gives way.
	Inherited bool
	// Sidecar opens the socket to every user, and has their groups looked up.
	Sidecar bool
	Log     *slog.Logger
}

// Server is safe for concurrent use.
type Server struct {
	Options
	handler Handler
	own     ipc.Peer

	// leaving ends when the server should, and serving when the calls under way must.
	leaving, serving context.Context
	leave            context.CancelCauseFunc
	// released is closed once a successor can have all that this process held.
	released chan struct{}

	mu     sync.Mutex
	socket *sys.Listener

	succession  succession
	connections connections
	handlers    sync.WaitGroup
	// spare reaches the goroutines that have finished a call, and spares counts them.
	spare  chan *requester
	spares atomic.Int32
	// lastRequest is in Unix nanoseconds.
	lastRequest atomic.Int64
}

// Listen claims the socket. The server leaves when ctx ends, if not before.
func Listen(ctx context.Context, options Options) (*Server, error) {
	s := &Server{Options: options, own: ipc.Self(), released: make(chan struct{}), spare: make(chan *requester)}
	var err error
	if s.Inherited {
		s.succession.noteExecutable()
		s.socket, err = adopt(s.Path, ipc.Inherited(s.Path))
	} else {
		s.socket, err = s.claim()
	}
	s.leaving, s.leave = context.WithCancelCause(ctx)
	s.lastRequest.Store(time.Now().UnixNano())
	return s, err
}

// Serve starts answering. Calls under way are cut short when ctx ends.
func (s *Server) Serve(ctx context.Context, handler Handler) {
	s.serving, s.handler = ctx, handler
	s.startAccepting(s.socket)
}

// Leaving ends when the process should. Its owner then calls [Server.Release].
func (s *Server) Leaving() context.Context { return s.leaving }

// Leave begins the end. Later requests are sent on to the next process.
func (s *Server) Leave(cause error) { s.leave(cause) }

// Release gives up the socket: to the newer release, if that is why it leaves.
func (s *Server) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.socket.Stop()
	if err := s.startSuccessor(); err != nil {
		s.socket.Remove()
	} else {
		s.socket.Claimed.Close()
	}
	close(s.released)
	s.connections.closeSilent()
}

// Wait returns once the socket is released and every call has ended.
func (s *Server) Wait() { s.handlers.Wait() }

// Connections counts those that are open, and those that were closed to make room.
func (s *Server) Connections() (open int, evicted uint64) { return s.connections.count() }

// IdleFor reports whether no request has been under way for that long.
func (s *Server) IdleFor(d time.Duration) bool {
	open, _ := s.connections.count()
	return open == 0 && time.Since(time.Unix(0, s.lastRequest.Load())) >= d
}

// Recover is deferred, and turns a panic into an error. Its text may quote a
// secret, and is left out.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = fault.New(fault.Other, fmt.Sprintf("the request crashed with a %T", cause), "this is a bug in kube-cred: please report it")
	}
}
