package awsauth

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// Chain returns the way to keys that the AWS CLI would take, unless [OrderVariable] is set.
func (cfg *Config) Chain() (*Chain, error) {
	if err := cfg.checkOrder(); err != nil {
		return nil, err
	}
	chain, err := cfg.choose()
	if err != nil {
		return nil, err
	}
	if role, ok := chain.first.(ssoRole); ok {
		if err := role.checkLoggedIn(); err != nil {
			return nil, err
		}
	}
	if cfg.env("AWS_ACCESS_KEY") != "" && cfg.env("AWS_ACCESS_KEY_ID") == "" && !cfg.followsSDK() {
		chain.warnings = append(chain.warnings, "AWS_ACCESS_KEY is ignored, as by the AWS CLI, although Terraform's AWS provider may use it: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead")
	}
	return chain, nil
}

func (cfg *Config) choose() (*Chain, error) {
	if cfg.options.SSOSession != "" {
		role, err := cfg.ssoSession()
		return cfg.newChain("SSO session "+role.session, role, nil), err
	}
	if cfg.followsSDK() {
		return cfg.chooseAsSDK()
	}
	useVariables := cfg.options.Profile == ""
	if useVariables && cfg.env("AWS_ACCESS_KEY_ID") != "" {
		return cfg.exportedChain()
	}
	first, roles, err := cfg.fromProfile(useVariables)
	if err != nil {
		return nil, err
	}
	if first != nil {
		origin := "profile " + cfg.selected.name
		if web, ok := first.(webIdentity); ok && web.fromVariables {
			origin = "AWS_WEB_IDENTITY_TOKEN_FILE"
		}
		return cfg.newChain(origin, first, roles), nil
	}
	if first, err = firstOf(cfg.legacyKeys, cfg.container, cfg.instance); err != nil {
		return nil, err
	}
	if first == nil {
		return nil, cfg.noKeys()
	}
	chain := cfg.newChain(first.String(), first, nil)
	if cfg.namedBy != "" {
		chain.warnings = []string{fmt.Sprintf("profile %s has no credentials, so %s is used: add some to it if that is not meant", cfg.selected.name, first)}
	}
	return chain, nil
}

func (cfg *Config) exportedChain() (*Chain, error) {
	keys, err := cfg.exportedKeys()
	if err != nil {
		return nil, err
	}
	chain := cfg.newChain(keys.String(), keys, nil)
	if cfg.namedBy != "" {
		chain.warnings = append(chain.warnings, fmt.Sprintf("AWS_ACCESS_KEY_ID wins over %s=%s: unset the keys, or pass --profile", cfg.namedBy, cfg.selected.name))
	}
	if cfg.env("AWS_SESSION_TOKEN") != "" && cfg.env("AWS_CREDENTIAL_EXPIRATION") == "" {
		chain.warnings = append(chain.warnings, "the exported session has no known end, so a token may stop working early: set AWS_CREDENTIAL_EXPIRATION too, or use a profile")
	}
	return chain, nil
}

func (cfg *Config) noKeys() error {
	return fault.New(fault.LoginRequired, "no AWS credentials were found in the variables, in profile "+cfg.selected.name+" or on this machine",
		"run `aws sso login` or `aws configure`, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
}

// firstOf returns the first provider that is configured, or nil. One that is
// configured badly is an error, never a reason to try another identity.
func firstOf(candidates ...func() (provider, error)) (provider, error) {
	for _, candidate := range candidates {
		if found, err := candidate(); found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil
}

// fromProfile follows source_profile down to the first keys. It returns the
// roles in the order in which they are assumed.
func (cfg *Config) fromProfile(useVariables bool) (provider, []Role, error) {
	p := cfg.selected
	if !p.assumesRole() {
		first, err := cfg.ownProvider(p, useVariables)
		return first, nil, err
	}
	var roles []Role
	for visited := []string{p.name}; ; visited = append(visited, p.name) {
		role, err := p.role()
		if err != nil {
			return nil, nil, err
		}
		roles = slices.Insert(roles, 0, role)
		if (p.get("source_profile") == "") == (p.get("credential_source") == "") {
			return nil, nil, p.invalid("has role_arn, so it needs exactly one of source_profile and credential_source")
		}
		if p.get("credential_source") != "" {
			first, err := cfg.credentialSource(p)
			return first, roles, err
		}
		source := cfg.profile(p.get("source_profile"))
		switch {
		case !source.exists():
			return nil, nil, p.invalid(fmt.Sprintf("has source_profile %q, which does not exist", source.name))
		case slices.Contains(visited, source.name) && (source.name != p.name || !source.hasKeys()):
			return nil, nil, p.invalid("is part of a loop of source_profile settings")
		case source.hasKeys() || !source.assumesRole():
			first, err := cfg.ownProvider(source, false)
			if first == nil && err == nil {
				err = fault.New(fault.LoginRequired, fmt.Sprintf("profile %s, the source of profile %s, has no credentials", source.name, p.name), "log in to AWS with that profile")
			}
			return first, roles, err
		}
		p = source
	}
}

// ownProvider returns what a profile has without the help of another.
func (cfg *Config) ownProvider(p profile, useVariables bool) (provider, error) {
	credentials := func() (provider, error) { return sectionKeys("profile "+p.name, p.credentials) }
	config := func() (provider, error) { return sectionKeys("profile "+p.name, p.config) }
	if cfg.followsSDK() && p.hasKeys() {
		return firstOf(credentials, config)
	}
	return firstOf(
		func() (provider, error) { return cfg.webIdentity(p, useVariables) },
		func() (provider, error) { return cfg.sso(p) },
		credentials,
		func() (provider, error) { return cfg.consoleLogin(p) },
		func() (provider, error) { return cfg.process(p) },
		config,
	)
}

func (cfg *Config) credentialSource(p profile) (provider, error) {
	var find func() (provider, error)
	switch strings.ToLower(p.get("credential_source")) {
	case "environment":
		find = cfg.exportedKeys
	case "ecscontainer":
		find = cfg.container
	case "ec2instancemetadata":
		find = cfg.instance
	default:
		return nil, p.invalid("has a credential_source other than Environment, EcsContainer and Ec2InstanceMetadata")
	}
	found, err := find()
	if found == nil && err == nil {
		err = fault.New(fault.LoginRequired, fmt.Sprintf("profile %s has credential_source %s, which has no credentials here", p.name, p.get("credential_source")),
			"provide them, or name another profile")
	}
	return found, err
}

func (p profile) assumesRole() bool {
	return p.get("role_arn") != "" && p.get("web_identity_token_file") == ""
}

func (p profile) hasKeys() bool {
	return cmp.Or(p.get("aws_access_key_id"), p.get("aws_secret_access_key")) != ""
}

func (p profile) role() (Role, error) {
	role := Role{ARN: p.get("role_arn"), SessionName: p.get("role_session_name"), ExternalID: p.get("external_id"), mfaSerial: p.get("mfa_serial")}
	if text := p.get("duration_seconds"); text != "" {
		seconds, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return Role{}, p.invalid("has a duration_seconds that is not a whole number")
		}
		role.seconds = int32(seconds)
	}
	return role, nil
}

func (p profile) invalid(problem string) error {
	return fault.New(fault.Usage, "profile "+p.name+" "+problem, "correct it in the AWS config file")
}
