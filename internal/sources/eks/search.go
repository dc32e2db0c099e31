package eks

import (
	"encoding/json"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/awsauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// The kinds of query. Each leads to the next.
const (
	querySession  = "session"
	queryAccount  = "account"
	queryIdentity = "identity"
	queryRegion   = "region"
)

// filter is what the flags ask for, on its way from scope to scope.
type filter struct {
	Regions, Accounts, Roles []string
	AllRegions               bool
	// Account is known from the identity's scope on.
	Account string
}

func (f filter) query(kind, name string) sources.Query {
	data, _ := json.Marshal(f) // only strings
	return sources.Query{Kind: kind, Name: name, Data: data, SavedLoginOnly: kind == querySession || kind == queryAccount}
}

// scope gives the target a region, so that a login stays in that partition.
func (f filter) scope(kind, identity string, settings ...string) sources.Scope {
	scope := sources.Scope{Identity: identity, Settings: settings, Query: f.query(kind, ""), Placeholders: []string{"--cluster-name", sources.Placeholder}}
	if len(f.Regions) > 0 {
		scope.Placeholders = append(scope.Placeholders, "--region", f.Regions[0])
	}
	if kind == querySession {
		scope.Placeholders = append(scope.Placeholders, "--account", "000000000000")
	}
	if scope.Query.SavedLoginOnly {
		scope.Placeholders = append(scope.Placeholders, "--sso-role", sources.Placeholder)
	}
	return scope
}

type search struct {
	filter
	profiles, sessions []string
	allProfiles        bool
}

func (s *search) Flags(fs *pflag.FlagSet) {
	fs.StringArrayVar(&s.profiles, "profile", nil, "search as this `profile`; may be repeated")
	fs.BoolVar(&s.allProfiles, "all-profiles", false, "search as every profile that has credentials")
	fs.StringArrayVar(&s.sessions, "sso-session", nil, "search as every role in every account of the sso-session with this `name`; may be repeated")
	fs.StringSliceVar(&s.Roles, "sso-role", nil, "take only the roles with this `name`; may be repeated")
	fs.StringSliceVar(&s.Accounts, "account", nil, "search only the account with this `ID`; may be repeated")
	fs.StringSliceVar(&s.Regions, "region", nil, "search this `region`; may be repeated (default the configured one, else all)")
	fs.BoolVar(&s.AllRegions, "all-regions", false, "search every region")
}

func (s *search) Scopes(c *caller.Caller) (scopes []sources.Scope, err error) {
	for _, region := range s.Regions {
		if meant := rehyphenated(region); meant != region {
			return nil, fault.New(fault.Usage, "AWS has no region "+region, "did you mean "+meant+"?")
		}
	}
	profiles := s.profiles
	switch {
	case len(s.Roles) > 0 && len(s.sessions) == 0:
		return nil, fault.New(fault.Usage, "--sso-role picks among the roles of an SSO session, and none is named", "add --sso-session")
	case slices.ContainsFunc(s.Regions, func(region string) bool { return region == "" || !awsauth.IsRegion(region) }):
		return nil, fault.New(fault.Usage, "a --region is empty, or holds more than letters, digits and hyphens", "write it like eu-west-1, or use --all-regions")
	case slices.Contains(slices.Concat(profiles, s.sessions), ""):
		return nil, fault.New(fault.Usage, "a --profile or --sso-session is empty", "follow it with a name from ~/.aws/config")
	case slices.ContainsFunc(s.Accounts, func(id string) bool { return !isAccount(id) }):
		return nil, notAnAccount()
	case s.allProfiles:
		all, err := awsauth.Profiles(c)
		if err != nil {
			return nil, err
		} else if profiles = append(all, profiles...); len(profiles)+len(s.sessions) == 0 {
			return nil, fault.New(fault.Usage, "no AWS profile has credentials", "add one to ~/.aws/config, or use --sso-session")
		}
	}
	for _, name := range profiles {
		scopes = append(scopes, s.scope(queryIdentity, "profile "+name, "--profile", name))
	}
	for _, name := range s.sessions {
		scopes = append(scopes, s.scope(querySession, "SSO session "+name, "--sso-session", name))
	}
	if len(scopes) == 0 {
		own := s.scope(queryIdentity, "this shell's AWS identity")
		own.Alternative = "search with --sso-session NAME or --all-profiles"
		scopes = append(scopes, own)
	}
	return scopes, nil
}
