package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/cli/adopt"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/cluster"
	"github.com/kube-cred/kube-cred/internal/kube/execcred"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
)

const loginFlagHint = "add --login in a terminal, to let both tools log you in"

// verification is the check of one run of `adopt --verify`.
type verification struct {
	*session
	view        *kubeconfig.View
	comparisons []comparison
	logins      *loginRun
	// plugins bounds the old plugins under way, which are slow to start and would time out in a crowd.
	plugins chan struct{}
	// edited says that a user was no longer the one that had been checked.
	edited bool
}

// comparison is what one context's cluster says of a user, before and after.
type comparison struct {
	trial *adopt.Trial
	// context is empty for a user that has none.
	context       string
	before, after cluster.User
	same, masked  bool
	// server is the cluster's, and caveat says how kubectl's identity there is not the one compared.
	server, caveat string
	// err says why it could not be checked, and needsPerson that --login may mend that.
	err         error
	needsPerson bool
}

// verifyAll checks every context of each user, since a switch changes them all.
func (a *adoption) verifyAll(s *session, files []string, chosen map[string]map[string]bool) (*verification, error) {
	view, err := kubeconfig.Load(files)
	if err != nil {
		return nil, err
	}
	options := a.Options
	if options.SecretDir, err = scratchDir(); err != nil {
		return nil, fault.Wrap(fault.Other, err, "cannot make a temporary directory", "set TMPDIR to one that you can write to")
	}
	defer sys.RemoveAll(options.SecretDir) //nolint:errcheck // it is private, and temporary
	v := &verification{session: s, view: view, logins: newLoginRun(), plugins: make(chan struct{}, 2*runtime.NumCPU())}
	contexts := view.ContextsByUser()
	for _, file := range files {
		options.Only = chosen[file]
		trials, err := options.Trials(file)
		if err != nil {
			return nil, err
		}
		for i, trial := range trials {
			for _, name := range contexts[trial.User] {
				v.comparisons = append(v.comparisons, comparison{trial: &trials[i], context: name})
			}
			if len(contexts[trial.User]) == 0 {
				v.comparisons = append(v.comparisons, comparison{trial: &trials[i]})
			}
		}
	}
	v.comparisons = inParallel(s.stderr, "verifying", v.comparisons, func(c comparison) comparison { return v.compare(c, false) })
	for i, c := range v.comparisons {
		if a.login && c.needsPerson {
			s.stderr.note("verifying %s", printable(c.context))
			if v.comparisons[i] = v.compare(c, true); errors.Is(v.comparisons[i].err, errInterrupted) {
				return nil, errInterrupted
			}
		}
	}
	return v, nil
}

// scratchDir is beside the socket if it can be, where a secret that a killed run leaves goes at logout.
func scratchDir() (string, error) {
	parent := ipc.Dir(ipc.PersonalSocket())
	if ipc.MakePrivateDir(parent) != nil {
		parent = ""
	}
	return os.MkdirTemp(parent, "verify-")
}

// compare asks about kube-cred first, which never prompts unasked. The old plugin
// runs only once that has shown the login and the cluster to work.
func (v *verification) compare(c comparison, withPerson bool) comparison {
	c.needsPerson = false
	if c.context == "" {
		c.err = fault.New(fault.NotFound, "no context uses it, so there is no cluster to ask", "add a context, or switch it without --verify")
		return c
	}
	s, ref, err := v.inContext(v.view.ContextWith(c.context, c.trial.After.Exec))
	if c.err = cmp.Or(err, hasOldCredential(c.trial)); c.err != nil {
		return c
	} else if s.context.SkipsTLS {
		c.err = fault.New(fault.Refused, skipsTLS, "give its cluster a CA, or switch it without --verify")
		return c
	} else if c.err = s.context.ClusterProblem; c.err != nil {
		return c
	}
	c.server, c.caveat = s.context.Endpoint.Server, caveatOf(s.context)
	s.client.Daemon.Timeout = max(s.client.Daemon.Timeout, c.trial.Timeout())
	if !withPerson {
		if s.client = s.nonInteractive(); c.trial.Program != "" && s.mayNeedPerson(ref) {
			c.needsPerson, c.err = true, fault.New(fault.LoginRequired, "its plugin may open a browser or ask for a code, so it was not run", loginFlagHint)
			return c
		}
	}
	if c.after, err = v.newUser(s, ref, withPerson); err != nil {
		if c.err = fmt.Errorf("with kube-cred: %w", s.withKubeconfigHint(err)); fault.IsAbout(err, fault.InteractiveLogin) && !withPerson {
			c.needsPerson, c.err = true, fault.New(fault.LoginRequired, "a login is needed: "+err.Error(), loginFlagHint)
		}
		return c
	}
	if c.before, err = v.oldUser(c, s.client.Daemon.Timeout, withPerson); err != nil {
		c.err = fmt.Errorf("as it is now: %w", s.withKubeconfigHint(err))
		return c
	}
	c.same, c.masked = c.trial.Compare(c.before, c.after)
	return c
}

func caveatOf(context *kubeconfig.Context) string {
	switch {
	case context.HasOwnCredential:
		return "compared by its plugin, but " + sendsOwnCredential
	case context.As != nil:
		return "compared before it impersonates " + cmp.Or(context.As.UserName, "another user")
	}
	return ""
}

// savedIDToken is what kubectl's own OIDC support sends.
func savedIDToken(trial *adopt.Trial) string { return trial.Before.AuthProvider.Config["id-token"] }

func hasOldCredential(trial *adopt.Trial) error {
	if trial.Program != "" {
		return nil
	}
	saved := kube.Credential{Token: savedIDToken(trial)}
	if saved.Token == "" {
		return fault.New(fault.NotFound, "its auth-provider has no plugin to run and no ID token to compare with", "switch it without --verify, and see who you are with `kube-cred doctor --all`")
	} else if end := saved.Claims().End; !end.IsZero() && end.Before(time.Now()) {
		return fault.New(fault.LoginRequired, "its saved ID token has expired", "use kubectl in this context, which renews it, and run this again")
	}
	return nil
}

// mayNeedPerson reports whether the tool that a target replaces could prompt. It
// has a login of its own, whatever kube-cred holds, and of another program we know nothing.
func (s *session) mayNeedPerson(ref target.Ref) bool {
	c := s.client.Caller()
	t, err := new(target.Resolver).Resolve(c, ref)
	if err != nil {
		return false // the call reports it, before any plugin runs
	}
	_, isPlugin := t.Source.(sources.Plugin)
	identity, _ := t.Source.Identify(c)
	return isPlugin || identity.InteractiveLogin || identity.Helper != nil && identity.Helper.Prompts
}

func (v *verification) newUser(s *session, ref target.Ref, withPerson bool) (cluster.User, error) {
	access, err := s.client.Access(ref.Args(), api.AccessRequest{})
	if withPerson && fault.IsAbout(err, fault.InteractiveLogin) {
		if _, err = s.logIn(ref, v.logins); err == nil {
			access, err = s.client.Access(ref.Args(), api.AccessRequest{})
		}
	}
	if err != nil {
		return cluster.User{}, err
	}
	return v.whoIs(s.context.Endpoint, access.Credential)
}

func (v *verification) oldUser(c comparison, timeout time.Duration, withPerson bool) (cluster.User, error) {
	if c.trial.Program == "" {
		return v.whoIs(v.view.ContextWith(c.context, c.trial.After.Exec).Endpoint, kube.Credential{Token: savedIDToken(c.trial)})
	}
	old := v.view.ContextWith(c.context, c.trial.Before.Exec)
	program, err := exec.LookPath(c.trial.Program) // on kubectl's PATH, and not the exec block's
	if err != nil {
		return cluster.User{}, fault.New(fault.NotFound, fmt.Sprintf("its plugin %q was not found", c.trial.Program), "install it, or switch the user without --verify")
	}
	request := execcred.Variable + "=" + execcred.Request{APIVersion: c.trial.After.Exec.APIVersion, Interactive: withPerson, Cluster: old.Cluster}.String()
	output, err := v.runPlugin(v.client.In(old).Caller(), append([]string{program}, old.Args...), request, timeout, withPerson)
	if err != nil {
		return cluster.User{}, err
	}
	credential, err := execcred.ParseAnswer(filepath.Base(program), output)
	if err != nil {
		return cluster.User{}, err
	}
	return v.whoIs(old.Endpoint, credential)
}

// runPlugin gives it the whole environment, as kubectl does and kube-cred does not.
func (v *verification) runPlugin(c *caller.Caller, argv []string, request string, timeout time.Duration, withPerson bool) ([]byte, error) {
	environ, _ := c.Process()
	environ = append(slices.DeleteFunc(slices.Clone(environ), func(pair string) bool { return strings.HasPrefix(pair, execcred.Variable+"=") }), request)
	if withPerson {
		outcome := plugin.RunProgram(&ipc.Response{Program: argv, Env: environ, Interactive: true}, c.Path("."), time.Now().Add(personTimeout))
		if outcome.Err != nil {
			return nil, fault.New(outcome.Err.Code, outcome.Err.Message, "see its messages above, and try again")
		}
		return []byte(outcome.Output), nil
	}
	v.plugins <- struct{}{}
	defer func() { <-v.plugins }()
	ctx, cancel := context.WithTimeout(v.ctx, timeout)
	defer cancel()
	return c.RunHelper(ctx, argv, environ, "`kubectl auth whoami` in this context shows its messages")
}

func (v *verification) whoIs(endpoint kube.Endpoint, credential kube.Credential) (cluster.User, error) {
	ctx, cancel := context.WithTimeout(v.ctx, v.client.Daemon.Timeout)
	defer cancel()
	return cluster.WhoAmI(ctx, endpoint, credential)
}
