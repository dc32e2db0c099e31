package googleauth

import (
	"path/filepath"
	"strings"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

const (
	tokenVariable   = "GOOGLE_OAUTH_ACCESS_TOKEN"
	defaultVariable = "GOOGLE_APPLICATION_CREDENTIALS"
	defaultName     = "application_default_credentials.json"
	defaultLogin    = "run `gcloud auth application-default login`, or set " + defaultVariable
)

// keyVariables each hold a credentials file's path or its contents.
var keyVariables = []string{"GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON"}

// defaultFile is where Go's libraries look, whatever CLOUDSDK_CONFIG says.
func (s *settings) defaultFile() string { return filepath.Join(s.usualDirectory(), defaultName) }

// terraformCredential follows Terraform's google provider.
func (s *settings) terraformCredential() (credential, error) {
	if value := s.env(tokenVariable); value != "" {
		if filepath.IsAbs(value) || caller.IsFromHome(value) || strings.HasPrefix(filepath.ToSlash(value), "./") || s.caller.Exists(value) {
			return s.tokenFile(s.caller.HashiCorpPath(value), tokenVariable)
		}
		return newGivenToken(value, tokenVariable)
	}
	for _, variable := range keyVariables {
		switch value := strings.TrimPrefix(s.env(variable), "\ufeff"); {
		case strings.HasPrefix(value, "{"):
			return s.parseFile(value, variable, renewHint)
		case value != "":
			return s.readFile(s.caller.HashiCorpPath(value), variable, renewHint)
		}
	}
	return s.defaultCredential()
}

// defaultCredential finds the Application Default Credentials.
func (s *settings) defaultCredential() (credential, error) {
	if path := s.env(defaultVariable); path != "" {
		return s.readFile(path, defaultVariable, renewHint)
	}
	if s.caller.Exists(s.defaultFile()) {
		return s.readFile(s.defaultFile(), "Application Default Credentials", defaultLogin)
	}
	return s.machine("default", "run `gcloud auth login`; or "+defaultLogin), nil
}

// passedOver warns of variables that Terraform would use and gcloud does not.
func (s *settings) passedOver() []string {
	for _, variable := range append([]string{tokenVariable, defaultVariable, "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"}, keyVariables...) {
		if value := s.env(variable); value != "" && value != s.property("auth", "credential_file_override") {
			return []string{variable + " is set, but gcloud has been set up here and its identity wins: pass --credentials terraform to use the variable"}
		}
	}
	return nil
}

func (s *settings) misplacedDefault() []string {
	saved := filepath.Join(s.gcloudDirectory(), defaultName)
	if s.env(defaultVariable) == "" && saved != s.defaultFile() && s.caller.Exists(saved) {
		return []string{"the Application Default Credentials in CLOUDSDK_CONFIG are not looked for, as by Terraform: set " + defaultVariable + " to " + saved + " to use them"}
	}
	return nil
}
