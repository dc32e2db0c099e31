package portserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/api/client"
	"github.com/kube-cred/kube-cred/internal/api/server"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway"
	"github.com/kube-cred/kube-cred/internal/gateway/pki"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/kube/execcred"
	"github.com/kube-cred/kube-cred/internal/rundir"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/version"
)

// Handle serves the plugin, and the gateway command.
func (s *process) Handle(_ context.Context, peer ipc.Peer, req *ipc.Request, _ server.Requester) *ipc.Response {
	output, err := s.dispatch(peer, req)
	switch {
	case errors.Is(err, errEnding):
		return &ipc.Response{Kind: ipc.Restart}
	case err != nil:
		return &ipc.Response{Err: fault.From(err)}
	}
	return &ipc.Response{Output: output}
}

// TurnedAway has nowhere to tell of a caller whose request was not read.
func (*process) TurnedAway(ipc.Peer, *fault.Error) {}

func (s *process) dispatch(peer ipc.Peer, req *ipc.Request) (string, error) {
	switch {
	case peer.UID != ipc.Self().UID:
		return "", fault.New(fault.Refused, "this gateway serves only its own user", "choose another port")
	case s.cannotListen != nil:
		if req.Op == ipc.OpGet {
			journalOf(caller.New(req.Env, req.Dir), "gateway "+s.address()).add(fault.From(s.cannotListen))
		}
		s.socket.Leave(s.cannotListen)
		return "", s.cannotListen
	case req.Op == ipc.OpGet:
		return s.token(req)
	case req.Op == api.OpForget || req.Op == api.OpLogout:
		return s.drop(req)
	}
	info := api.GatewayInfo{Port: s.port, PID: os.Getpid(), Version: version.String(), Started: s.started.UTC().Truncate(time.Second), Targets: []string{}}
	for _, session := range s.sessions.open() {
		if !slices.Contains(info.Targets, session.label) {
			info.Targets = append(info.Targets, session.label)
		}
	}
	text, err := json.Marshal(info)
	return string(text), err
}

// drop lets go of every credential that is held for an outage, whatever the
// request's target: the daemon still has those that were not meant.
func (s *process) drop(req *ipc.Request) (string, error) {
	defer func() {
		for _, session := range s.sessions.open() {
			session.gateway.Forget()
		}
	}()
	if !s.caches.Load() {
		return "{}", nil
	}
	reply := s.inProcess.Answer(req)
	if reply.Err != nil {
		return "", reply.Err
	}
	return reply.Output, nil
}

func (s *process) token(req *ipc.Request) (string, error) {
	session, err := s.sessions.get(req, func(session *session) error { return s.open(session, req) })
	if err != nil {
		return "", err
	}
	if req.ExecInfo != "" {
		session.run.gaveToken(s.address())
	}
	expires := time.Now().Add(tokenLife)
	token := s.tokens.issue(session.id, expires)
	if session.tokenOnly {
		return token + "\n", nil
	}
	return execCredential(session.exec.APIVersion, token, expires), nil
}

// open fails with the exit code that the plain call would have, unless the
// cluster is merely absent.
func (s *process) open(session *session, req *ipc.Request) (err error) {
	defer server.Recover(&err) // since other calls wait for the session
	c := caller.New(req.Env, req.Dir)
	session.journal = journalOf(c, "gateway "+s.address())
	session.run.dir, session.journal.run = rundir.Dir(req.RunDir), rundir.Dir(req.RunDir)
	var toDaemon bool
	defer func() { // a provider shows only the exit code, and the daemon keeps only its own errors
		if err != nil && (!toDaemon || !fault.IsAbout(err, fault.Login) && fault.Is(err, fault.Usage)) {
			session.journal.add(fault.From(err))
		}
	}()
	request := gateway.Request{Lookup: api.AccessRequest{Endpoint: true, Rediscover: true}}
	ref, err := s.parse(req, session, &request.Given)
	if err != nil {
		return err
	}
	if request.Client, err = client.For(req.Env, req.Dir, s.inProcess); err != nil {
		return err
	}
	if !request.Client.UsesDaemon() {
		s.caches.Store(true)
	}
	request.Client.Daemon.OwnProgram = sys.SelfPath
	request.Client.Daemon.Timeout = cmp.Or(req.Timeout, request.Client.Daemon.Timeout)
	request.Args, toDaemon = ref.Args(), true
	if request.Target, err = request.Client.Describe(request.Args); err != nil {
		return err
	}
	session.label, session.journal.label = request.Target.Label, request.Target.Label
	request.Tell = session.journal.tell
	opts, err := request.Options()
	if err != nil {
		return err
	}
	opts.KeepsCluster, opts.Network, opts.Caller, opts.Refused = true, s.network, c, session.journal.add
	opts.Unread = session.noteUnread
	if pin := s.pinOf(session); session.client != 0 {
		opts.First, opts.Answered = pin.read(), pin.write
	}
	session.gateway = gateway.New(opts)
	session.journal.noteCluster(request.Args, req.Dir, opts.Found)
	s.crossSign(c, session)
	return nil
}

// parse takes the gateway's own flags out, since a sidecar would refuse them.
func (s *process) parse(req *ipc.Request, session *session, given *api.GatewaySettings) (ref target.Ref, err error) {
	flags := target.NewFlagSet()
	target.GatewayFlags(flags, given)
	args, err := target.TakeFlags(req.Args, flags)
	if err != nil {
		return ref, err
	}
	if ref, err = target.ParseRef(args); err != nil {
		return ref, err
	}
	session.tokenOnly, session.hasPath = ref.TokenOnly, ref.GatewayPath
	ref.TokenOnly, ref.GatewayPath, ref.GatewayPort = false, false, 0
	if session.exec, err = execcred.ParseRequest(req.ExecInfo, false); err != nil {
		return ref, err
	}
	if cluster := session.exec.Cluster; cluster != nil && !s.isAt(cluster.Server) {
		return ref, fault.New(fault.Usage, "the token is for the gateway, and the kubeconfig's cluster is another server", "set its server to https://"+s.address())
	}
	return ref, gateway.CheckSettings(*given)
}

// crossSign has the CA that the caller trusts sign for this process. A failure is
// left to the client, which may be one that verifies nothing.
func (s *process) crossSign(c *caller.Caller, session *session) {
	ca, err := s.trustedCA(c, session.run.dir)
	if err == nil {
		err = s.identity.CrossSignWith(ca)
	}
	if err != nil {
		session.journal.add(fault.From(err))
	}
}

// trustedCA is the run's, unless its block names a port of its own.
func (s *process) trustedCA(c *caller.Caller, run rundir.Dir) (pki.Authority, error) {
	if run != "" {
		if pair, err := os.ReadFile(run.CAFile(s.port)); err == nil {
			return pki.ParseAuthority(pair)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), callerWait)
	defer cancel()
	ca, _, err := pki.UserCA(ctx, c.Fresh())
	return ca, err
}
