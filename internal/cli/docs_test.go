package cli

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// checkCommandLine parses a line as kube-cred would, without running it.
func checkCommandLine(line string) error {
	args, err := shlex.Split(line)
	if err != nil {
		return err
	}
	var s session
	if args, err = target.TakeFlags(args, s.globalFlags(new(bool))); err != nil || len(args) == 0 {
		return err
	}
	c, isCommand := lookupCommand(args[0])
	if !isCommand {
		return acceptsArgs(args)
	}
	flags := commandFlags(c)
	if !c.takesTarget {
		return flags.Parse(args[1:])
	}
	if args, err = target.TakeFlags(args[1:], flags); err == nil && c.name == "run" {
		args, _, err = splitAtCommand(args)
	}
	if err != nil || len(args) == 0 && (c.name == "forget" || c.takesCurrentContext || flags.Changed(contextFlag)) {
		return err
	}
	refs, err := s.refs(args)
	if err == nil && refs[0].Source != "" {
		err = acceptsArgs(args)
	}
	return err
}

var commandLine = regexp.MustCompile(`(?m)(?:^|[( ])kube-cred ([^|>)&#\n]*)`)

func checkCommandLines(t *testing.T, where, text string) (lines int) {
	t.Helper()
	for _, match := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", " "), -1) {
		if lines++; match[1] == "." { // the tag of `docker build`
			continue
		}
		if err := checkCommandLine(match[1]); err != nil {
			t.Errorf("%s: kube-cred %s: %v", where, match[1], err)
		}
	}
	return lines
}

func TestHelpExamplesParse(t *testing.T) {
	examples := map[string][]string{}
	for _, c := range commands() {
		examples[c.name] = c.examples
	}
	for _, source := range target.Sources() {
		examples[source.Name] = source.Examples
	}
	for topic, lines := range examples {
		if checkCommandLines(t, topic, strings.Join(lines, "\n")) == 0 {
			t.Errorf("%s has no example", topic)
		}
	}
}

func TestDocumentedCommandsParse(t *testing.T) {
	lines := 0
	for _, block := range testbed.DocBlocks(t, "sh") {
		lines += checkCommandLines(t, block.Page, regexp.MustCompile(`(?m)(^| )#.*`).ReplaceAllString(block.Text, ""))
	}
	if lines < 20 {
		t.Errorf("only %d command lines were found", lines)
	}
}

func TestDocumentedConfigsAreValid(t *testing.T) {
	blocks := slices.DeleteFunc(testbed.DocBlocks(t, "yaml"), func(b testbed.DocBlock) bool { return !strings.Contains("\n"+b.Text, "\ntargets:") })
	if len(blocks) == 0 {
		t.Fatal("no config was found")
	}
	for _, block := range blocks {
		config, err := target.ParseConfig(block.Page, []byte(block.Text))
		if err != nil {
			t.Error(err)
			continue
		}
		for _, name := range config.Names() {
			if _, err := config.Target(caller.New([]string{"HOME=/h"}, "/"), name, nil); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestDocumentedLinksLeadSomewhere(t *testing.T) {
	link, heading := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`)
	for _, page := range testbed.DocPages(t) {
		for _, match := range link.FindAllStringSubmatch(testbed.ReadFile(t, page), -1) {
			path := page
			if match[1] != "" {
				path = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if match[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(testbed.ReadFile(t, path), -1), func(h []string) bool {
				return match[2] == strings.ToLower(strings.NewReplacer(" ", "-", "`", "", ":", "", ",", "", "'", "").Replace(h[1]))
			}) {
				t.Errorf("%s: %s has no heading for #%s", page, path, match[2])
			}
		}
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	page := func(name string) string {
		return testbed.ReadFile(t, filepath.Join(testbed.Root(), "docs", name+".md"))
	}
	mentions := func(name, text string, words []string) {
		t.Helper()
		for _, word := range words {
			if !strings.Contains(text, word) {
				t.Errorf("docs/%s.md does not mention %s", name, word)
			}
		}
	}
	for _, source := range target.Sources() {
		text := page(source.Name)
		if strings.HasPrefix(source.Name, "vault-") {
			text += page("vault")
		}
		mentions(source.Name, text, target.FlagNames(target.SourceFlags(source)))
	}
	mentions("config", page("config"), target.FlagNames(target.CommonFlags()))
	mentions("commands", page("commands"), commandNames())
	mentions("exec", page("exec"), caller.Noise)
}

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	var code strings.Builder
	err := filepath.WalkDir(filepath.Join(testbed.Root(), "internal"), func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			code.WriteString(testbed.ReadFile(t, path))
		}
		return err
	})
	_, table, _ := strings.Cut(testbed.ReadFile(t, filepath.Join(testbed.Root(), "docs", "troubleshooting.md")), "## By kube-cred's message")
	table, _, _ = strings.Cut(table, "\n## ")
	quotes := regexp.MustCompile("(?m)^\\| `([^`]+)`").FindAllStringSubmatch(table, -1)
	if err != nil || len(quotes) == 0 {
		t.Fatalf("%d quotes, %v", len(quotes), err)
	}
	for _, quote := range quotes {
		if !strings.Contains(code.String(), quote[1]) {
			t.Errorf("no error says %q", quote[1])
		}
	}
}
