package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/target"
)

func targetsCommand() command {
	return command{
		name: "targets", operands: "[--json]", summary: "List the targets and contexts, and which need a login",
		about: `It lists the config's targets and kubectl's contexts that use kube-cred. It uses
no network, runs no helper program and starts no daemon, so a revoked login may
still show as ready.`,
		examples:       []string{"kube-cred targets", "kube-cred targets --json"},
		readsCacheFile: true,
		define: func(flags *pflag.FlagSet) action {
			asJSON := flags.Bool("json", false, "print JSON")
			return func(s *session, args []string) error {
				if len(args) > 0 {
					return usageError("targets takes no target", "targets")
				}
				known, err := s.knownTargets()
				if listing := listingOf(known); *asJSON {
					printJSON(s.stdout, listing)
				} else if len(listing.Targets) == 0 && s.usesSidecar() {
					s.stdout.printf("A sidecar does not list its targets. `kube-cred status` shows those that it\nholds for you.\n")
				} else if len(listing.Targets) > 0 || err == nil {
					printListing(s.stdout, listing.Targets)
				}
				return err
			}
		},
	}
}

// The kinds of a [knownTarget].
const (
	kindTarget  = "target"
	kindContext = "context"
)

// knownTarget is one of the config's targets, or a context that uses kube-cred.
type knownTarget struct {
	name, kind string
	isCurrent  bool
	// session acts for it, unless err is set.
	session *session
	ref     target.Ref
	err     error
}

// knownTargets returns what it can, beside an error for a file that it cannot read.
func (s *session) knownTargets() (known []knownTarget, err error) {
	c := s.client.Caller()
	config, err := new(target.Resolver).Load(c, target.ConfigPaths(c, s.config))
	if err == nil {
		for _, name := range config.Names() {
			known = append(known, knownTarget{name: name, kind: kindTarget, session: s, ref: target.Ref{Name: name, Config: s.config}})
		}
	} else if errors.Is(err, fs.ErrNotExist) && s.config == "" && target.ConfigValue(c) == "" {
		err = nil
	}
	view, viewErr := kubeconfig.Load(kubeconfig.Files())
	if viewErr != nil {
		return known, errors.Join(err, viewErr)
	}
	for _, context := range view.Contexts() {
		k := knownTarget{name: context.Name, kind: kindContext, isCurrent: context.Name == view.Current()}
		k.session, k.ref, k.err = s.inContext(context)
		known = append(known, k)
	}
	return known, err
}

func noKnownTargets() error {
	return fault.New(fault.Usage, "there are no targets, and no context uses kube-cred", "`kube-cred adopt` switches kubectl's contexts, and `kube-cred clusters` finds new ones")
}

// listing is what `targets --json` prints.
type listing struct {
	Targets []listed `json:"targets"`
}

type listed struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Current bool   `json:"current,omitempty"`
	Source  string `json:"source"`
	api.Readiness
}

func listingOf(known []knownTarget) listing {
	rows := make([]listed, len(known))
	var resolver target.Resolver
	for i, k := range known {
		rows[i] = listed{Name: k.name, Kind: k.kind, Current: k.isCurrent, Source: k.ref.Source}
		if k.err != nil {
			rows[i].Readiness = api.ReadinessAfter(k.err)
			continue
		}
		if t, err := resolver.Resolve(k.session.client.Caller(), k.ref); err == nil {
			rows[i].Source = t.Spec.Source
		}
		rows[i].Readiness = k.session.client.Readiness(k.ref.Args())
		rows[i].Credential = "" // which may not exist
	}
	return listing{rows}
}

// printListing puts the name last, where any length fits.
func printListing(out *output, rows []listed) {
	if len(rows) == 0 {
		out.printf("There are none. `kube-cred adopt` switches kubectl's contexts to kube-cred, and\n`kube-cred clusters` finds new ones.\n")
		return
	}
	sourceWidth := len("SOURCE")
	for _, row := range rows {
		sourceWidth = max(sourceWidth, len(row.Source))
	}
	line := func(state, source, kind, name string) string {
		return fmt.Sprintf("%-11s  %-*s  %-7s  %s", state, sourceWidth, source, kind, name)
	}
	out.printf("%s\n", out.paint(bold, line("STATE", "SOURCE", "KIND", "NAME")))
	for _, row := range rows {
		name := printable(row.Name)
		if row.Current {
			name += " (current)"
		}
		out.printf("%s\n", line(strings.ReplaceAll(string(row.State), "-", " "), cmp.Or(row.Source, "-"), row.Kind, name))
		if row.Problem != nil && row.State != api.NeedsLogin {
			printProblem(out, 2, row.Problem.Message, row.Problem.Hint)
		}
	}
}
