package awsauth

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/github"
)

// webIdentity is a role assumed with a JWT from a file.
type webIdentity struct {
	cfg           *Config
	role          Role
	path, jwt     string
	fromVariables bool
}

func (cfg *Config) webIdentity(p profile, useVariables bool) (provider, error) {
	variable := func(name string) string {
		if !useVariables {
			return ""
		}
		return cfg.env(name)
	}
	web := webIdentity{
		cfg:           cfg,
		path:          cmp.Or(variable("AWS_WEB_IDENTITY_TOKEN_FILE"), p.get("web_identity_token_file")),
		fromVariables: variable("AWS_WEB_IDENTITY_TOKEN_FILE") != "",
	}
	if web.path == "" {
		return nil, nil
	}
	web.role = Role{ARN: cmp.Or(variable("AWS_ROLE_ARN"), p.get("role_arn")), SessionName: cmp.Or(variable("AWS_ROLE_SESSION_NAME"), p.get("role_session_name"))}
	if web.role.ARN == "" {
		return nil, fault.New(fault.Usage, "a web identity token file is set without a role", "set AWS_ROLE_ARN, or role_arn in the profile")
	}
	namedBy := "the web_identity_token_file of profile " + p.name
	if web.fromVariables {
		namedBy = "AWS_WEB_IDENTITY_TOKEN_FILE"
	}
	var err error
	if web.jwt, err = sources.ReadSecret(cfg.caller, web.path, namedBy); err != nil {
		return nil, err
	}
	return web, nil
}

func (w webIdentity) String() string { return "a web identity" }

func (w webIdentity) identify(login *sources.Inputs) {
	login.Add("web identity", w.cfg.caller.Path(w.path))
	login.AddSecret(w.jwt)
	w.cfg.IdentifyRole(login, w.role)
}

func (w webIdentity) keys(ctx context.Context, _ sources.Login) (Keys, error) {
	return w.cfg.assumeWithJWT(ctx, w.role, w.jwt)
}

// githubRole is a role assumed with a JWT minted for each login.
type githubRole struct {
	cfg      *Config
	role     Role
	audience string
}

// GitHubChain assumes the role with a JWT from GitHub Actions' token service,
// whatever other credentials the caller has.
func (cfg *Config) GitHubChain(audience string, role Role) (*Chain, error) {
	if err := github.Identify(cfg.caller, new(sources.Inputs), audience); err != nil {
		return nil, err
	}
	first := githubRole{cfg, role, audience}
	return cfg.newChain(first.String(), first, nil), nil
}

func (g githubRole) String() string { return "GitHub Actions' token service" }

func (g githubRole) identify(login *sources.Inputs) {
	_ = github.Identify(g.cfg.caller, login, g.audience) // GitHubChain saw it succeed
	g.cfg.IdentifyRole(login, g.role)
}

func (g githubRole) keys(ctx context.Context, _ sources.Login) (Keys, error) {
	jwt, err := github.Mint(ctx, g.cfg.caller, g.audience)
	if err != nil {
		return Keys{}, err
	}
	return g.cfg.assumeWithJWT(ctx, g.role, jwt)
}

func (cfg *Config) assumeWithJWT(ctx context.Context, role Role, jwt string) (Keys, error) {
	client, err := cfg.stsClient(ctx, role, Keys{})
	if err != nil {
		return Keys{}, err
	}
	reply, err := client.AssumeRoleWithWebIdentity(ctx, &sts.AssumeRoleWithWebIdentityInput{RoleArn: &role.ARN, RoleSessionName: role.sessionName(), WebIdentityToken: &jwt})
	if err != nil {
		return Keys{}, Failure("STS", "assume "+role.ARN+" with a web identity", err, "check that the JWT is current, and that the role trusts its issuer, audience and subject")
	}
	return roleKeys(reply.Credentials, reply.AssumedRoleUser)
}
