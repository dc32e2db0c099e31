package vault

import (
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// maxSecret bounds a token, JWT or secret id, far above any real one.
const maxSecret = 64 << 10

// readSecret returns the one word in the file that a setting names.
func readSecret(c *caller.Caller, setting, path, hint string) (string, error) {
	content, err := c.ReadFile(path)
	if err != nil {
		return "", unreadable(fault.LoginRequired, setting, err, hint)
	}
	return requireSecret("the file that "+setting+" names", string(content), hint)
}

func requireSecret(origin, text, hint string) (string, error) {
	secret, err := trimSecret(origin, text)
	if err == nil && secret == "" {
		return "", fault.New(fault.LoginRequired, origin+" is empty", hint)
	}
	return secret, err
}

// trimSecret drops the white space around a secret, and refuses what cannot be one.
func trimSecret(origin, text string) (string, error) {
	secret := strings.TrimSpace(text)
	var problem string
	switch {
	case len(secret) > maxSecret:
		problem = "more than 64 KiB"
	case strings.ContainsAny(secret, "\r\n"):
		problem = "more than one line"
	case !isWord(secret):
		problem = "spaces, quotes or characters outside ASCII"
	default:
		return secret, nil
	}
	return "", fault.New(fault.LoginRequired, origin+" holds "+problem, "it must hold the secret alone, as `vault ... -field=NAME` prints it")
}

// isWord reports whether the text could be a token.
func isWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' })
}

func unreadable(code fault.Code, setting string, err error, hint string) error {
	return fault.Wrap(code, sources.WithoutPath(err), "cannot read the file that "+setting+" names", hint)
}
