package gateway

import (
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// typingWait is how long the provider may take from discovery to the CRD list.
const typingWait = time.Second

// manifestWatch guesses whether a plan has failed on a kind that is neither
// installed nor declared. The provider decides that by itself from discovery,
// and never says which kind it looked for.
type manifestWatch struct {
	// suspect, if set, is called once if the requests make it likely.
	suspect func(*fault.Error)
	// discovered, typed and ahead say that the provider has looked for kinds, has
	// gone on to the type of one, and was answered by the snapshot.
	discovered, typed, fromSnapshot atomic.Bool
}

func (w *manifestWatch) sawDiscovery() {
	if !w.discovered.Swap(true) && w.suspect != nil {
		time.AfterFunc(typingWait, func() {
			if !w.typed.Load() || w.fromSnapshot.Load() {
				w.suspect(undeclaredHint())
			}
		})
	}
}

// UndeclaredHint returns advice for a command that has failed, or nil if it
// planned no manifest.
func (g *Gateway) UndeclaredHint() *fault.Error {
	if !g.manifests.discovered.Load() {
		return nil
	}
	return undeclaredHint()
}

func undeclaredHint() *fault.Error {
	return Notice(`note: if Terraform says "no matches for kind", that kind's CRD is not installed yet`,
		"to plan it before then, give its CRD file or its chart to --crds")
}
