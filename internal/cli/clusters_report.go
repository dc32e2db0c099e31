package cli

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

// clusterReport is what `clusters --json` prints.
type clusterReport struct {
	Clusters []foundCluster  `json:"clusters"`
	Problems []searchProblem `json:"problems"`
}

type foundCluster struct {
	Name     string `json:"name"`
	Account  string `json:"account"`
	Location string `json:"location"`
	Identity string `json:"identity"`
	Context  string `json:"context"`
	// Target is the arguments that name it to any command.
	Target []string `json:"target"`
	Merged bool     `json:"merged,omitempty"`
	// ReachedBy is the context that spared --merge a new one.
	ReachedBy string `json:"reachedBy,omitempty"`
}

type searchProblem struct {
	Identity string     `json:"identity"`
	Place    string     `json:"place,omitempty"`
	Code     fault.Code `json:"code"`
	Message  string     `json:"message"`
	Hint     string     `json:"hint,omitempty"`
}

func problemOf(identity, place string, err error) searchProblem {
	failure := fault.From(err)
	return searchProblem{identity, place, failure.Code, failure.Message, failure.Hint}
}

// failure is nil if anything could be searched.
func (c *clusterSearch) failure() error {
	if c.succeeded || len(c.problems) == 0 {
		return nil
	}
	return &exitStatus{status: int(c.problems[0].Code)}
}

func (c *clusterSearch) print(asJSON, merging bool) {
	switch {
	case asJSON:
		printJSON(c.stdout, clusterReport{append([]foundCluster{}, c.found...), append([]searchProblem{}, c.problems...)})
	case len(c.found) > 0:
		printClusters(c.stdout, c.found, merging)
	case c.failure() == nil:
		c.stdout.printf("No clusters were found.\n")
	}
	printSearchProblems(c.stderr, c.problems)
	if c.mergedInto != "" {
		merged := slices.DeleteFunc(slices.Clone(c.found), func(found foundCluster) bool { return !found.Merged })
		c.stderr.note("%s has %s for them; pick one with `%s`", c.mergedInto, counted(len(merged), "context"), printable(shell.Join("kubectl", "config", "use-context", merged[0].Context)))
	}
}

func printClusters(out *output, clusters []foundCluster, merging bool) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "CLUSTER\tACCOUNT\tLOCATION\tCONTEXT")
	for _, found := range clusters {
		if found.ReachedBy != "" {
			found.Context = found.ReachedBy + " (already there)"
		} else if merging && !found.Merged {
			found.Context = "(not added)"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", printable(found.Name), printable(found.Account), printable(found.Location), printable(found.Context))
	}
	_ = table.Flush() // into memory
	header, rows, _ := strings.Cut(text.String(), "\n")
	out.printf("%s\n%s", out.paint(bold, header), rows)
}

// problemGroup is a problem that each of some identities had in each of some places.
type problemGroup struct {
	first              searchProblem
	identities, places []string
}

// groupProblems joins like problems, since one policy may deny dozens of regions
// in dozens of accounts. Their messages may differ in naming the place or identity.
func groupProblems(problems []searchProblem) (groups []problemGroup) {
	alike := func(a, b searchProblem) bool {
		return a.Code == b.Code && a.Hint == b.Hint && (a.Place != "" && b.Place != "" || a.Message == b.Message)
	}
	var byIdentity []problemGroup
	for _, p := range problems {
		i := slices.IndexFunc(byIdentity, func(g problemGroup) bool { return g.first.Identity == p.Identity && alike(g.first, p) })
		if i < 0 {
			i, byIdentity = len(byIdentity), append(byIdentity, problemGroup{first: p, identities: []string{p.Identity}})
		}
		if p.Place != "" {
			byIdentity[i].places = append(byIdentity[i].places, p.Place)
		}
	}
	for _, own := range byIdentity {
		if i := slices.IndexFunc(groups, func(g problemGroup) bool { return alike(g.first, own.first) && slices.Equal(g.places, own.places) }); i >= 0 {
			groups[i].identities = append(groups[i].identities, own.first.Identity)
		} else {
			groups = append(groups, own)
		}
	}
	return groups
}

func printSearchProblems(out *output, problems []searchProblem) {
	for _, group := range groupProblems(problems) {
		heading := strings.Join(group.identities, ", ")
		if len(group.places) > 0 {
			heading += ": " + strings.Join(group.places, ", ")
		}
		out.printIndented(out.paint(red, "skipped "), len("skipped "), heading)
		printProblem(out, 2, group.first.Message, group.first.Hint)
	}
}
