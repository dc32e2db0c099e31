package vault

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// The auth methods. Each is also the name of its default mount.
const (
	authToken      = "token"
	authKubernetes = "kubernetes"
	authJWT        = "jwt"
	authAppRole    = "approle"
	authCert       = "cert"
	authAWS        = "aws"
	authGCP        = "gcp"
	authOIDC       = "oidc"
	authUserpass   = "userpass"
	authLDAP       = "ldap"
)

// The ways of reading the caller's variables.
const (
	envAuto = "auto"
	// envTerraform is that of Terraform's vault provider, which knows no BAO_*
	// and sends the environment's token to whichever address it is given.
	envTerraform = "terraform"
)

func loginMethods() []string {
	return []string{authKubernetes, authJWT, authAppRole, authCert, authAWS, authGCP, authOIDC, authUserpass, authLDAP}
}

// access is the settings that every source has: which Vault, and how to log in.
type access struct {
	addr, namespace, caFile     string
	envRule                     string
	method, authMount, authRole string
	tokenFile, username         string
	jwtFile, jwtEnv, jwtGitHub  string
	roleID, secretIDFile        string
	awsRegion, awsServerID      string
	secretIDWrapped             bool
}

func (a *access) flags(fs *pflag.FlagSet) {
	fs.StringVar(&a.addr, "vault-addr", "", "Vault's `URL` (default $VAULT_ADDR, or $BAO_ADDR)")
	fs.StringVar(&a.namespace, "vault-namespace", "", "Vault namespace `name` (default $VAULT_NAMESPACE)")
	sources.PathVar(fs, &a.caFile, "vault-cacert", "`file` with the CA of Vault's certificate (default $VAULT_CACERT)")
	sources.ChoiceVar(fs, &a.envRule, "vault-env", envAuto, "`rule` for the environment; terraform reads only VAULT_*, and sends its token to any --vault-addr", envAuto, envTerraform)
	sources.ChoiceVar(fs, &a.method, "auth", authToken, "`method` of logging in to Vault", append([]string{authToken}, loginMethods()...)...)
	fs.StringVar(&a.authMount, "auth-mount", "", "`path` of the auth method (default its name)")
	fs.StringVar(&a.authRole, "auth-role", "", "`role` to log in as")
	fs.StringVar(&a.username, "username", "", "`name` to log in with a password as (default: ask)")
	sources.PathVar(fs, &a.tokenFile, "token-file", "`file` with a Vault token, in place of $VAULT_TOKEN and ~/.vault-token")
	sources.PathVar(fs, &a.jwtFile, "jwt-file", "`file` with the JWT to log in with")
	fs.StringVar(&a.jwtEnv, "jwt-env", "", "`name` of the variable with the JWT to log in with")
	fs.StringVar(&a.jwtGitHub, "jwt-github", "", "log in with a new GitHub Actions JWT for this `audience`")
	fs.StringVar(&a.roleID, "role-id", "", "the AppRole's role `ID`")
	sources.PathVar(fs, &a.secretIDFile, "secret-id-file", "`file` with the AppRole's secret id")
	fs.BoolVar(&a.secretIDWrapped, "secret-id-wrapped", false, "that file holds a wrapping token for the secret id")
	fs.StringVar(&a.awsRegion, "aws-region", "", "`region` of the STS endpoint that Vault's aws method uses (default the global one)")
	fs.StringVar(&a.awsServerID, "aws-server-id", "", "the `value` of that method's iam_server_id_header_value")
}

func (a *access) validate() error {
	if err := a.rejectUnused(); err != nil {
		return err
	}
	if a.addr != "" {
		if _, err := parseAddress("--vault-addr", a.addr); err != nil {
			return err
		}
	}
	if a.username != "" {
		if err := checkUsername(a.username); err != nil {
			return err
		}
	}
	jwtSources := len(slices.DeleteFunc([]string{a.jwtFile, a.jwtEnv, a.jwtGitHub}, func(s string) bool { return s == "" }))
	switch {
	case jwtSources > 1, jwtSources == 0 && a.method == authJWT:
		return usage("--auth "+a.method+" takes one JWT", "give exactly one of --jwt-file, --jwt-env and --jwt-github")
	case strings.ContainsFunc(a.jwtEnv, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }):
		return usage("--jwt-env takes the name of a variable, not its value", "leave out the $, as in --jwt-env VAULT_ID_TOKEN")
	case a.authRole == "" && (a.method == authKubernetes || a.method == authGCP):
		return usage("--auth "+a.method+" needs --auth-role", "name the role to log in as; `vault list auth/"+a.method+"/role` shows them")
	case a.roleID == "" && a.method == authAppRole:
		return usage("--auth approle needs --role-id", "`vault read auth/approle/role/ROLE/role-id` shows it")
	case a.secretIDWrapped && a.secretIDFile == "":
		return usage("--secret-id-wrapped needs --secret-id-file", "name the file that holds the wrapping token")
	}
	return checkPath("--auth-mount", a.mount())
}

// rejectUnused refuses a setting of another method, since ignoring it would
// log in as somebody whom the user did not mean.
func (a *access) rejectUnused() error {
	for _, setting := range []struct {
		name    string
		given   bool
		methods []string
	}{
		{"--token-file", a.tokenFile != "", []string{authToken}},
		{"--username", a.username != "", []string{authUserpass, authLDAP}},
		{"--jwt-file", a.jwtFile != "", []string{authJWT, authKubernetes}},
		{"--jwt-env", a.jwtEnv != "", []string{authJWT, authKubernetes}},
		{"--jwt-github", a.jwtGitHub != "", []string{authJWT}},
		{"--role-id", a.roleID != "", []string{authAppRole}},
		{"--secret-id-file", a.secretIDFile != "", []string{authAppRole}},
		{"--secret-id-wrapped", a.secretIDWrapped, []string{authAppRole}},
		{"--aws-region", a.awsRegion != "", []string{authAWS}},
		{"--aws-server-id", a.awsServerID != "", []string{authAWS}},
		{"--auth-role", a.authRole != "", []string{authKubernetes, authJWT, authCert, authAWS, authGCP, authOIDC}},
		{"--auth-mount", a.authMount != "", loginMethods()},
	} {
		if setting.given && !slices.Contains(setting.methods, a.method) {
			return usage(fmt.Sprintf("%s has no use with --auth %s", setting.name, a.method),
				"leave it out, or set --auth to "+strings.Join(setting.methods, " or "))
		}
	}
	return nil
}

// mount returns the auth method's path, such as auth/jwt.
func (a *access) mount() string {
	return "auth/" + strings.TrimPrefix(trimSlashes(cmp.Or(a.authMount, a.method)), "auth/")
}

func trimSlashes(path string) string { return strings.Trim(strings.TrimSpace(path), "/") }

// checkPath keeps a setting from leading a request to some other endpoint.
func checkPath(setting, path string) error {
	for segment := range strings.SplitSeq(trimSlashes(path), "/") {
		if segment == "" || segment == "." || segment == ".." || strings.ContainsFunc(segment, unicode.IsControl) {
			return usage(fmt.Sprintf("%s %q is not a path in Vault", setting, path), "write it as the vault command takes it, with no empty, . or .. parts")
		}
	}
	return nil
}

func checkRole(role string) error {
	if strings.Contains(role, "/") {
		return usage(fmt.Sprintf("--role %q is a path", role), "give the role's name alone")
	}
	return checkPath("--role", role)
}

func usage(message, hint string) error { return fault.New(fault.Usage, message, hint) }
