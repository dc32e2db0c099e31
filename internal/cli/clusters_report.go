package cli

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/shell"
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

func (c *clusterSearch) print(asJSON bool) {
	switch {
	case asJSON:
		printJSON(c.stdout, clusterReport{append([]foundCluster{}, c.found...), append([]searchProblem{}, c.problems...)})
	case len(c.found) > 0:
		printClusters(c.stdout, c.found)
	case c.failure() == nil:
		c.stdout.printf("No clusters were found.\n")
	}
	printSearchProblems(c.stderr, c.problems)
	if c.mergedInto != "" {
		merged := slices.DeleteFunc(slices.Clone(c.found), func(found foundCluster) bool { return !found.Merged })
		c.stderr.note("%s has %s for them; pick one with `%s`", c.mergedInto, counted(len(merged), "context"), printable(shell.Join("kubectl", "config", "use-context", merged[0].Context)))
	}
}

func printClusters(out *output, clusters []foundCluster) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "CLUSTER\tACCOUNT\tLOCATION\tCONTEXT")
	for _, found := range clusters {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", printable(found.Name), printable(found.Account), printable(found.Location), printable(found.Context))
	}
	_ = table.Flush() // into memory
	header, rows, _ := strings.Cut(text.String(), "\n")
	out.printf("%s\n%s", out.paint(bold, header), rows)
}

// printSearchProblems tells of like problems once: a policy may deny dozens of regions.
func printSearchProblems(out *output, problems []searchProblem) {
	for len(problems) > 0 {
		first := problems[0]
		var places []string
		problems = slices.DeleteFunc(slices.Clone(problems), func(p searchProblem) bool {
			alike := p.Identity == first.Identity && p.Code == first.Code && p.Hint == first.Hint
			if alike && p.Place != "" {
				places = append(places, p.Place)
			}
			return alike
		})
		heading := first.Identity
		if len(places) > 0 {
			heading += ": " + strings.Join(places, ", ")
		}
		out.hanging(out.paint(red, "skipped "), len("skipped "), heading)
		printProblem(out, 2, first.Message, first.Hint)
	}
}
