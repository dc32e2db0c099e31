package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
)

func clustersCommand() command {
	return command{
		name: "clusters", operands: "SOURCE [--json] [--merge]", summary: "List the clusters that you can see, or add them to kubectl",
		about: `It logs in if needed. If an account or region cannot be searched, it says so and
goes on with the rest. Any other flag of the source, such as a role to assume,
applies to the search and to every context.`,
		examples: []string{
			"kube-cred clusters eks --sso-session work --all-regions --merge",
			"kube-cred clusters eks --all-profiles --region eu-west-1 --region us-east-1",
			"kube-cred clusters gke --project acme --json",
		},
		words: searchableSources(), sourceFlags: searchFlags,
		define: func(flags *pflag.FlagSet) action {
			asJSON := flags.Bool("json", false, "print JSON")
			merge := flags.Bool("merge", false, "add a context for each to kubectl's file, or update it; nothing is removed")
			absolute := flags.Bool("absolute", false, "with --merge, name kube-cred by its full path, for Lens and IDEs")
			noBrowser := flags.Bool("no-browser", false, "to log in, print the page's address instead of opening it")
			return func(s *session, args []string) error {
				if *absolute && !*merge {
					return usageError("--absolute goes with --merge", "clusters")
				}
				search, scopes, err := s.newSearch(args)
				if err != nil {
					return err
				}
				search.logins.noBrowser = *noBrowser
				if err := search.run(scopes); err != nil {
					return err
				}
				if *merge {
					err = search.merge(*absolute)
				}
				search.print(*asJSON, *merge)
				return cmp.Or(err, search.failure())
			}
		},
	}
}

func searchableSources() (names []string) {
	for _, source := range target.Sources() {
		if source.Search != nil {
			names = append(names, source.Name)
		}
	}
	return names
}

func searchFlags(source sources.Definition) *pflag.FlagSet {
	flags := target.NewFlagSet()
	if source.Search != nil {
		source.Search().Flags(flags)
	}
	return flags
}

// newSearch reads SOURCE [flags], and returns the scopes to start from.
func (s *session) newSearch(args []string) (*clusterSearch, []sources.Scope, error) {
	source, _ := target.LookupSource(append(args, "")[0])
	if source.Search == nil {
		return nil, nil, usageError("clusters needs one of the sources "+strings.Join(searchableSources(), ", "), "clusters")
	}
	start, flags := source.Search(), target.NewFlagSet()
	start.Flags(flags)
	settings, err := target.TakeFlags(args[1:], flags)
	if err != nil {
		return nil, nil, err
	}
	scopes, err := start.Scopes(s.client.Caller())
	if err != nil {
		return nil, nil, err
	}
	for _, word := range settings {
		if name, _, _ := strings.Cut(word, "="); strings.HasPrefix(name, "--") && (slices.Contains(scopes[0].Placeholders, name) || slices.Contains(endpointFlags(), name)) {
			return nil, nil, usageError(name+" is about one cluster, and clusters finds them all", "clusters")
		}
	}
	for i := range scopes {
		scopes[i].Settings = slices.Concat(scopes[i].Settings, settings)
	}
	search := &clusterSearch{session: s, source: source.Name, logins: newLoginRun()}
	_, err = new(target.Resolver).Resolve(s.client.Caller(), search.refOf(scopes[0]))
	return search, scopes, withOwnFlagHint(err, settings, flags)
}

func endpointFlags() []string {
	return []string{"--server", "--certificate-authority", "--certificate-authority-data"}
}
