package cli

import (
	"errors"
	"slices"

	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

// merge leaves out a cluster whose endpoint cannot be had, such as one being created.
func (c *clusterSearch) merge(absolute bool) error {
	command, err := c.commandName(absolute)
	if err != nil {
		return err
	}
	type lookup struct {
		describedTarget
		endpoint kube.Endpoint
		err      error
	}
	lookups := inParallel(c.stderr, "looking up endpoints", c.found, func(found foundCluster) (l lookup) {
		l.ref, l.args, l.context = target.Ref{Source: c.source, Settings: found.Target[1:]}, found.Target, found.Context
		if l.Description, l.err = c.nonInteractive().Describe(l.args); l.err == nil {
			l.endpoint, l.err = c.nonInteractive().Endpoint(l.args)
		}
		return l
	})
	var additions []addition
	existing := existingContexts()
	for i, l := range lookups {
		var entry kubeconfig.Entry
		if l.err == nil {
			entry, l.err = c.entry(l.describedTarget, l.endpoint, true)
		}
		if found := &c.found[i]; l.err != nil {
			c.problems = append(c.problems, problemOf(found.Identity, found.Name, l.err))
		} else if found.ReachedBy = c.contextReaching(existing, entry, l.ref); found.ReachedBy == "" {
			entry.Command, entry.OtherNames = command, nil
			additions = append(additions, addition{found, entry})
		}
	}
	file, err := kubeconfig.FileToAddTo()
	if err == nil {
		err = c.add(file, additions)
	}
	c.succeeded = c.succeeded && (len(c.found) == 0 || c.mergedInto != "" || slices.ContainsFunc(c.found, func(found foundCluster) bool { return found.ReachedBy != "" }))
	return err
}

// existingContexts is empty if a file cannot be read, which merging reports if it matters.
func existingContexts() []*kubeconfig.Context {
	view, err := kubeconfig.Load(kubeconfig.Files())
	if err != nil {
		return nil
	}
	return view.Contexts()
}

// contextReaching names a context that makes the entry needless: it has the same
// cluster and identity, and any namespace that was asked for. An entry that is there
// already is always written, to bring it up to date.
func (s *session) contextReaching(existing []*kubeconfig.Context, entry kubeconfig.Entry, ref target.Ref) string {
	if slices.ContainsFunc(existing, func(context *kubeconfig.Context) bool { return context.Name == entry.Name }) {
		return ""
	}
	for _, context := range existing {
		if context.EndpointProblem != nil || !context.Endpoint.SameCluster(entry.Endpoint) || entry.NamespaceIsChosen && context.Endpoint.Namespace != entry.Endpoint.Namespace {
			continue
		}
		in, theirs, err := s.inContext(context)
		if err != nil || in.client.Daemon.Socket != s.client.Daemon.Socket { // a sidecar has an identity of its own
			continue
		}
		have, haveErr := in.principalOf(theirs)
		want, wantErr := s.principalOf(ref)
		if haveErr == nil && wantErr == nil && have.Equal(want) {
			return context.Name
		}
	}
	return ""
}

func (s *session) principalOf(ref target.Ref) (sources.Inputs, error) {
	in, err := s.signInHere(ref, nil)
	if err != nil {
		return sources.Inputs{}, err
	}
	comparer, ok := in.target.Source.(sources.Comparer)
	if !ok {
		return sources.Inputs{}, errors.ErrUnsupported
	}
	who, err := comparer.Principal(in.caller)
	who.Add(in.target.Spec.Source)
	return who, err
}

// addition is a cluster with the entry that is to be written for it.
type addition struct {
	*foundCluster
	entry kubeconfig.Entry
}

// add leaves out the clusters whose names are taken, each of which refuses a whole merge.
func (c *clusterSearch) add(file string, batch []addition) error {
	for len(batch) > 0 {
		entries := make([]kubeconfig.Entry, len(batch))
		for i, a := range batch {
			entries[i] = a.entry
		}
		_, err := kubeconfig.Merge(c.ctx, userPath(file), entries)
		taken, isTaken := errors.AsType[*kubeconfig.NameTakenError](err)
		if err != nil && !isTaken {
			return err
		} else if err == nil {
			c.mergedInto = file
			break
		}
		left := batch[taken.Entry]
		problem := problemOf(left.Identity, left.Name, err)
		problem.Hint = "remove that entry, or choose a name with `kube-cred kubeconfig --merge --name NAME " + shell.Join(left.Target...) + "`"
		c.problems, batch = append(c.problems, problem), slices.Delete(batch, taken.Entry, taken.Entry+1)
	}
	for _, a := range batch {
		a.Merged = true
	}
	return nil
}
