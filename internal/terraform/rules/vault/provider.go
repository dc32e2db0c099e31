package vault

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/kube-cred/kube-cred/internal/terraform/rules"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// carryAccess carries over which Vault the provider talks to, and its login.
//
// Its child token has the policies and the entity of its parent, so neither
// skip_child_token nor that token's name and life change what may be read.
func carryAccess(call *tfconfig.Call, reads rules.Reads) error {
	provider, err := reads.From.Provider("vault")
	if err != nil {
		return err
	}
	call.Caveats = append(call.Caveats, provider.Caveats...)
	known := strings.Fields(`
		address namespace ca_cert_file ca_cert_dir tls_server_name skip_tls_verify client_auth
		alias version skip_child_token token_name max_lease_ttl_seconds max_retries max_retries_ccc
		skip_get_vault_version vault_version_override set_namespace_from_token add_address_to_env`)
	call.Carry("vault-addr", provider.Get("address"))
	call.Carry("vault-namespace", provider.Get("namespace"))
	call.Carry("vault-cacert", provider.Get("ca_cert_file"))
	call.Add("vault-env", tfconfig.String("terraform"))
	login, err := carryLogin(call, provider.Body)
	if err != nil {
		return err
	}
	if item, found := provider.Other(append(known, login)...); found {
		remark := item.At.Remarkf("the vault provider's %s cannot be carried over", item.Name)
		if item.Name == "token" {
			remark.Fix = "move it to VAULT_TOKEN"
		}
		return remark
	}
	certificate, _, err := provider.Nested("client_auth")
	return cmp.Or(err,
		carryHelperAddress(call, provider.Body),
		carryCertificate(call, certificate),
		call.CarryEnv("VAULT_CAPATH", provider.Get("ca_cert_dir")),
		call.CarryEnv("VAULT_TLS_SERVER_NAME", provider.Get("tls_server_name")),
		call.CarryEnv("VAULT_SKIP_VERIFY", provider.Get("skip_tls_verify")),
	)
}

// carryHelperAddress tells a token helper the address, if the provider does.
func carryHelperAddress(call *tfconfig.Call, provider tfconfig.Body) error {
	switch tells := provider.Get("add_address_to_env"); {
	case !tells.IsSet() || tells.Is("false"):
		return nil
	case !tells.Is("true"):
		return tells.At.Remarkf("add_address_to_env is not a constant, and decides which token a helper gives").WithFix("write true or false")
	}
	return call.CarryEnv("VAULT_ADDR", provider.Get("address"))
}

func carryCertificate(call *tfconfig.Call, block tfconfig.Body) error {
	if block.When.IsSet() {
		return block.At.Remarkf("the vault provider has a client certificate only on a condition")
	}
	return cmp.Or(call.CarryEnv("VAULT_CLIENT_CERT", block.Get("cert_file")), call.CarryEnv("VAULT_CLIENT_KEY", block.Get("key_file")))
}

// terraformLogin is one of the provider's login blocks.
type terraformLogin struct {
	block string
	// settings are all that carry takes.
	settings string
	carry    func(*tfconfig.Call, tfconfig.Body) error
}

// carryLogin returns the name of the login block that it carried over, if any.
func carryLogin(call *tfconfig.Call, provider tfconfig.Body) (string, error) {
	for _, login := range []terraformLogin{
		{"auth_login", "path parameters", carryGenericLogin},
		{"auth_login_token_file", "filename", carryTokenFile},
		{"auth_login_jwt", "mount role jwt", carryJWTLogin},
		{"auth_login_cert", "mount name cert_file key_file", carryCertLogin},
		{"auth_login_aws", "mount role header_value aws_region", carryAWSLogin},
		{"auth_login_oidc", "mount role", carryOIDCLogin},
	} {
		block, found, err := provider.Nested(login.block)
		switch item, other := block.Other(strings.Fields(login.settings)...); {
		case err != nil:
			return "", err
		case other:
			return "", item.At.Remarkf("%s of %s cannot be carried over", item.Name, login.block)
		case block.When.IsSet():
			return "", block.At.Remarkf("the vault provider logs in with %s only on a condition", login.block)
		case found:
			return login.block, login.carry(call, block)
		}
	}
	return "", nil
}

func addLogin(call *tfconfig.Call, method string, mount, role tfconfig.Expr) {
	call.Add("auth", tfconfig.String(method))
	if name, _ := mount.Literal(); name != method {
		call.Carry("auth-mount", mount)
	}
	call.Carry("auth-role", role)
}

// addSecretFile names the file that a secret is read from. The secret itself
// would show in the process list.
func addSecretFile(call *tfconfig.Call, flag string, secret tfconfig.Expr, name string) error {
	for _, wrapper := range []string{"sensitive", "trimspace", "chomp"} {
		if inner, ok := secret.Argument(wrapper); ok {
			secret = inner
		}
	}
	path, ok := secret.Argument("file")
	if !ok {
		return secret.At.Remarkf("the login's %s is a secret, which no argument may hold", name).WithFix("read it with file(PATH)")
	}
	call.Add(flag, path)
	return nil
}

func carryTokenFile(call *tfconfig.Call, block tfconfig.Body) error {
	if block.Get("filename").MayBeEmpty() {
		return block.At.Remarkf("the token's file may be named by the environment").WithFix("set filename")
	}
	call.Add("token-file", block.Get("filename"))
	return nil
}

func carryJWTLogin(call *tfconfig.Call, block tfconfig.Body) error {
	addLogin(call, "jwt", block.Get("mount"), block.Get("role"))
	if !block.Get("jwt").IsSet() {
		call.Add("jwt-env", tfconfig.String("TERRAFORM_VAULT_AUTH_JWT"))
		return nil
	}
	return addSecretFile(call, "jwt-file", block.Get("jwt"), "jwt")
}

func carryCertLogin(call *tfconfig.Call, block tfconfig.Body) error {
	addLogin(call, "cert", block.Get("mount"), block.Get("name"))
	return carryCertificate(call, block)
}

func carryAWSLogin(call *tfconfig.Call, block tfconfig.Body) error {
	addLogin(call, "aws", block.Get("mount"), block.Get("role"))
	call.Carry("aws-region", block.Get("aws_region"))
	call.Carry("aws-server-id", block.Get("header_value"))
	return nil
}

func carryOIDCLogin(call *tfconfig.Call, block tfconfig.Body) error {
	addLogin(call, "oidc", block.Get("mount"), block.Get("role"))
	call.Caveats = append(call.Caveats, block.At.Remarkf("kube-cred opens no browser under Terraform").WithFix("first run `kube-cred login` with the block's args"))
	return nil
}

// carryGenericLogin tells the method by its parameters, since a mount may have
// any name.
func carryGenericLogin(call *tfconfig.Call, block tfconfig.Body) error {
	parameters, _, err := block.Nested("parameters")
	if err != nil {
		return err
	}
	path, _ := block.Get("path").Constant()
	mount := regexp.MustCompile(`^/?auth/(.+)/login$`).FindStringSubmatch(path)
	_, notAppRole := parameters.Other("role_id", "secret_id")
	_, notJWT := parameters.Other("role", "jwt")
	switch {
	case mount == nil || parameters.When.IsSet():
	case !notJWT && parameters.Get("jwt").IsSet(): // the kubernetes method takes the same request
		addLogin(call, "jwt", tfconfig.String(mount[1]), parameters.Get("role"))
		return addSecretFile(call, "jwt-file", parameters.Get("jwt"), "jwt")
	case !notAppRole && parameters.Get("role_id").IsSet():
		addLogin(call, "approle", tfconfig.String(mount[1]), tfconfig.Expr{})
		call.Add("role-id", parameters.Get("role_id"))
		if !parameters.Get("secret_id").IsSet() {
			return nil
		}
		call.Caveats = append(call.Caveats, block.At.Remarkf("kube-cred logs in apart from the vault provider, so the secret id must allow for another use"))
		return addSecretFile(call, "secret-id-file", parameters.Get("secret_id"), "secret_id")
	}
	return block.At.Remarkf("this auth_login is not plainly one with an AppRole or a JWT")
}
