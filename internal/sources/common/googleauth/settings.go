package googleauth

import (
	"cmp"
	"strings"

	"github.com/kube-cred/kube-cred/internal/sources/common/inifile"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// settings are a caller's variables and gcloud properties.
type settings struct {
	caller *caller.Caller
	// configuration is gcloud's, and is read only when its order is followed.
	configuration inifile.File
}

func (s *settings) env(name string) string { return strings.TrimSpace(s.caller.Getenv(name)) }

// property returns one of gcloud's. Its variable wins even when empty.
func (s *settings) property(section, key string) string {
	if value, ok := s.caller.LookupEnv(strings.ToUpper("CLOUDSDK_" + section + "_" + key)); ok {
		return strings.TrimSpace(value)
	}
	return s.configuration.Section(section)[key]
}

// apiURL returns the root of one of Google's APIs, with no trailing slash.
func (s *settings) apiURL(api string) string {
	universe := cmp.Or(s.property("core", "universe_domain"), s.env("GOOGLE_CLOUD_UNIVERSE_DOMAIN"), "googleapis.com")
	address := cmp.Or(s.property("api_endpoint_overrides", api), "https://"+api+"."+universe)
	return strings.TrimSuffix(strings.TrimSuffix(address, "/"), "/v1")
}
