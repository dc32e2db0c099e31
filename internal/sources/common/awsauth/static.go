package awsauth

import (
	"cmp"
	"context"
	"strings"
	"time"
	"unicode"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/inifile"
)

// static is keys that stand in variables or in a file.
type static struct {
	place string
	value Keys
}

func newStatic(place string, keys Keys) (provider, error) {
	if keys.ID == "" || keys.Secret == "" {
		return nil, fault.New(fault.LoginRequired, "the AWS keys in "+place+" are incomplete", "set both the access key ID and the secret access key, or neither")
	}
	// Signing would succeed, and the cluster would answer a bare 401.
	if strings.ContainsFunc(keys.ID+keys.Secret+keys.SessionToken, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII || r == '"' || r == '\'' }) {
		return nil, fault.New(fault.Usage, "the AWS keys in "+place+" hold a space, a quote or another character that no key has",
			"write each value bare, on one line, with no comment after it")
	}
	keys.Subject = "access key ..." + keys.ID[max(0, len(keys.ID)-4):]
	return static{place, keys}, nil
}

func (s static) String() string { return s.place }

func (s static) identify(login *sources.Inputs) {
	login.Add("keys", s.value.ID, s.value.Expires.UTC().String())
	login.AddSecret(s.value.Secret)
	login.AddSecret(s.value.SessionToken)
}

func (s static) keys(context.Context, sources.Login) (Keys, error) { return s.value, nil }

func (cfg *Config) exportedKeys() (provider, error) {
	keys := Keys{
		ID:           cfg.env("AWS_ACCESS_KEY_ID"),
		Secret:       cfg.env("AWS_SECRET_ACCESS_KEY"),
		SessionToken: cmp.Or(cfg.env("AWS_SECURITY_TOKEN"), cfg.env("AWS_SESSION_TOKEN")),
	}
	if keys.ID == "" {
		return nil, nil
	}
	var ok bool
	if keys.Expires, ok = parseTime(cfg.env("AWS_CREDENTIAL_EXPIRATION")); !ok {
		return nil, fault.New(fault.Usage, "AWS_CREDENTIAL_EXPIRATION is not a time", "write it as 2006-01-02T15:04:05Z, or unset it")
	}
	return newStatic("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", keys)
}

func sectionKeys(place string, section map[string]string) (provider, error) {
	id, ok := section["aws_access_key_id"]
	if !ok {
		return nil, nil
	}
	return newStatic(place, Keys{ID: id, Secret: section["aws_secret_access_key"], SessionToken: cmp.Or(section["aws_security_token"], section["aws_session_token"])})
}

// legacyKeys reads the files of the first EC2 tools and of boto, which the CLI
// still prefers to a machine's role.
func (cfg *Config) legacyKeys() (provider, error) {
	if path := cfg.env("AWS_CREDENTIAL_FILE"); path != "" {
		text, err := sources.ReadSecret(cfg.caller, path, "AWS_CREDENTIAL_FILE")
		if err != nil {
			return nil, err
		}
		if id := assignment(text, "AWSAccessKeyId"); id != "" {
			return newStatic("AWS_CREDENTIAL_FILE", Keys{ID: id, Secret: assignment(text, "AWSSecretKey")})
		}
	}
	paths := []string{"/etc/boto.cfg", "~/.boto"}
	if path := cfg.env("BOTO_CONFIG"); path != "" {
		paths = []string{path}
	}
	for _, path := range paths {
		file, err := inifile.Read(cfg.caller, path)
		if err != nil {
			return nil, err
		}
		if found, err := sectionKeys(path, file.Section("Credentials")); found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil
}

// assignment returns the value of the first "name = value" line.
func assignment(text, name string) string {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// parseTime takes the spellings of ISO 8601 that credential tools print. Empty
// text is the zero time.
func parseTime(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05UTC"} {
		if parsed, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return parsed, true
		}
	}
	return time.Time{}, text == ""
}
