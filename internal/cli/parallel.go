package cli

import (
	"fmt"
	"sync/atomic"

	"github.com/kube-cred/kube-cred/internal/api/client"
)

// maxParallel bounds a command's calls under way.
const maxParallel = 48

// inParallel returns the results in the items' order. A terminal sees the progress.
func inParallel[Item, Result any](progress *output, doing string, items []Item, work func(Item) Result) []Result {
	results, ended := make([]Result, len(items)), make(chan struct{})
	var next atomic.Int64
	for range min(maxParallel, len(items)) {
		go func() {
			for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
				results[i] = work(items[i])
				ended <- struct{}{}
			}
		}()
	}
	for done := range items {
		progress.replaceLine(fmt.Sprintf("%s: %d of %d", doing, done, len(items)))
		<-ended
	}
	progress.replaceLine("")
	return results
}

// nonInteractive keeps helper programs that run side by side from all prompting, and
// slow calls from writing over the progress.
func (s *session) nonInteractive() client.Client {
	quiet := s.client
	quiet.NonInteractive, quiet.Daemon.Quiet = true, true
	return quiet
}
