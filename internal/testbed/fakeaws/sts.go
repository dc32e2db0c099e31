package fakeaws

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Role is a trust policy. The zero Role admits anybody with keys.
type Role struct {
	// Trusts lists the ARNs of the users and roles that may assume it.
	Trusts     []string
	ExternalID string
	// NeedsMFA demands a code, or a session that took one.
	NeedsMFA bool
	// WebIdentity, if set, admits the JWTs that it accepts, and no keys.
	WebIdentity func(jwt string) bool
	// Life, if set, overrides the length of sessions.
	Life time.Duration
}

// AddRole returns the role's ARN.
func (s *Server) AddRole(name string, role Role) string {
	defer s.lock()()
	s.roles[RoleARN(name)] = role
	return RoleARN(name)
}

// SetMFACode makes the device show a code, which works once.
func (s *Server) SetMFACode(serial, code string) {
	defer s.lock()()
	s.codes[serial] = code
}

func (s *Server) serveSTS(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	form, _ := url.ParseQuery(cmp.Or(string(body), r.URL.RawQuery))
	action := form.Get("Action")
	s.calls[action]++
	result, refused := s.act(r, body, form)
	w.Header().Set("Content-Type", "text/xml")
	const namespace = "https://sts.amazonaws.com/doc/2011-06-15/"
	if refused != nil {
		w.WriteHeader(refused.status)
		fmt.Fprintf(w, `<ErrorResponse xmlns=%q><Error><Type>Sender</Type><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>`,
			namespace, refused.code, html.EscapeString(refused.message))
		return
	}
	fmt.Fprintf(w, `<%[1]sResponse xmlns=%[2]q><%[1]sResult>%[3]s</%[1]sResult><ResponseMetadata><RequestId>1</RequestId></ResponseMetadata></%[1]sResponse>`, action, namespace, result)
}

func (s *Server) act(r *http.Request, body []byte, form url.Values) (string, *refusal) {
	role, exists := s.roles[form.Get("RoleArn")]
	if form.Get("Action") == "AssumeRoleWithWebIdentity" {
		if role.WebIdentity == nil || !role.WebIdentity(form.Get("WebIdentityToken")) {
			return "", &refusal{http.StatusBadRequest, "InvalidIdentityToken", "Cannot verify " + form.Get("WebIdentityToken")}
		}
		return s.grant(form, role, Keys{})
	}
	signer, _, refused := s.authenticate(r, body, "sts")
	if refused != nil {
		return "", refused
	}
	switch form.Get("Action") {
	case "GetCallerIdentity":
		return fmt.Sprintf("<Arn>%s</Arn><UserId>AIDA%s</UserId><Account>%s</Account>", signer.ARN, signer.ID[4:], strings.Split(signer.ARN+"::::", ":")[4]), nil
	case "AssumeRole":
		if serial := form.Get("SerialNumber"); serial != "" {
			if code, shown := s.codes[serial]; !shown || code != form.Get("TokenCode") {
				return "", forbid("AccessDenied", "MultiFactorAuthentication failed with invalid MFA one time pass code.")
			}
			delete(s.codes, serial)
			signer.mfa = true
		}
		trusted := role.Trusts == nil || slices.Contains(role.Trusts, Principal(signer.ARN))
		if !exists || !trusted || role.WebIdentity != nil || role.NeedsMFA && !signer.mfa || role.ExternalID != "" && role.ExternalID != form.Get("ExternalId") {
			return "", forbid("AccessDenied", "User: "+signer.ARN+" is not authorized to perform: sts:AssumeRole on resource: "+form.Get("RoleArn"))
		}
		return s.grant(form, role, signer)
	default:
		return "", &refusal{http.StatusBadRequest, "InvalidAction", "Could not find the operation"}
	}
}

func (s *Server) grant(form url.Values, role Role, signer Keys) (string, *refusal) {
	seconds, err := strconv.Atoi(cmp.Or(form.Get("DurationSeconds"), "3600"))
	chained := strings.Contains(signer.ARN, ":assumed-role/")
	if err != nil || seconds < 900 || seconds > 43200 || chained && seconds > 3600 || len(form.Get("RoleSessionName")) < 2 {
		return "", &refusal{http.StatusBadRequest, "ValidationError", "The session's name or length is not valid."}
	}
	_, name, _ := strings.Cut(form.Get("RoleArn"), ":role/")
	keys := s.newSession(name, form.Get("RoleSessionName"), cmp.Or(role.Life, time.Duration(seconds)*time.Second), signer.mfa)
	return fmt.Sprintf("<Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey><SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials>"+
		"<AssumedRoleUser><Arn>%s</Arn><AssumedRoleId>AROAEXAMPLE:session</AssumedRoleId></AssumedRoleUser>",
		keys.ID, keys.Secret, keys.SessionToken, keys.Expires.Format(time.RFC3339), html.EscapeString(keys.ARN)), nil
}
