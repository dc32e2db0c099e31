package aws

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// checkProvider refuses every setting that is not known to be carried over or
// to have no bearing on the identity.
func checkProvider(provider tfconfig.Body) error {
	item, found := provider.Other(strings.Fields(`
		region profile assume_role allowed_account_ids custom_ca_bundle endpoints
		shared_config_files shared_credentials_files shared_credentials_file
		use_fips_endpoint use_dualstack_endpoint ec2_metadata_service_endpoint ec2_metadata_service_endpoint_mode
		alias version default_tags ignore_tags tag_policy_compliance user_agent forbidden_account_ids insecure sts_region
		max_retries retry_mode token_bucket_rate_limiter_capacity s3_use_path_style s3_force_path_style s3_us_east_1_regional_endpoint
		skip_credentials_validation skip_get_ec2_platforms skip_metadata_api_check skip_region_validation skip_requesting_account_id`)...)
	if found {
		remark := item.At.Remarkf("the aws provider's %s cannot be carried over", item.Name)
		switch item.Name {
		case "access_key", "secret_key", "token":
			remark.Fix = "move the keys to a profile, or to AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
		case "assume_role_with_web_identity":
			remark.Fix = "move it to a profile, or to AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE"
		case "http_proxy", "https_proxy", "no_proxy":
			remark.Fix = "set the variables HTTPS_PROXY and NO_PROXY in its place"
		}
		return remark
	}
	endpoints, _, err := provider.Nested("endpoints")
	if sts := endpoints.Get("sts"); sts.IsSet() {
		return sts.At.Remarkf("the aws provider has an STS endpoint of its own").WithFix("set the variable AWS_ENDPOINT_URL_STS in its place")
	}
	return err
}

func carryIdentity(call *tfconfig.Call, provider tfconfig.Body) error {
	if err := checkProvider(provider); err != nil {
		return err
	}
	call.Carry("profile", provider.Get("profile"))
	call.Carry("ca-bundle", provider.Get("custom_ca_bundle"))
	role, when, err := assumedRole(provider)
	if err != nil {
		return err
	}
	if arn := role.Get("role_arn"); arn.IsSet() {
		arn, _ = arn.Optional()
		call.AddWhen(when, "role-arn", arn)
		call.CarryWhen(when, "external-id", role.Get("external_id"))
		call.CarryWhen(when, "session-name", role.Get("session_name"))
	}
	if account := providerAccount(provider); account.Value.IsSet() {
		call.Flags = append(call.Flags, account)
	}
	return cmp.Or(
		carryFile(call, "AWS_CONFIG_FILE", provider.Get("shared_config_files")),
		carryFile(call, "AWS_SHARED_CREDENTIALS_FILE", provider.Get("shared_credentials_files")),
		call.CarryEnv("AWS_SHARED_CREDENTIALS_FILE", provider.Get("shared_credentials_file")),
		call.CarryEnv("AWS_USE_FIPS_ENDPOINT", provider.Get("use_fips_endpoint")),
		call.CarryEnv("AWS_USE_DUALSTACK_ENDPOINT", provider.Get("use_dualstack_endpoint")),
		call.CarryEnv("AWS_EC2_METADATA_SERVICE_ENDPOINT", provider.Get("ec2_metadata_service_endpoint")),
		call.CarryEnv("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", provider.Get("ec2_metadata_service_endpoint_mode")),
	)
}

// assumedRole returns the provider's assume_role block, and the condition on
// which it names a role.
func assumedRole(provider tfconfig.Body) (role tfconfig.Body, when tfconfig.Expr, err error) {
	role, _, err = provider.Nested("assume_role")
	if err != nil || !role.Get("role_arn").IsSet() {
		return tfconfig.Body{}, tfconfig.Expr{}, err
	}
	if item, found := role.Other("role_arn", "external_id", "session_name", "duration", "duration_seconds"); found {
		return role, when, item.At.Remarkf("kube-cred cannot assume a role with %s", item.Name)
	}
	arn, chosen := role.Get("role_arn").Optional()
	return role, tfconfig.Both(tfconfig.Both(role.When, chosen), arn.Given()), nil
}

func carryFile(call *tfconfig.Call, variable string, list tfconfig.Expr) error {
	if !list.IsSet() {
		return nil
	}
	files, ok := list.List()
	if !ok || len(files) != 1 {
		return list.At.Remarkf("kube-cred reads one file as %s, and this may list several", variable).WithFix("write it as a list of one")
	}
	return call.CarryEnv(variable, files[0])
}

// sharesIdentity reports whether the call, with its exec block's env if it has
// one, finds its keys where the provider does.
func sharesIdentity(call *tfconfig.Call, exec *tfconfig.Body, provider tfconfig.Body) bool {
	var env tfconfig.Body
	if exec != nil {
		var err error
		if env, err = (tfconfig.Program{Exec: *exec}).Env(); err != nil {
			return false
		}
	}
	flag := func(name string) tfconfig.Expr {
		given, _ := call.Flag(name)
		return given.Value
	}
	variable := func(name string) tfconfig.Expr {
		if i := slices.IndexFunc(call.Env, func(s tfconfig.Setting) bool { return s.Name == name }); i >= 0 {
			return call.Env[i].Value
		}
		return env.Get(name)
	}
	file := func(setting string) tfconfig.Expr {
		if files, _ := provider.Get(setting).List(); len(files) == 1 {
			return files[0]
		}
		return provider.Get(setting)
	}
	role, _, roleErr := provider.Nested("assume_role")
	webRole, _, webErr := provider.Nested("assume_role_with_web_identity")
	return roleErr == nil && webErr == nil && !slices.ContainsFunc([][2]tfconfig.Expr{
		{flag("profile").Or(variable("AWS_PROFILE")).Or(variable("AWS_DEFAULT_PROFILE")), provider.Get("profile")},
		{flag("role-arn").Or(variable("AWS_ROLE_ARN")), role.Get("role_arn").Or(webRole.Get("role_arn"))},
		{variable("AWS_ACCESS_KEY_ID"), provider.Get("access_key")},
		{variable("AWS_CONFIG_FILE"), file("shared_config_files")},
		{variable("AWS_SHARED_CREDENTIALS_FILE"), provider.Get("shared_credentials_file").Or(file("shared_credentials_files"))},
	}, func(pair [2]tfconfig.Expr) bool {
		ours, _ := pair[0].Optional()
		theirs, _ := pair[1].Optional()
		return !ours.Same(theirs)
	})
}

// providerAccount returns --account for the one that the provider works in. It
// has no value if the block does not say.
func providerAccount(provider tfconfig.Body) tfconfig.Flag {
	if allowed, _ := provider.Get("allowed_account_ids").List(); len(allowed) == 1 {
		return tfconfig.Flag{Name: "account", Value: allowed[0], When: allowed[0].Given()}
	}
	role, when, err := assumedRole(provider)
	if arn, _ := role.Get("role_arn").Optional(); err == nil && arn.IsSet() {
		return tfconfig.Flag{Name: "account", Value: accountOf(arn), When: when}
	}
	return tfconfig.Flag{}
}

// accountOf picks the account out of an ARN, in place where the text shows it.
func accountOf(arn tfconfig.Expr) tfconfig.Expr {
	pieces := arn.Pieces()
	head, _ := pieces[0].Literal()
	switch fields := strings.Split(head, ":"); {
	case len(fields) > 5:
		return tfconfig.String(fields[4])
	case len(fields) == 5 && fields[4] == "" && len(pieces) > 2:
		if rest, _ := pieces[2].Literal(); strings.HasPrefix(rest, ":") {
			return pieces[1]
		}
	}
	return tfconfig.Compose(`try(split(":", %s)[4], "")`, arn) // an empty ARN names no role
}
