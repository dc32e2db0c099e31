// Package browser is what the logins that happen on a web page share: taking the
// page's redirect on a loopback port, and the device code.
package browser

import (
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// CheckPage refuses a server's text that an opener could take for a file or a
// flag, or that could drive the terminal.
func CheckPage(page string) error {
	isWeb := strings.HasPrefix(page, "https://") || strings.HasPrefix(page, "http://")
	if !isWeb || strings.ContainsFunc(page, func(r rune) bool { return r <= ' ' || r >= 0x7f && r <= 0x9f }) {
		return fault.New(fault.Refused, "the login page is not a web address", "check the identity provider's settings")
	}
	return nil
}
