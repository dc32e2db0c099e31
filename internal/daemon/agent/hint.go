package agent

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

const noLoginInSidecar = "a sidecar cannot ask anybody: give this target a login that needs no person, such as a JWT or a client secret"

// withLoginHint adds the login command to an error that a person's login would
// fix.
func (a *Agent) withLoginHint(err error, r *resolvedTarget, c *caller.Caller) error {
	failure := fault.From(err)
	if a.sidecar != nil {
		if !strings.Contains(failure.Hint, fault.LoginHint) && (failure.About != fault.InteractiveLogin || r.plan == nil || !r.plan.Identity.InteractiveLogin) {
			return err
		}
		failure.Hint = noLoginInSidecar
		return failure
	}
	if failure.About == fault.EndedLogin && r.plan != nil && r.plan.Identity.InteractiveLogin {
		failure.About = fault.InteractiveLogin
	}
	switch {
	case strings.Contains(failure.Hint, fault.LoginHint):
		failure.Hint = strings.Replace(failure.Hint, fault.LoginHint, loginHint(r, c.Fresh()), 1)
	case failure.About == fault.InteractiveLogin:
		failure.Hint = loginHint(r, c.Fresh())
	default:
		return err
	}
	return failure
}

// choosesIdentity matches the variables that name a profile, a file or a server.
// Any other may hold a secret.
var choosesIdentity = regexp.MustCompile(`(_PROFILE|CONFIG|_CONFIG_(FILE|NAME|DIR)|_CREDENTIALS_FILE|_ACCOUNT|_ADDR|_NAMESPACE|_CACERT|_CA_BUNDLE)$`)

// loginHint returns a login command that selects the same identity in another
// shell, which lacks the variables that an exec block or a command line set.
func loginHint(r *resolvedTarget, c *caller.Caller) string {
	words := r.target.ExecArgs(false)
	if r.ref.Name != "" && !slices.Contains(target.SourceNames(), r.ref.Name) {
		words = words[1:]
	}
	if r.ref.Config != "" {
		words = append(words, "--config", r.ref.Config)
	} else if r.ref.Name != "" {
		c.Getenv(target.ConfigVariable)
	}
	_, _ = r.target.Source.Identify(c) // for what it looks at
	names := c.Trace().Variables()
	_, isPlugin := r.target.Source.(sources.Plugin)
	mayHoldSecret := isPlugin && len(r.ref.Settings) > 0 // in another program's arguments
	context := contextOf(r.ref, c)
	if context == nil && mayHoldSecret {
		return fault.LoginHint
	}
	if context != nil && (len(context.Env) > 0 || mayHoldSecret) {
		words = []string{"--kube-context", context.Name}
		names = slices.DeleteFunc(append(names, "KUBECONFIG"), func(name string) bool {
			return slices.ContainsFunc(context.Env, func(v kubeconfig.Variable) bool { return caller.SameVariable(v.Name, name) })
		})
	}
	var variables []string
	for _, name := range names {
		value := c.Getenv(name)
		hasPassword := strings.Contains(value, "://") && strings.Contains(value, "@")
		if value != "" && choosesIdentity.MatchString(name) && !hasPassword {
			variables = append(variables, name+"="+value)
		}
	}
	return "run `" + shell.Command(variables, slices.Concat([]string{"kube-cred", "login"}, words)...) + "` in a terminal"
}

// contextOf returns a context that makes this very call: the one that sets the most
// of its variables.
func contextOf(ref target.Ref, c *caller.Caller) (best *kubeconfig.Context) {
	view, err := kubeconfig.Load(kubeconfig.FilesOf(c))
	if err != nil {
		return nil
	}
	for _, context := range view.Contexts() {
		own, err := target.ParseRef(context.Args)
		differs := slices.ContainsFunc(context.Env, func(v kubeconfig.Variable) bool { return c.Getenv(v.Name) != v.Value })
		if err != nil || differs || !slices.Equal(own.Args(), ref.Args()) {
			continue
		}
		if best == nil || len(context.Env) > len(best.Env) || len(context.Env) == len(best.Env) && context.Name == view.Current() {
			best = context
		}
	}
	return best
}
