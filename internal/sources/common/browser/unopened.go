package browser

import (
	"context"

	"github.com/kube-cred/kube-cred/internal/sources"
)

// Unopened is a person who opens each page themselves, in a browser of their choice.
type Unopened struct{ sources.Person }

// HasBrowser reports that Visit opens none.
func (Unopened) HasBrowser() bool { return false }

// Visit shows the address.
func (u Unopened) Visit(_ context.Context, page string) error {
	if err := CheckPage(page); err != nil {
		return err
	}
	u.Tell("to log in, visit " + page)
	return nil
}
