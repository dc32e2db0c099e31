package aks

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/github"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

const (
	entraID = "Entra ID"
	caHint  = remote.SystemCAHint
)

// tokens are a login's data.
type tokens struct {
	// Cluster may be missing where the cluster is asked which credential it takes.
	Cluster string `json:"cluster"`
	// Manager is for Resource Manager, if a cluster is named. A person's client
	// may be refused one, and NoManager then says why.
	Manager   string       `json:"manager,omitempty"`
	NoManager *fault.Error `json:"noManager,omitempty"`
}

// clusterScope takes an application's id or its whole scope, as kubelogin does.
func (s *source) clusterScope() string {
	return strings.TrimSuffix(strings.TrimRight(cmp.Or(s.serverID, aksServerID), "/"), "/.default") + "/.default"
}

func (who *principal) managerScope() string { return who.cloud.audience + "/.default" }

func (s *source) Login(ctx context.Context, c *caller.Caller, req sources.LoginRequest) (sources.Login, error) {
	who, err := s.choose(c)
	if err != nil {
		return sources.Login{}, err
	}
	if who.isPerson() {
		return s.signIn(ctx, c, who, req)
	}
	var login sources.Login
	var held tokens
	obtain := func(scope string) (string, error) {
		token, err := who.token(ctx, c, scope)
		if err == nil && (login.Expires.IsZero() || token.ExpiresOn.Before(login.Expires)) {
			login.Expires = token.ExpiresOn.Round(0)
		}
		return token.Token, err
	}
	if s.cluster != "" {
		if held.Manager, err = obtain(who.managerScope()); err != nil {
			return sources.Login{}, err
		}
	}
	if !s.asksCluster() {
		if held.Cluster, err = obtain(s.clusterScope()); err != nil {
			return sources.Login{}, err
		}
	} else if s.mayTakeToken(ctx, c, who, held) {
		// It is asked for now so that clusters share it, and because a CI job's proof may
		// end before its cluster is made. Issue reports a failure, if the token is needed.
		held.Cluster, _ = obtain(s.clusterScope())
	}
	login.Subject = nameIn(cmp.Or(held.Cluster, held.Manager))
	return sources.Encode(login, held)
}

// token is for any principal but a person.
func (who *principal) token(ctx context.Context, c *caller.Caller, scope string) (azcore.AccessToken, error) {
	recordingTransport, err := newRecordingTransport(c)
	if err != nil {
		return azcore.AccessToken{}, err
	}
	options := recordingTransport.options()
	options.Cloud = cloud.Configuration{ActiveDirectoryAuthorityHost: who.cloud.authority}
	if who.github != nil {
		if who.assertion, err = github.Mint(ctx, who.github, who.githubAudience); err != nil {
			return azcore.AccessToken{}, err
		}
	}
	credential, err := who.credential(c, options)
	if err != nil {
		return azcore.AccessToken{}, err
	}
	token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
	switch {
	case err == nil:
		return token, nil
	case fault.Is(err, fault.Usage): // az was not started
		return token, err
	case who.method == loginCLI:
		return token, cliFailure(err)
	}
	return token, recordingTransport.tokenFailure(who)
}

func (who *principal) credential(c *caller.Caller, options azcore.ClientOptions) (credential azcore.TokenCredential, err error) {
	switch {
	case who.method == loginCLI:
		credential, err = who.cliCredential(c)
	case who.method == loginManaged:
		managed := azidentity.ManagedIdentityCredentialOptions{ClientOptions: options}
		if who.client != "" {
			managed.ID = azidentity.ClientID(who.client)
		} else if who.managedResource != "" {
			managed.ID = azidentity.ResourceID(who.managedResource)
		}
		credential, err = azidentity.NewManagedIdentityCredential(&managed)
	case who.assertion != "":
		credential, err = azidentity.NewClientAssertionCredential(who.tenant, who.client, func(context.Context) (string, error) { return who.assertion, nil },
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: who.skipInstanceDiscovery})
	case who.certificate != nil:
		chain, key, parseErr := parseCertificate(who.certificate, who.password)
		if parseErr != nil {
			return nil, fault.Wrap(fault.LoginRequired, parseErr, "cannot use the application's certificate",
				"it must be PFX with the right password, or PEM that also holds its unencrypted RSA key")
		}
		credential, err = azidentity.NewClientCertificateCredential(who.tenant, who.client, chain, key,
			&azidentity.ClientCertificateCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: who.skipInstanceDiscovery, SendCertificateChain: true})
	default:
		credential, err = azidentity.NewClientSecretCredential(who.tenant, who.client, who.secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: who.skipInstanceDiscovery})
	}
	if err != nil {
		return nil, fault.Wrap(fault.Usage, err, "cannot set up the login "+who.method, "see `kube-cred help aks`")
	}
	return credential, nil
}

// tokenClaims say whose a token is. Only the cluster verifies them.
type tokenClaims struct {
	UPN    string `json:"upn"`
	Name   string `json:"unique_name"`
	App    string `json:"appid"`
	Object string `json:"oid"`
}

func claimsIn(token string) (claims tokenClaims) {
	payload, _ := base64.RawURLEncoding.DecodeString(append(strings.Split(token, "."), "")[1])
	_ = json.Unmarshal(payload, &claims) // it then has no name
	return claims
}

// nameIn labels a login by its token.
func nameIn(token string) string {
	claims := claimsIn(token)
	return cmp.Or(claims.UPN, claims.Name, claims.Object, claims.App)
}
