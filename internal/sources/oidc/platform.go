package oidc

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/github"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// platformJWT is one that a CI platform gives its job, for a cluster that trusts that platform.
type platformJWT struct{ github, file, variable string }

func (p *platformJWT) flags(fs *pflag.FlagSet) {
	fs.StringVar(&p.github, "jwt-github", "", "give a JWT from GitHub Actions, for this `audience`")
	sources.PathVar(fs, &p.file, "jwt-file", "give the JWT in this `file`")
	fs.StringVar(&p.variable, "jwt-env", "", "give the JWT in the variable of this `name`")
}

func (p *platformJWT) given() int {
	return len(slices.DeleteFunc([]string{p.github, p.file, p.variable}, func(setting string) bool { return setting == "" }))
}

// validate keeps a JWT out of the target's label, which status and logs show.
func (p *platformJWT) validate() error {
	switch {
	case strings.ContainsFunc(p.variable, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }):
		return fault.New(fault.Usage, "--jwt-env takes the name of a variable, not its value", "leave out the $, as in --jwt-env KUBE_JWT")
	case strings.HasPrefix(p.github, "eyJ") && strings.Count(p.github, ".") == 2:
		return fault.New(fault.Usage, "--jwt-github takes an audience, not a JWT", "give the audience that the cluster expects, or use --jwt-env or --jwt-file")
	}
	return nil
}

func (p *platformJWT) identify(c *caller.Caller) (identity sources.Identity, err error) {
	identity.Issue.Add("oidc", p.file, p.variable)
	if p.github != "" {
		identity.Origin = "GitHub Actions"
		return identity, github.Identify(c, &identity.Issue, p.github)
	}
	jwt, err := p.read(c)
	identity.Issue.AddSecret(jwt)
	identity.Issue.Offline, identity.MemoryOnly, identity.Origin = true, true, cmp.Or(p.file, "the variable "+p.variable)
	return identity, err
}

func (p *platformJWT) read(c *caller.Caller) (string, error) {
	if p.file != "" {
		return sources.ReadSecret(c, p.file, "--jwt-file")
	}
	jwt := strings.TrimSpace(c.Getenv(p.variable))
	if jwt == "" { // the name is not shown, in case it is the JWT itself
		return "", fault.New(fault.LoginRequired, "the variable named by --jwt-env is not set", "set it to a JWT; in GitLab, list it under the job's id_tokens")
	}
	return jwt, nil
}

func (p *platformJWT) issue(ctx context.Context, c *caller.Caller) (credential kube.Credential, err error) {
	if p.github != "" {
		credential.Token, err = github.Mint(ctx, c, p.github)
	} else {
		credential.Token, err = p.read(c)
	}
	// A sidecar's key leaves the JWT out, so it must be read again.
	credential.Stored, credential.Expires = p.github == "", credential.Claims().End
	switch {
	case err != nil:
		return kube.Credential{}, err
	case credential.Expires.IsZero() || strings.ContainsFunc(credential.Token, unicode.IsSpace):
		return kube.Credential{}, fault.New(fault.LoginRequired, "the job's token is not a JWT with an expiry", "it must be the JWT alone, on one line")
	case time.Now().After(credential.Expires):
		return kube.Credential{}, fault.New(fault.LoginRequired, "the job's JWT expired at "+credential.Expires.UTC().Format(time.RFC3339), "have the platform write a new one, or raise the job's timeout, which sets its life in GitLab")
	}
	return credential, nil
}
