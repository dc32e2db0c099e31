package portserver

import (
	"os"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/rundir"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// runWatch answers to a run of our provider for the requests that a session's
// client may lose unseen. It writes the bad news ahead and takes it back, so the
// run fails even if this process is killed. Outside a run it writes nothing.
type runWatch struct {
	dir rundir.Dir

	mu sync.Mutex
	// unreached stands from the first token to the first request.
	unreached string
	reached   bool
	// risk stands while there are holds.
	risk  *os.File
	holds int
}

// gaveToken is for client-go, which asks for a token only to send a request.
func (w *runWatch) gaveToken(address string) {
	if w.dir == "" {
		return
	}
	time.AfterFunc(tokenLife, w.hold()) // until then, the client would not restart this gateway
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.reached && w.unreached == "" {
		w.unreached = w.dir.Add(rundir.Failure, fault.New(fault.NoDaemon, "a provider got a token for the gateway at "+address+", and its request never arrived",
			"take its `host` from gateway_host and its CA from gateway_ca, and unset KUBE_PROXY_URL and KUBE_TLS_SERVER_NAME"))
	}
}

func (w *runWatch) sawRequest() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.reached && w.unreached != "" {
		_ = os.Remove(w.unreached)
	}
	w.reached = true
}

// hold makes this process's death fail the run, until release is called.
func (w *runWatch) hold() (release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.holds++; w.risk == nil {
		w.risk = w.dir.Create(rundir.Risk, fault.New(fault.NoDaemon, "the gateway was killed while a provider was using it", "run Terraform again"))
		if w.risk != nil {
			sys.Lock(w.risk)
		}
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.holds--; w.holds == 0 && w.risk != nil {
			_ = os.Remove(w.risk.Name()) // before the lock ends
			_ = w.risk.Close()
			w.risk = nil
		}
	}
}
