package googleauth

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	"cloud.google.com/go/auth/credentials"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// external is where an external account gets the token that it exchanges.
type external struct {
	File          string `json:"file"`
	EnvironmentID string `json:"environment_id"`
	Executable    *struct {
		Command string `json:"command"`
	} `json:"executable"`
	Certificate *struct {
		Config string `json:"certificate_config_location"`
	} `json:"certificate"`
}

// identify adds what the library will read besides the credentials file.
func (e external) identify(s *settings, login *sources.Inputs) {
	switch {
	case e.File != "":
		login.Add(s.caller.Path(e.File))
	case e.Executable != nil:
		login.AddHelper(s.caller)
	case e.EnvironmentID != "":
		login.AddEnv(s.caller, "AWS_ACCESS_KEY_ID", "AWS_REGION", "AWS_DEFAULT_REGION")
		login.AddSecret(s.env("AWS_SECRET_ACCESS_KEY"))
		login.AddSecret(s.env("AWS_SESSION_TOKEN"))
	case e.Certificate != nil:
		// Whatever is unreadable here fails the login, with a message.
		text, _ := s.caller.ReadFile(cmp.Or(e.Certificate.Config, s.env("GOOGLE_API_CERTIFICATE_CONFIG"), filepath.Join(s.usualDirectory(), "certificate_config.json")))
		var config struct {
			Configs struct {
				Workload struct {
					Path string `json:"cert_path"`
				} `json:"workload"`
			} `json:"cert_configs"`
		}
		_ = json.Unmarshal(text, &config)
		certificate, _ := s.caller.ReadFile(config.Configs.Workload.Path)
		login.Add(string(text), string(certificate))
	}
}

// checkCommand comes before the library starts the executable, which it splits at spaces.
func (e external) checkCommand(c *caller.Caller) error {
	if e.Executable == nil || strings.TrimSpace(e.Executable.Command) == "" {
		return nil
	}
	words := strings.Fields(e.Executable.Command)
	program, _ := c.LookPath(words[0]) // the library reports one that is missing
	return sys.CheckBareArguments(program, words[1:])
}

func (e external) hint() string {
	if e.Executable != nil {
		return "set GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES=1, and run the program by hand to see what it says; its output may be secret, so it is not shown here"
	}
	return "check the file, URL, certificate or AWS keys that it names, and their format"
}

// isExternal reports whether the library will read its process for the
// credential: a relative file, AWS's variables, or all of it for an executable.
func isExternal(c credential) bool {
	if account, ok := c.(gcloudAccount); ok {
		c = account.saved
	}
	f, ok := c.(file)
	return ok && f.root().Type == credentials.ExternalAccount
}
