package broker

import (
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/kube"
)

// Receipt describes a credential that was handed out, without its secret.
type Receipt struct {
	// ID is the [api.Held.ID].
	ID       string
	Identity string
	Fetched  time.Time
	// Expires is what the caller was told. ValidUntil is the credential's own
	// end, and zero if it states none.
	Expires, ValidUntil time.Time
	References          kube.References
}

func receiptFor(name cache.Name, item cache.Item[result], reported time.Time) Receipt {
	c := item.Value.Credential
	return Receipt{ID: idOf(name), Identity: c.Subject, Fetched: item.Fetched, Expires: reported, ValidUntil: c.Expires, References: c.References}
}
