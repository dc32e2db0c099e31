//go:build unix

package googleauth

// usualDirectory is gcloud's where CLOUDSDK_CONFIG is not set, and Go's libraries' always.
func (s *settings) usualDirectory() string { return s.caller.Path("~/.config/gcloud") }
