package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/cluster"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/target"
)

const (
	// maxSkew is well within the minute that an expiry's margin allows for.
	maxSkew = 30 * time.Second
	// longLife is past anything that a role's author is likely to have chosen.
	longLife = 7 * 24 * time.Hour

	notOnPath = "kube-cred is not on PATH, where kubectl and Terraform look for it: add its directory"

	skipsTLS           = "it skips TLS verification, which kube-cred never does"
	sendsOwnCredential = "kubectl sends the user's own token, password or certificate instead"
)

func doctorCommand() command {
	return command{
		name: "doctor", operands: "[TARGET | --all] [--json]", summary: "Check each step from login to cluster, and name the fault",
		about: `The steps are daemon, login, source, endpoint, TLS, and who the cluster says you
are. It also warns of common mistakes, such as a leftover KUBE_TOKEN. The exit
code is the failing step's. With no target, it takes kubectl's current context.
With --all, it prints a row for each context and named target, and exits with
the first failure's code.`,
		examples:    []string{"kube-cred doctor", "kube-cred doctor --all", "kube-cred doctor prod", "kube-cred doctor eks --cluster-name demo"},
		takesTarget: true, takesCurrentContext: true,
		define: func(flags *pflag.FlagSet) action {
			all := flags.Bool("all", false, "check every context and named target, side by side")
			asJSON := flags.Bool("json", false, "print JSON")
			return func(s *session, args []string) error {
				switch {
				case *all && (len(args) > 0 || s.choice.isNamed()):
					return usageError("--all takes no target", "doctor")
				case *all:
					return s.doctorAll(*asJSON)
				case *asJSON:
					return s.doctorAsJSON(args)
				}
				return doctor(s, args)
			}
		},
	}
}

// findings is what the steps so far have found.
type findings struct {
	*session
	args     []string
	target   api.Description
	login    api.LoginResult
	access   api.Access
	user     cluster.User
	warnings []string
}

// errSkipped ends the examination without a failure.
var errSkipped = errors.New("skipped")

func doctor(s *session, args []string) error {
	ref, err := s.ref(args)
	if err != nil {
		return err
	}
	e := &findings{session: s, args: ref.Args(), warnings: environmentTraps()}
	if s.context != nil {
		s.stdout.printf("context %s\n", printable(s.context.Name))
		if err := s.context.CheckExec(); err != nil {
			return err
		}
	}
	err = e.printSteps()
	for _, warning := range e.warnings {
		s.stdout.printIndented(s.stdout.paint(yellow, "warn")+"  ", 6, warning)
	}
	return err
}

type doctorStep struct {
	name string
	run  func() (finding string, err error)
}

// nameAfter does not blame TLS for a server that was never reached.
func (s doctorStep) nameAfter(err error) string {
	if failure, ok := errors.AsType[*net.OpError](err); ok && s.name == stepTLS && (failure.Op == "dial" || failure.Op == "proxyconnect") {
		return "connect"
	}
	return s.name
}

const stepTLS = "TLS"

func (e *findings) steps() []doctorStep {
	return []doctorStep{
		{"daemon", e.checkDaemon}, {"login", e.checkLogin}, {"source", e.checkSource},
		{"endpoint", e.checkEndpoint}, {stepTLS, e.checkTLS}, {"identity", e.checkIdentity},
	}
}

func (e *findings) printSteps() error {
	out := e.stdout
	for _, check := range e.steps() {
		began := time.Now()
		finding, err := check.run()
		cells := fmt.Sprintf("  %-8s %6d ms  ", check.nameAfter(err), time.Since(began).Milliseconds())
		indent := len("FAIL") + len(cells)
		switch {
		case errors.Is(err, errSkipped):
			out.printIndented(out.paint(faint, "skip")+cells, indent, finding)
			return nil
		case err != nil:
			out.printf("%s%s\n", out.paint(red, "FAIL"), strings.TrimRight(cells, " "))
			return fmt.Errorf("the %s step failed: %w", check.nameAfter(err), err)
		}
		out.printIndented(out.paint(green, "ok  ")+cells, indent, finding)
	}
	return nil
}

func environmentTraps() (warnings []string) {
	for _, name := range overridingVariables {
		if os.Getenv(name) != "" {
			warnings = append(warnings, name+" is set, and silently wins over a kubeconfig or exec block: unset it, or use `kube-cred run`")
		}
	}
	if _, err := exec.LookPath(kubeconfig.Command); err != nil {
		warnings = append(warnings, notOnPath)
	}
	return warnings
}

func (e *findings) checkDaemon() (string, error) {
	if plugin.NoDaemon() {
		return "none: KUBE_CRED_NO_DAEMON is set", nil
	}
	info, err := e.client.Control(api.OpPing)
	return describeDaemon(info), err
}

func (e *findings) checkLogin() (finding string, err error) {
	if e.context != nil && e.context.HasOwnCredential {
		return sendsOwnCredential, errSkipped
	}
	if e.target, err = e.client.Describe(e.args); err != nil {
		return "", err
	}
	e.warnings = append(e.warnings, e.target.Warnings...)
	e.login, err = e.client.Login(e.args, api.LoginRequest{})
	finding = e.login.Subject
	if e.login.Origin != "" {
		finding = strings.TrimPrefix(finding+", from "+e.login.Origin, ", ")
	}
	return cmp.Or(finding, "made by the daemon"), err
}

func (e *findings) checkSource() (finding string, err error) {
	if e.access, err = e.client.Access(e.args, api.AccessRequest{}); err != nil {
		return "", err
	}
	credential, kind := e.access.Credential, "token"
	if credential.Certificate != "" {
		kind = "client certificate"
	}
	end := credential.Claims().End
	source, _ := target.LookupSource(e.target.Source)
	if life := time.Until(end); life > longLife && source.ShortenHint != "" {
		e.warnings = append(e.warnings, fmt.Sprintf("the source issued a %s that lasts %s, and revoking it may not end its access: %s", kind, shortDuration(life), source.ShortenHint))
	}
	return fmt.Sprintf("a %s from %s, good for %s", kind, e.target.Source, shortDuration(time.Until(credential.Expires))), nil
}

func (e *findings) checkEndpoint() (finding string, err error) {
	switch {
	case e.context == nil && !e.login.FindsEndpoint:
		return "the target does not say where its cluster is; add --server to check the rest", errSkipped
	case e.context == nil:
		e.access.Endpoint, err = e.client.Endpoint(e.args)
	case e.context.SkipsTLS:
		return skipsTLS, errSkipped
	default:
		if e.access.Endpoint, err = e.context.Endpoint, e.context.ClusterProblem; err == nil && e.login.FindsEndpoint {
			e.warnIfMoved()
		}
	}
	return e.access.Endpoint.Server, err
}

// warnIfMoved compares a context's server with the one that its source finds.
func (e *findings) warnIfMoved() {
	found, err := e.client.Discover(e.args)
	if err == nil && !kube.SameServer(found.Server, e.access.Endpoint.Server) {
		e.warnings = append(e.warnings, "the source now finds the cluster at "+found.Server+", not at the context's server: if it was made anew, write the context again with `kube-cred kubeconfig --merge`")
	}
}

func (e *findings) checkTLS() (string, error) {
	ctx, done := e.waitingForCluster()
	defer done()
	resp, err := cluster.Do(ctx, e.access.Endpoint, kube.Credential{}, http.MethodGet, "/version", "")
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if theirs, err := http.ParseTime(resp.Header.Get("Date")); err == nil && time.Since(theirs).Abs() > maxSkew {
		e.warnings = append(e.warnings, "this machine's clock is "+shortDuration(time.Since(theirs).Abs())+" off the cluster's, so credentials seem expired or not yet valid: turn on time synchronisation")
	}
	trust := "the target's CA"
	if e.access.Endpoint.CA == "" {
		trust = "the system's roots"
	}
	return tls.VersionName(resp.TLS.Version) + ", verified by " + trust, nil
}

func (e *findings) checkIdentity() (finding string, err error) {
	ctx, done := e.waitingForCluster()
	defer done()
	e.user, err = cluster.WhoAmI(ctx, e.access.Endpoint, e.access.Credential)
	if err != nil || e.context == nil || e.context.As == nil {
		return e.user.String(), err
	}
	own := e.user.Name
	e.user, err = cluster.WhoAmIAs(ctx, e.access.Endpoint, e.access.Credential, *e.context.As)
	return e.user.String() + ", impersonated by " + own, err
}

func (e *findings) waitingForCluster() (ctx context.Context, done func()) {
	ctx, cancel := context.WithTimeout(e.ctx, e.client.Daemon.Timeout)
	if e.client.Daemon.Quiet {
		return ctx, cancel
	}
	notice := time.AfterFunc(time.Second, func() { plugin.Notify("waiting for the cluster at " + e.access.Endpoint.Server) })
	return ctx, func() {
		notice.Stop()
		cancel()
	}
}
