package sources

import (
	"context"
	"encoding/json"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Search finds a source's clusters for `kube-cred clusters`. It starts from a few
// scopes, such as profiles, and each may lead to more, such as regions.
type Search interface {
	// Flags binds those that choose the scopes. Any other is a target's setting.
	Flags(fs *pflag.FlagSet)
	// Scopes uses no network.
	Scopes(c *caller.Caller) ([]Scope, error)
}

// Lister is a source that has a [Search]. It looks into one scope.
type Lister interface {
	List(ctx context.Context, c *caller.Caller, login Login, query Query) (Listing, error)
}

// Scope is one place to look, under one identity.
type Scope struct {
	// Identity and Place name it in a report. An empty Identity is the parent's.
	Identity string `json:"identity,omitempty"`
	Place    string `json:"place,omitempty"`
	// Settings are flags that are added to the parent's, and that its clusters keep.
	Settings []string `json:"settings,omitempty"`
	// Placeholders are flags that complete those to a valid target, whose login is
	// used for the search.
	Placeholders []string `json:"placeholders,omitempty"`
	Query        Query    `json:"query"`
	// Alternative is another way to search, for a scope that has no login.
	Alternative string `json:"alternative,omitempty"`
}

// Placeholder stands for the name of a cluster that is yet to be found.
const Placeholder = "*"

// Query says what to list.
type Query struct {
	// Kind and Name are the source's own, such as a region and its name.
	Kind string `json:"kind"`
	Name string `json:"name,omitempty"`
	// Data is the source's own too, and holds no secret.
	Data json.RawMessage `json:"data,omitempty"`
	// SavedLoginOnly says that the target's [SavedLogin] is all that it takes.
	SavedLoginOnly bool `json:"savedLoginOnly,omitempty"`
}

// Listing is what a scope holds.
type Listing struct {
	Clusters []ListedCluster `json:"clusters,omitempty"`
	Scopes   []Scope         `json:"scopes,omitempty"`
	// Skipped says that the scope does not apply, such as a region that is not enabled.
	Skipped bool `json:"skipped,omitempty"`
	// Gap says why some clusters may be missing. That of a skipped scope is
	// reported only if no other scope applied.
	Gap *fault.Error `json:"gap,omitempty"`
}

// ListedCluster is one that a search found.
type ListedCluster struct {
	Name string `json:"name"`
	// Account is also a project or a subscription.
	Account  string `json:"account"`
	Location string `json:"location"`
	// Qualifiers follow Name in the context's name, and make that unique. They
	// must not depend on what else is found.
	Qualifiers []string `json:"qualifiers"`
	// Settings are the flags that name it, beside its scope's.
	Settings []string `json:"settings"`
}

// Comparer is a source that can tell whether two of its targets are one identity.
type Comparer interface {
	// Principal names what decides who the cluster sees, and leaves out how the
	// cluster is named or found. It uses no network and runs no program.
	Principal(c *caller.Caller) (Inputs, error)
}
