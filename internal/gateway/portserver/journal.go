package portserver

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/rundir"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

const (
	journalFile = "gateway-errors.jsonl"
	// The journal is begun anew at maxJournal. Its latest maxShown entries are
	// shown for keptFor.
	maxJournal = 256 << 10
	maxShown   = 10
	keptFor    = 24 * time.Hour
)

// journal keeps what a run would have been told, for `kube-cred status`. It is a
// file beside the caller's own daemon, since it must outlast this process, and a
// sidecar's job or a caller with no daemon needs it too.
type journal struct {
	dir, label string
	// run, if set, shows the warnings when it ends.
	run rundir.Dir
}

func journalOf(c *caller.Caller, label string) journal {
	return journal{dir: ipc.Dir(ipc.PersonalSocketOf(c.Fresh().Getenv)), label: label}
}

func (j journal) tell(message string) { j.add(gateway.Notice(message, "")) }

// add ignores a failure to write, as there is nowhere to report it.
func (j journal) add(failure *fault.Error) {
	if warning, is := strings.CutPrefix(failure.Message, "warning: "); is {
		j.run.Add(rundir.Warning, gateway.Notice(warning, failure.Hint))
	}
	if ipc.MakePrivateDir(j.dir) != nil {
		return
	}
	file, err := os.OpenFile(filepath.Join(j.dir, journalFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxJournal {
		_ = os.Truncate(file.Name(), 0) // on Windows, what only appends cannot
	}
	_ = json.NewEncoder(file).Encode(api.Failure{Time: time.Now().UTC(), Target: j.label, Code: failure.Code, Message: failure.Message, Hint: failure.Hint, Count: 1})
}

// noteCluster warns if a target is another cluster than when it was last used
// in that directory. Each of Terraform's phases is a client of its own, so none
// of them sees both.
func (j journal) noteCluster(args []string, dir string, found kube.Endpoint) {
	path := filepath.Join(j.dir, fmt.Sprintf("gateway-cluster-%.8x", sha256.Sum256([]byte(shell.POSIX(append(args, dir)...)))))
	if found.Server == "" || ipc.MakePrivateDir(j.dir) != nil {
		_ = os.Remove(path) // a cluster that was destroyed is created, and not replaced
		return
	}
	var last kube.Endpoint
	text, _ := os.ReadFile(path)
	if json.Unmarshal(text, &last) == nil && !last.SameCluster(found) {
		j.add(gateway.ReplacedWarning(j.label))
	}
	if text, err := json.Marshal(kube.Endpoint{Server: found.Server, CA: found.CA}); err == nil {
		_ = os.WriteFile(path, text, 0o600)
	}
}

// Errors returns what the caller's gateways have kept, newest first.
func Errors(c *caller.Caller) (latest []api.Failure) {
	j := journalOf(c, "")
	if !sys.IsPrivate(j.dir) {
		return nil
	}
	text, _ := c.ReadFile(filepath.Join(j.dir, journalFile)) // there is often none
	for _, line := range slices.Backward(bytes.Split(text, []byte("\n"))) {
		var failure api.Failure
		if json.Unmarshal(line, &failure) != nil || time.Since(failure.Time) > keptFor {
			continue
		}
		if i := slices.IndexFunc(latest, func(f api.Failure) bool { return f.Target == failure.Target && f.Message == failure.Message }); i >= 0 {
			latest[i].Count++
		} else if len(latest) < maxShown {
			latest = append(latest, failure)
		}
	}
	return latest
}
