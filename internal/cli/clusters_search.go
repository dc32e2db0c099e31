package cli

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
)

// clusterSearch is one run of `kube-cred clusters`.
type clusterSearch struct {
	*session
	source   string
	logins   *loginRun
	found    []foundCluster
	problems []searchProblem
	// unmatched says why flags ruled scopes out, which matters only if they left none.
	unmatched []searchProblem
	// succeeded says that some scope was searched to its end.
	succeeded  bool
	mergedInto string
}

func (c *clusterSearch) refOf(scope sources.Scope) target.Ref {
	return target.Ref{Source: c.source, Settings: slices.Concat(scope.Settings, scope.Placeholders)}
}

type scopeResult struct {
	sources.Listing
	err error
}

func (c *clusterSearch) searchScope(scope sources.Scope) (r scopeResult) {
	r.Listing, r.err = c.nonInteractive().List(c.refOf(scope).Args(), scope.Query)
	return r
}

// run goes level by level, so that a login has the terminal to itself.
func (c *clusterSearch) run(scopes []sources.Scope) error {
	for len(scopes) > 0 {
		results := inParallel(c.stderr, "searching", scopes, c.searchScope)
		if err := c.logInAndRetry(scopes, results); err != nil {
			return err
		}
		var next []sources.Scope
		for i, scope := range scopes {
			next = append(next, c.take(scope, results[i])...)
		}
		scopes = next
	}
	if !c.succeeded && len(c.problems) == 0 {
		c.problems = c.unmatched
	}
	// Two clusters may come to one name, as do prod-eu in acme and prod in eu-acme.
	order := func(a, b foundCluster) int {
		return cmp.Or(strings.Compare(a.Context, b.Context), strings.Compare(a.Name, b.Name), strings.Compare(a.Account, b.Account))
	}
	slices.SortStableFunc(c.found, order)
	c.found = slices.CompactFunc(c.found, func(a, b foundCluster) bool { return order(a, b) == 0 })
	return nil
}

// logInAndRetry replaces the results that lacked a login, which a person makes now.
func (c *clusterSearch) logInAndRetry(scopes []sources.Scope, results []scopeResult) error {
	var retries []int
	for i := range results {
		result := &results[i]
		if !fault.IsAbout(result.err, fault.InteractiveLogin) {
			continue
		}
		if !c.logins.noBrowser && !plugin.MayLogIn() {
			result.err = fault.New(fault.LoginRequired, fault.From(result.err).Message, c.loginHint(scopes[i]))
		} else if result.err = c.logInFor(scopes[i]); errors.Is(result.err, errInterrupted) {
			return errInterrupted
		} else if result.err == nil {
			retries = append(retries, i)
		}
	}
	for n, result := range inParallel(c.stderr, "searching", retries, func(i int) scopeResult { return c.searchScope(scopes[i]) }) {
		results[retries[n]] = result
	}
	return nil
}

func (c *clusterSearch) loginHint(scope sources.Scope) string {
	const hint = "run this command in a terminal, where it logs in"
	if in, err := c.signInHere(c.refOf(scope), c.logins); err == nil && in.hasPage() {
		return hint + ", or add --no-browser to be given an address to visit"
	}
	return hint
}

// logInFor asks for no credential, since the scope's target names no real cluster.
func (c *clusterSearch) logInFor(scope sources.Scope) error {
	in, err := c.signInFor(c.refOf(scope), c.logins)
	if err != nil || in == nil {
		return err
	}
	defer c.lockLogin(in.key()).unlock()
	if saved := in.savedLogin(); saved != nil {
		if err := in.save(saved); err != nil || !in.needsPerson() {
			return err
		}
	}
	in.loginOnly = true
	_, err = in.withDaemon()
	return err
}

// take records what a scope held, and returns the scopes that it leads to.
func (c *clusterSearch) take(scope sources.Scope, result scopeResult) []sources.Scope {
	switch {
	case result.err != nil:
		problem := problemOf(scope.Identity, scope.Place, result.err)
		if problem.Code == fault.LoginRequired && scope.Alternative != "" {
			problem.Hint += "; or " + scope.Alternative
		}
		c.problems = append(c.problems, problem)
		return nil
	case result.Gap != nil && result.Skipped:
		c.unmatched = append(c.unmatched, problemOf(scope.Identity, scope.Place, result.Gap))
	case result.Gap != nil:
		c.problems = append(c.problems, problemOf(scope.Identity, scope.Place, result.Gap))
	}
	c.succeeded = c.succeeded || len(result.Scopes) == 0 && !result.Skipped
	for _, cluster := range result.Clusters {
		words := slices.DeleteFunc(slices.Concat([]string{c.source, cluster.Name}, cluster.Qualifiers), func(word string) bool { return word == "" })
		c.found = append(c.found, foundCluster{
			Name: cluster.Name, Account: cluster.Account, Location: cluster.Location, Identity: scope.Identity,
			Context: oneWord(strings.Join(words, "-")), Target: slices.Concat([]string{c.source}, cluster.Settings, scope.Settings),
		})
	}
	for i := range result.Scopes {
		inner := &result.Scopes[i]
		inner.Identity, inner.Settings = cmp.Or(inner.Identity, scope.Identity), slices.Concat(scope.Settings, inner.Settings)
	}
	return result.Scopes
}
