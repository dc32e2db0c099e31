package vault

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/awsauth"
	"github.com/kube-cred/kube-cred/internal/sources/common/googleauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// identify returns an identity whose logins do not depend on the source, so
// that all targets with the same access share them.
func (a *access) identify(c *caller.Caller, source string, settings ...string) (sources.Identity, error) {
	s, err := a.server(c)
	if err != nil {
		return sources.Identity{}, err
	}
	id := sources.Identity{Origin: a.subject(), Warnings: s.warnings(), Server: s.address.String(), LibraryEnv: s.libraryEnv()}
	id.Location = strings.TrimSpace(s.address.Host + " " + s.namespace)
	id.Issue.Add(source)
	id.Issue.Add(settings...)
	id.Issue.MakesLease = source == kubernetesName || source == pkiName

	login := sources.Inputs{MakesLease: a.method != authToken, OpaqueToken: a.method == authToken}
	s.identify(&login)
	login.Add(a.mount(), a.method, a.authRole)
	if a.method != authCert {
		login.Add(s.trust.clientCert)
	}
	switch a.method {
	case authToken:
		err = a.identifyToken(s, &id, &login)
	case authKubernetes, authJWT:
		err = a.identifyJWT(c, &login)
		id.Supplied = sources.Supplied{What: "the JWT that logs in as " + a.subject(), HowToEnd: "remove it, or change what the role is bound to"}
	case authAppRole:
		login.Add(a.roleID, a.secretIDFile, strconv.FormatBool(a.secretIDWrapped))
		var secretID string
		secretID, err = a.readSecretID(c)
		err = sources.SpentSecret(err)
		login.AddSecret(secretID)
		login.SpendsSecret = secretID != ""
		id.Supplied = sources.Supplied{What: "what logs in as " + a.subject(), HowToEnd: "destroy the secret id with `vault write " + a.mount() + "/role/ROLE/secret-id/destroy`"}
		id.MemoryOnly = a.secretIDWrapped // a spent wrapping token must not open the cache
	case authCert:
		err = identifyCertificate(s, &login)
		id.Supplied = sources.Supplied{What: "the certificate that logs in as " + a.subject(), HowToEnd: "remove it, or revoke it at its CA"}
	case authAWS:
		login.Add(a.awsRegion, a.awsServerID)
		err = a.identifyAWS(c, &id)
	case authGCP:
		err = identifyGoogle(c, &id, &login)
	case authOIDC:
		id.InteractiveLogin = true
	case authUserpass, authLDAP:
		login.Add(a.username)
		id.InteractiveLogin, id.TypedLogin = true, true
	}
	id.Logins = append(id.Logins, login)
	return id, err
}

// SavedLogin is that of the cloud whose identity Vault is shown.
func (a *access) SavedLogin(c *caller.Caller) *sources.SavedLogin {
	switch a.method {
	case authAWS:
		if config, err := awsauth.Load(c, awsauth.Options{}); err == nil {
			return config.SavedLogin()
		}
	case authGCP:
		return googleauth.SavedLogin(c, googleauth.Options{Order: googleauth.OrderTerraform})
	}
	return nil
}

func identifyCertificate(s *server, login *sources.Inputs) error {
	if s.trust.clientCert == "" {
		return fault.New(fault.LoginRequired, "--auth cert needs a client certificate",
			"set "+s.env.prefix+"CLIENT_CERT and "+s.env.prefix+"CLIENT_KEY to its two files")
	}
	login.Add(s.env.c.Path(s.env.get("CLIENT_CERT")))
	login.AddSecret(s.trust.clientKey)
	login.AddSecret(s.trust.clientCert)
	return nil
}

// subject describes a login without any secret. Some treat a role id as one.
func (a *access) subject() string {
	if a.method == authAppRole {
		return "AppRole at " + a.mount()
	}
	if a.takesPassword() {
		return cmp.Or(a.username, "a user") + " at " + a.mount()
	}
	return "role " + cmp.Or(a.authRole, "(default)") + " at " + a.mount()
}
