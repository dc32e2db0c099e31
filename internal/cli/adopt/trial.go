package adopt

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/kube/cluster"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// Trial is a user that could be switched, in both forms, so that each can be run.
type Trial struct {
	kubeconfig.User
	Before, After *api.AuthInfo
	// Program is Before's plugin as kubectl would name it, if it has one.
	Program  string
	sessions sources.SessionNames
}

// Trials leaves the file as it is. It saves the secrets that After needs, so
// [Options.SecretDir] is to be a directory that the caller removes.
func (o Options) Trials(path string) (trials []Trial, err error) {
	d, err := kubeconfig.Read(path)
	if err != nil {
		return nil, err
	}
	for _, name := range d.UserNames() {
		before := d.User(name)
		p, err := o.plan(path, name, before)
		if err != nil {
			continue // as File will report
		}
		if err := saveSecrets(p.secrets); err != nil {
			return nil, err
		}
		p.apply(d, name)
		trial := Trial{User: kubeconfig.User{File: path, Name: name}, Before: before, After: d.User(name), sessions: p.sessions}
		if before.Exec != nil {
			trial.Program = kubeconfig.CommandPath(path, before.Exec.Command)
		}
		trials = append(trials, trial)
	}
	return trials, nil
}

// Timeout is the user's own time limit, or zero.
func (t Trial) Timeout() time.Duration {
	pair, _ := timeoutOf(t.After)
	timeout, _ := time.ParseDuration(strings.TrimPrefix(pair, sources.TimeoutVariable+"="))
	return timeout
}

// Compare reports whether a cluster's two answers are one identity, and whether
// that took masking a session's name. A name is masked only where the earlier
// tool made it up: one that it keeps may be in a binding, and must stay.
func (t Trial) Compare(before, after cluster.User) (same, masked bool) {
	if alike(before, after, func(a, b string) bool { return a == b }) {
		return true, false
	} else if t.sessions.Generated == "" {
		return false, false
	}
	generated := regexp.MustCompile(`\b(?:` + t.sessions.Generated + `)\b`)
	either := `(?:` + t.sessions.Generated + `|` + t.sessions.Ours + `)`
	same = alike(before, after, func(a, b string) bool {
		parts := generated.Split(a, -1)
		for i, part := range parts {
			parts[i] = regexp.QuoteMeta(part)
		}
		matches, _ := regexp.MatchString(`^`+strings.Join(parts, either)+`$`, b)
		return matches
	})
	same = same && slices.Equal(before.Extra.CanonicalARN, after.Extra.CanonicalARN) // which has no session
	return same, same
}

// alike takes the groups in any order.
func alike(before, after cluster.User, equal func(before, after string) bool) bool {
	sorted := func(groups []string) []string { return slices.Compact(slices.Sorted(slices.Values(groups))) }
	return equal(before.Name, after.Name) && equal(before.ARN(), after.ARN()) && slices.EqualFunc(sorted(before.Groups), sorted(after.Groups), equal)
}
