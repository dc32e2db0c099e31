package portserver

import (
	"bytes"
	"net/http"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway"
	"github.com/kube-cred/kube-cred/internal/gateway/pki"
	"github.com/kube-cred/kube-cred/internal/rundir"
)

// ServeHTTP admits a request to the session that its token names.
func (s *process) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, fromBrowser := r.Header["Origin"]; fromBrowser || r.Host != s.address() {
		gateway.WriteStatus(w, http.StatusForbidden, fault.New(fault.Refused, "the gateway takes no request from a web page, or for another host", "set `host` to https://"+s.address()))
		return
	}
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	id, valid := s.tokens.session(token, time.Now())
	if session, leave := s.sessions.enter(id); session != nil {
		defer leave()
		if valid {
			s.serveSession(w, r, session)
			return
		}
		if s.dropPath(r, session) == nil && gateway.ReadsRelease(r) {
			session.noteUnread(fault.New(fault.Refused, "its token for the gateway had expired on the way, as when the machine sleeps", "run Terraform again"))
		}
	}
	if !strings.HasPrefix(token, tokenPrefix) {
		s.noteBypass()
	}
	gateway.WriteStatus(w, http.StatusUnauthorized, fault.New(fault.Refused, "the gateway takes only a recent token from its exec block", bypassHint))
}

func (s *process) serveSession(w http.ResponseWriter, r *http.Request, session *session) {
	session.run.sawRequest()
	if mistake := s.dropPath(r, session); mistake != nil {
		session.misaddressed.Do(func() {
			session.journal.add(mistake)
			session.run.dir.Add(rundir.Failure, mistake)
		})
		gateway.WriteStatus(w, http.StatusServiceUnavailable, mistake)
		return
	}
	if gateway.ReadsRelease(r) {
		defer session.run.hold()()
	}
	session.gateway.ServeHTTP(w, r)
}

// noteUnread fails the session's run, in which the helm provider may have forgotten a release.
func (s *session) noteUnread(cause *fault.Error) {
	s.run.dir.Add(rundir.Failure, fault.New(cause.Code, "the helm provider could not read from the cluster of "+s.label+": "+cause.Message, cause.Hint))
}

const bypassHint = "unset KUBE_CONFIG_PATHS, KUBE_TOKEN, KUBE_HOST and KUBE_CONFIG_PATH, which can bypass that block, and give the provider no token or client certificate"

// noteBypass tells `status`, since discovery drops the text of a 401. Such a
// client has no session, so the latest one's journal gets it, and only once.
func (s *process) noteBypass() {
	if open := s.sessions.open(); len(open) > 0 {
		open[0].bypassed.Do(func() {
			journal{dir: open[0].journal.dir, label: "gateway " + s.address()}.add(fault.New(fault.Refused, "a client came without a token from its exec block", bypassHint))
		})
	}
}

// handshakeLog turns a client's distrust into advice. The client has just had a
// token, so it is most likely that of the latest session.
type handshakeLog struct{ *process }

func (h handshakeLog) Write(line []byte) (int, error) {
	if open := h.sessions.open(); len(open) > 0 && bytes.Contains(line, []byte("remote error: tls")) {
		open[0].distrusted.Do(func() {
			open[0].journal.add(fault.New(fault.NoDaemon, "a client did not trust the gateway's certificate",
				"it must read "+pki.CAFile+", which a first use makes too late for itself: run it again, and on a new machine run `kube-cred gateway init` first"))
		})
	}
	return len(line), nil
}
