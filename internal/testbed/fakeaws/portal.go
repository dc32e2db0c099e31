package fakeaws

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// The two addresses of the only portal that there is.
const (
	StartURL         = "https://example.awsapps.com/start"
	RegionalStartURL = "https://ssoins-1.portal.us-west-2.app.aws"
)

func isPortal(address string) bool { return address == StartURL || address == RegionalStartURL }

// portal is IAM Identity Center's side of a person's login.
type portal struct {
	// clients are by their secret.
	clients map[string]registration
	// approvals are by authorization code or device code, and work once.
	approvals map[string]*approval
	denying   bool
	// assigned has the roles of accounts. With none, every role of [Account] is.
	assigned map[string][]string
}

type registration struct {
	ClientName, ClientType, IssuerURL string
	Scopes, GrantTypes, RedirectURIs  []string
}

type approval struct {
	challenge, redirect, userCode string
	answered, denied              bool
}

// DenyLogins makes the person turn every login page down, or approve again.
func (s *Server) DenyLogins(deny bool) {
	defer s.lock()()
	s.portal.denying = deny
}

// Assign gives the person roles in an account.
func (s *Server) Assign(account string, roles ...string) {
	defer s.lock()()
	s.portal.assigned[account] = roles
}

func (p *portal) allows(account, role string) bool {
	return len(p.assigned) == 0 && account == Account || slices.Contains(p.assigned[account], role)
}

func badRequest(w http.ResponseWriter, code string) {
	refuseJSON(w, &refusal{http.StatusBadRequest, code + "Exception", code})
}

func (s *Server) serveRegister(w http.ResponseWriter, r *http.Request) {
	var client registration
	if json.NewDecoder(r.Body).Decode(&client) != nil || client.ClientName == "" || client.ClientType != "public" ||
		slices.Contains(client.GrantTypes, "authorization_code") && (!isPortal(client.IssuerURL) || len(client.RedirectURIs) == 0) {
		badRequest(w, "InvalidClientMetadata")
		return
	}
	secret := rand.Text()
	s.portal.clients[secret] = client
	fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"clientId": clientIDOf(secret), "clientSecret": secret, "clientSecretExpiresAt": time.Now().Add(90 * 24 * time.Hour).Unix()})
}

func clientIDOf(secret string) string { return s256(secret)[:16] }

func s256(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// serveAuthorize is the login page, with the person's click. As RFC 8252 has it,
// the redirect may add any port to a registered one.
func (s *Server) serveAuthorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	back, err := url.Parse(query.Get("redirect_uri"))
	var client registration
	for secret, registered := range s.portal.clients {
		if clientIDOf(secret) == query.Get("client_id") {
			client = registered
		}
	}
	if err != nil || !slices.Contains(client.RedirectURIs, back.Scheme+"://"+back.Hostname()+back.Path) ||
		query.Get("response_type") != "code" || query.Get("code_challenge_method") != "S256" || query.Get("state") == "" {
		badRequest(w, "InvalidRequest")
		return
	}
	answer := url.Values{"state": {query.Get("state")}, "error": {"access_denied"}}
	if !s.portal.denying {
		code := rand.Text()
		s.portal.approvals[code] = &approval{challenge: query.Get("code_challenge"), redirect: back.String(), answered: true}
		answer = url.Values{"state": {query.Get("state")}, "code": {code}}
	}
	http.Redirect(w, r, back.String()+"?"+answer.Encode(), http.StatusFound)
}

func (s *Server) serveStartDevice(w http.ResponseWriter, r *http.Request) {
	var request struct{ ClientID, ClientSecret, StartURL string }
	_ = json.NewDecoder(r.Body).Decode(&request)
	if _, known := s.portal.clients[request.ClientSecret]; !known || request.ClientID != clientIDOf(request.ClientSecret) || !isPortal(request.StartURL) {
		badRequest(w, "InvalidRequest")
		return
	}
	device, user := rand.Text(), rand.Text()[:4]+"-"+rand.Text()[:4]
	s.portal.approvals[device] = &approval{userCode: user}
	fakecloud.Reply(w, http.StatusOK, fakecloud.Object{
		"deviceCode": device, "userCode": user, "expiresIn": 600, "interval": 1,
		"verificationUri": s.URL + "/device", "verificationUriComplete": s.URL + "/device?user_code=" + user,
	})
}

func (s *Server) serveDevicePage(w http.ResponseWriter, r *http.Request) {
	for _, waiting := range s.portal.approvals {
		if waiting.userCode != "" && waiting.userCode == r.FormValue("user_code") {
			waiting.answered, waiting.denied = true, s.portal.denying
			return
		}
	}
	http.NotFound(w, r)
}

func (s *Server) serveToken(w http.ResponseWriter, r *http.Request) {
	var request struct{ GrantType, ClientID, ClientSecret, RefreshToken, Code, CodeVerifier, RedirectURI, DeviceCode string }
	_ = json.NewDecoder(r.Body).Decode(&request)
	client, known := s.portal.clients[request.ClientSecret]
	if request.ClientID == clientID && request.ClientSecret == clientSecret {
		client.Scopes = []string{"sso:account:access"}
	} else if !known || request.ClientID != clientIDOf(request.ClientSecret) {
		badRequest(w, "InvalidClient")
		return
	}
	var valid bool
	switch code := request.Code + request.DeviceCode; request.GrantType {
	case "refresh_token":
		found, known := s.refreshers[request.RefreshToken]
		delete(s.refreshers, request.RefreshToken)
		valid = known && found.key == nil
	case "authorization_code":
		given := s.portal.approvals[code]
		delete(s.portal.approvals, code)
		valid = given != nil && given.challenge == s256(request.CodeVerifier) && given.redirect == request.RedirectURI
	case "urn:ietf:params:oauth:grant-type:device_code":
		given := s.portal.approvals[code]
		if valid = given != nil && given.userCode != ""; valid && !given.answered {
			badRequest(w, "AuthorizationPending")
			return
		} else if valid && given.denied {
			badRequest(w, "AccessDenied")
			return
		}
		delete(s.portal.approvals, code)
	}
	if !valid {
		badRequest(w, "InvalidGrant")
		return
	}
	token := rand.Text()
	s.ssoTokens[token] = true
	reply := fakecloud.Object{"accessToken": token, "tokenType": "Bearer", "expiresIn": 3600}
	if len(client.Scopes) > 0 {
		reply["refreshToken"] = s.newRefresher(refresher{})
	}
	fakecloud.Reply(w, http.StatusOK, reply)
}

func (s *Server) admits(w http.ResponseWriter, r *http.Request) bool {
	if !s.ssoTokens[r.Header.Get("X-Amz-Sso_bearer_token")] {
		refuseJSON(w, &refusal{http.StatusUnauthorized, "UnauthorizedException", "Session token not found or invalid"})
		return false
	}
	return true
}

func (s *Server) serveLogout(w http.ResponseWriter, r *http.Request) {
	if s.admits(w, r) {
		delete(s.ssoTokens, r.Header.Get("X-Amz-Sso_bearer_token"))
	}
}

func (s *Server) serveAccounts(w http.ResponseWriter, r *http.Request) {
	if !s.admits(w, r) {
		return
	}
	var accounts []fakecloud.Object
	for _, id := range slices.Sorted(maps.Keys(s.portal.assigned)) {
		accounts = append(accounts, fakecloud.Object{"accountId": id, "accountName": "Team " + id[:4]})
	}
	replyPage(w, "accountList", accounts, r.FormValue("next_token"), s.pageSize)
}

func (s *Server) serveRoles(w http.ResponseWriter, r *http.Request) {
	if !s.admits(w, r) {
		return
	}
	var roles []fakecloud.Object
	for _, name := range s.portal.assigned[r.FormValue("account_id")] {
		roles = append(roles, fakecloud.Object{"accountId": r.FormValue("account_id"), "roleName": name})
	}
	replyPage(w, "roleList", roles, r.FormValue("next_token"), s.pageSize)
}

// SetPageSize changes the 100 items that a page of any list holds.
func (s *Server) SetPageSize(size int) {
	defer s.lock()()
	s.pageSize = size
}

func replyPage[T any](w http.ResponseWriter, field string, items []T, token string, size int) {
	start, _ := strconv.Atoi(token)
	end := min(start+size, len(items))
	reply := fakecloud.Object{field: append([]T{}, items[start:end]...)}
	if end < len(items) {
		reply["nextToken"] = strconv.Itoa(end)
	}
	fakecloud.Reply(w, http.StatusOK, reply)
}
