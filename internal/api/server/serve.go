package server

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/version"
)

const (
	// ioTimeout is how long a client has to send its request or take its answer.
	ioTimeout = 5 * time.Second
	// maxJobRequest bounds a request from another uid, which has no environment.
	maxJobRequest = 256 << 10
)

// startAccepting serves until the socket is closed. Room is made for a connection
// before the next is accepted, so a flood waits in the kernel's queue and not in
// this process's memory.
func (s *Server) startAccepting(socket *sys.Listener) {
	s.handlers.Go(func() {
		for {
			conn, err := socket.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil { // out of descriptors, most likely
				s.Log.Warn("cannot accept a connection", "err", err)
				time.Sleep(100 * time.Millisecond)
			} else if c := s.admit(conn); c == nil {
				_ = conn.Close()
			} else if c.peer.UID == s.own.UID {
				s.assign(c)
			} else {
				s.startJob(c)
			}
		}
	})
}

// startJob returns once the connection is being read. A flood that was accepted
// ahead of its readers would fill all their buffers before any could be freed.
func (s *Server) startJob(c *requester) {
	started := make(chan struct{})
	s.handlers.Go(func() {
		close(started)
		s.serve(c)
	})
	<-started
}

// maxSpare bounds the goroutines that wait for another connection.
const maxSpare = 64

// assign prefers a goroutine that has served before: growing a new one's stack,
// and collecting its buffer, take a seventh of a cached answer's time.
func (s *Server) assign(c *requester) {
	select {
	case s.spare <- c:
	default:
		s.handlers.Go(func() {
			for buffer := make([]byte, 0, ipc.FirstRead); c != nil; c = s.awaitConnection() {
				c.frames.Buffer = buffer
				s.serve(c)
			}
		})
	}
}

func (s *Server) awaitConnection() *requester {
	defer s.spares.Add(-1)
	if s.spares.Add(1) > maxSpare {
		return nil
	}
	select {
	case c := <-s.spare:
		return c
	case <-s.released:
		return nil
	}
}

// admit returns nil for a connection that has no place.
func (s *Server) admit(conn *sys.Conn) *requester {
	peer, err := sys.PeerOf(conn)
	if err != nil {
		return nil
	}
	c := &requester{conn: conn, peer: peer, frames: ipc.Reader{From: conn, Limit: ipc.MaxBody}}
	var refusal *fault.Error
	if c.ticket, refusal = s.connections.admit(peer.UID, conn); refusal != nil {
		s.turnAway(c, refusal)
		return nil
	}
	if peer.UID != s.own.UID {
		c.frames.From, c.frames.Limit = &chargedReader{from: conn, connections: &s.connections, ticket: c.ticket}, maxJobRequest
	}
	return c
}

func (s *Server) turnAway(c *requester, why *fault.Error) {
	s.handler.TurnedAway(c.peer, why)
	c.Tell(&ipc.Response{Err: why})
}

func (s *Server) serve(c *requester) {
	defer c.conn.Close()
	defer s.connections.leave(c.ticket)
	req, err := c.readRequest()
	if why, explained := errors.AsType[*fault.Error](err); explained && c.peer.UID == s.own.UID && s.LeaveIfReplaced() {
		s.awaitRelease() // a later plugin could not read our reply, but takes silence as its cue to start a daemon
	} else if explained {
		s.turnAway(c, why)
	}
	if err != nil || !s.connections.working(c.ticket) {
		return
	}
	if s.Sidecar { // only now, since a silent connection should cost little
		c.peer.GIDs = sys.GroupsOf(c.conn)
	}
	s.lastRequest.Store(time.Now().UnixNano())
	reply := s.answer(c, req)
	if reply.Kind == ipc.Restart {
		s.awaitRelease()
	}
	if c.Tell(reply); req.Op == api.OpStop && reply.Kind == ipc.Done && reply.Err == nil {
		sys.HoldUntilExit(c.conn) // so that the command returns only then
		s.leave(ErrStopped)
	}
}

func (s *Server) answer(c *requester, req *ipc.Request) *ipc.Response {
	if req.Op != api.OpStop {
		s.giveWay(c, req)
	}
	if cause := context.Cause(s.leaving); cause != nil && (req.Op != api.OpStop || errors.Is(cause, ErrOutdated)) {
		return &ipc.Response{Kind: ipc.Restart}
	}
	reply, err := s.handle(c, req)
	switch {
	case err != nil:
		reply = &ipc.Response{Err: fault.From(err)}
	case reply.Err != nil && s.serving.Err() != nil:
		return &ipc.Response{Kind: ipc.Restart}
	}
	if reply.Err != nil {
		reply.Err, reply.Release = s.withReleaseHint(reply.Err, c.peer, req), version.String()
	}
	return reply
}

func (s *Server) handle(c *requester, req *ipc.Request) (_ *ipc.Response, err error) {
	defer Recover(&err)
	return s.handler.Handle(s.serving, c.peer, req, c), nil
}

func (s *Server) awaitRelease() {
	select {
	case <-s.released:
	case <-s.serving.Done():
	}
}
