package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	semver "k8s.io/apimachinery/pkg/util/version"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/version"
)

// offerTimeout is how long a newer caller has to name its program, and that to give its version.
const offerTimeout = 10 * time.Second

var errNoSuccessor = errors.New("no other release takes over")

// succession is what a process that a call started knows of other releases.
type succession struct {
	executable string
	content    sys.Stamp

	// mu lets one newer caller at a time offer its program.
	mu sync.Mutex
	// successor is the one that was accepted, and unfit the last that was not.
	successor atomic.Pointer[string]
	unfit     sys.Stamp
}

func (s *succession) noteExecutable() {
	s.executable, _ = plugin.InstalledProgram() // with no name, it is never seen to be replaced
	s.content = sys.StampOf(s.executable).Content()
}

// replaced is false for an executable that was only removed: other copies may
// have callers, and this process still serves them.
func (s *succession) replaced() bool {
	now := sys.StampOf(s.executable).Content()
	return now != s.content && now != sys.Stamp{}
}

// isNewer is false unless both that release and this one have a version.
func isNewer(release string) bool {
	if release == version.Release() {
		return false
	}
	theirs, theirErr := semver.ParseSemantic(release)
	ours, ourErr := semver.ParseSemantic(version.Release())
	return theirErr == nil && ourErr == nil && ours.LessThan(theirs)
}

// LeaveIfReplaced leaves if another program has taken this one's place on disk
// and nothing would be lost. It reports whether it does.
func (s *Server) LeaveIfReplaced() bool {
	leaves := s.Inherited && s.succession.replaced() && s.handler.MustStay() == nil
	if leaves {
		s.leave(ErrReplaced)
	}
	return leaves
}

// giveWay begins to leave if the request should go to another release. One that
// only looks at the process starts none.
func (s *Server) giveWay(c *requester, req *ipc.Request) {
	if !s.Inherited || c.peer.UID != s.own.UID {
		return
	}
	if req.Op != api.OpPing && req.Op != api.OpStatus && isNewer(req.Release) {
		s.considerSuccessor(c)
	}
	s.LeaveIfReplaced()
}

func (s *Server) considerSuccessor(c *requester) {
	s.succession.mu.Lock()
	defer s.succession.mu.Unlock()
	if s.leaving.Err() != nil || s.handler.MustStay() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(s.serving, offerTimeout)
	defer cancel()
	offer, err := c.Run(ctx, &ipc.Response{Kind: ipc.NameProgram})
	if err != nil || offer.Err != nil || sys.StampOf(offer.Output) == s.succession.unfit {
		return
	}
	// One that does not run, or is not what its plugin is, would be started over and over.
	probe := exec.CommandContext(ctx, offer.Output, "--version")
	sys.Detach(probe)
	printed, err := probe.Output()
	if err != nil || !isNewer(strings.TrimSpace(strings.TrimPrefix(string(printed), "kube-credd"))) {
		s.succession.unfit = sys.StampOf(offer.Output)
		s.Log.Warn("a newer caller's kube-credd is not newer, or does not run", "path", offer.Output)
		return
	}
	if s.handler.MustStay() == nil { // still, after that time
		s.succession.successor.Store(&offer.Output)
		s.leave(ErrOutdated)
	}
}

// startSuccessor hands the open socket on, so that callers wait in its queue and
// none of an older release can start a process in between. It needs Server.mu.
func (s *Server) startSuccessor() error {
	program := s.succession.successor.Load()
	if program == nil || !errors.Is(context.Cause(s.leaving), ErrOutdated) || s.socket.Lost() {
		return errNoSuccessor
	}
	err := plugin.StartInBackground(*program, os.Args[1:], os.Environ(), s.Path, s.socket.Claimed)
	if err != nil {
		s.Log.Warn("the newer release did not start", "err", err)
	}
	return err
}

// withReleaseHint explains a refusal that may only mean that this release is too old.
func (s *Server) withReleaseHint(failure *fault.Error, peer ipc.Peer, req *ipc.Request) *fault.Error {
	if failure.Code != fault.Usage && failure.Code != fault.NoDaemon || !isNewer(req.Release) && (!s.Inherited || !s.succession.replaced()) {
		return failure
	}
	reason := &Reason{"it was not started by a call", "restart it with the newer release"}
	if s.Inherited && peer.UID == s.own.UID {
		reason = cmp.Or(s.handler.MustStay(), &Reason{"no newer kube-credd is beside this kube-cred", "install both from one release"})
	}
	explained := *failure
	explained.Hint = strings.TrimPrefix(fmt.Sprintf("%s; if this is new, the answer came from the older kube-credd %s, which stays because %s: %s",
		failure.Hint, version.String(), reason.Because, reason.Fix), "; ")
	return &explained
}
