// Package eks issues tokens for Amazon EKS, in place of `aws eks get-token`.
package eks

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/awsauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// defaultSessionName is the CLI's. Trust policies and Kubernetes user names may
// depend on it.
const defaultSessionName = "EKSGetTokenAuth"

// Definition describes the eks source.
func Definition() sources.Definition {
	return sources.Definition{
		Name:    "eks",
		Summary: "A token for Amazon EKS, as from `aws eks get-token`",
		Examples: []string{
			"kube-cred eks --cluster-name prod --region eu-west-1",
			"kube-cred --region eu-west-1 eks get-token --cluster-name prod --output json",
			"kube-cred eks --cluster-name prod --role-arn arn:aws:iam::111122223333:role/deployer --jwt-github sts.amazonaws.com",
		},
		New:      func() sources.Source { return new(source) },
		FindName: findName,
		Convert:  convert,
		Search:   func() sources.Search { return new(search) },

		SavedLogins: awsauth.SavedLogins,
	}
}

type source struct {
	clusterName, clusterID string
	account                string
	aws                    awsauth.Options
	role                   awsauth.Role
	githubAudience         string
	output, query          string
}

func (s *source) Flags(fs *pflag.FlagSet) {
	fs.StringVar(&s.clusterName, "cluster-name", "", "the cluster's `name`")
	fs.StringVar(&s.clusterID, "cluster-id", "", "the `ID` of a local cluster on Outposts, in place of its name")
	fs.StringVar(&s.aws.Region, "region", "", "the cluster's `region` (default AWS_REGION, else the profile's)")
	fs.StringVar(&s.account, "account", "", "the `ID` of the cluster's AWS account; an identity in any other is refused")
	fs.StringVar(&s.aws.Profile, "profile", "", "the AWS `profile`, which then wins over exported keys")
	fs.StringVar(&s.aws.SSOSession, "sso-session", "", "in place of a profile, the `name` of an sso-session in the AWS config file; needs --account and --sso-role")
	fs.StringVar(&s.aws.SSORole, "sso-role", "", "`name` of the role to take in that account")
	fs.StringVar(&s.role.ARN, "role-arn", "", "`ARN` of a role to assume before signing")
	fs.StringVar(&s.role.ExternalID, "external-id", "", "the external `ID` that the role demands")
	fs.StringVar(&s.role.SessionName, "session-name", "", "`name` of the role's session (default "+defaultSessionName+")")
	fs.StringVar(&s.githubAudience, "jwt-github", "", "assume the role with a GitHub Actions JWT for this `audience`, usually sts.amazonaws.com")
	sources.PathVar(fs, &s.aws.CABundle, "ca-bundle", "`file` of the CAs to trust for AWS's services (default AWS_CA_BUNDLE)")
	sources.ChoiceVar(fs, &s.output, "output", "json", "`format` of the result: json, or text, which needs --query", "json", "text")
	fs.StringVar(&s.query, "query", "", "print one `field` of the ExecCredential, such as status.token")
	sources.Mark(fs, sources.AnnotationLabel, "cluster-name", "cluster-id")
	sources.Mark(fs, sources.AnnotationNotForExec, "output", "query")
	defineIgnoredFlags(fs)
}

func (s *source) Validate() error {
	switch {
	case (s.clusterName == "") == (s.clusterID == ""):
		return fault.New(fault.Usage, "eks needs exactly one of --cluster-name and --cluster-id", "pass --cluster-name, unless it is a local cluster on Outposts")
	case strings.HasPrefix(s.clusterName, "arn:"):
		return fault.New(fault.Usage, "--cluster-name is an ARN, for which the cluster would reject the token", "pass only the name, which follows cluster/")
	case strings.ContainsFunc(s.cluster(), func(r rune) bool { return r <= ' ' || r > '~' }):
		return fault.New(fault.Usage, "the cluster's name holds a space or a character outside ASCII", "pass the name as `aws eks list-clusters` shows it")
	case s.role.ARN == "" && cmp.Or(s.role.ExternalID, s.role.SessionName, s.githubAudience) != "":
		return fault.New(fault.Usage, "--external-id, --session-name and --jwt-github apply to a role, and none is given", "add --role-arn")
	case s.role.ARN != "" && !strings.HasPrefix(s.role.ARN, "arn:"):
		return fault.New(fault.Usage, "--role-arn is not an ARN", "write it as arn:aws:iam::ACCOUNT:role/NAME")
	case (s.aws.SSOSession == "") != (s.aws.SSORole == ""), s.aws.SSOSession != "" && s.account == "":
		return fault.New(fault.Usage, "--sso-session, --sso-role and --account name an identity only together", "give all three; `kube-cred clusters eks --sso-session NAME` lists them")
	case s.aws.SSOSession != "" && cmp.Or(s.aws.Profile, s.githubAudience) != "":
		return fault.New(fault.Usage, "--sso-session takes the place of --profile and --jwt-github", "keep one of them")
	case s.githubAudience != "" && s.role.ExternalID != "":
		return fault.New(fault.Usage, "a role assumed with --jwt-github takes no external ID", "drop --external-id")
	}
	return cmp.Or(s.validateAccount(), s.validateOutput())
}

func (s *source) cluster() string { return cmp.Or(s.clusterName, s.clusterID) }

func (s *source) flagRole() awsauth.Role {
	role := s.role
	role.SessionName = cmp.Or(role.SessionName, defaultSessionName)
	return role
}

func (s *source) config(c *caller.Caller) (*awsauth.Config, error) {
	options := s.aws
	options.SSOAccount = s.account
	return awsauth.Load(c, options)
}

func (s *source) SavedLogin(c *caller.Caller) *sources.SavedLogin {
	config, err := s.config(c)
	if err != nil || s.githubAudience != "" {
		return nil
	}
	return config.SavedLogin()
}

func (s *source) chain(config *awsauth.Config) (*awsauth.Chain, error) {
	if s.githubAudience != "" {
		return config.GitHubChain(s.githubAudience, s.flagRole())
	}
	return config.Chain()
}

// Identify keeps the cluster and the region out of the logins, so that every
// cluster shares one session.
func (s *source) Identify(c *caller.Caller) (sources.Identity, error) {
	config, err := s.config(c)
	if err != nil {
		return sources.Identity{}, err
	}
	chain, err := s.chain(config)
	if err != nil {
		return sources.Identity{}, err
	}
	identity := sources.Identity{Issue: sources.Inputs{Offline: config.RegionIsKnown()}, Location: strings.TrimSpace(s.account + " " + config.RegionSetting())}
	chain.Identify(&identity)
	if s.role.ARN != "" && s.githubAudience == "" {
		var role sources.Inputs
		config.IdentifyRole(&role, s.flagRole())
		identity.Logins = append(identity.Logins, role)
	}
	if err := s.identifyAccount(&identity, chain); err != nil {
		return sources.Identity{}, err
	}
	identity.Issue.Add("eks", s.cluster())
	config.IdentifyEndpoint(&identity.Issue, "sts")
	if s.clusterName != "" {
		identity.Discover = new(sources.Inputs)
		identity.Discover.Add("eks", s.clusterName)
		config.IdentifyEndpoint(identity.Discover, "eks")
	}
	if config.EndpointURL("sts") != "" {
		identity.Warnings = append(identity.Warnings, "the configured STS endpoint goes into the token, and EKS accepts only AWS's public ones: unset AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_STS and endpoint_url")
	}
	return identity, nil
}

func (s *source) Login(ctx context.Context, c *caller.Caller, req sources.LoginRequest) (sources.Login, error) {
	config, err := s.config(c)
	if err != nil {
		return sources.Login{}, err
	}
	if req.Stage == 0 {
		chain, err := s.chain(config)
		if err != nil {
			return sources.Login{}, err
		}
		return chain.Login(ctx, req)
	}
	keys, err := awsauth.KeysOf(req.Parent)
	if err != nil {
		return sources.Login{}, err
	}
	if s.role.ARN == "" {
		return s.checkAccount(ctx, config, keys)
	}
	if keys, err = config.AssumeRole(ctx, keys, s.flagRole()); err != nil {
		return sources.Login{}, err
	}
	return keys.Login()
}
