package googleauth

import (
	"cmp"
	"path/filepath"
)

// usualDirectory is gcloud's where CLOUDSDK_CONFIG is not set, and Go's libraries' always.
func (s *settings) usualDirectory() string {
	if appData := s.env("APPDATA"); appData != "" {
		return s.caller.Path(filepath.Join(appData, "gcloud"))
	}
	return cmp.Or(s.env("SystemDrive"), "C:") + `\gcloud`
}
