package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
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
	if c.sourceFlags != nil {
		if args, err = target.TakeFlags(args[1:], flags); err == nil {
			_, _, err = s.newSearch(args)
		}
		return err
	} else if !c.takesTarget {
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
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_CONFIG_FILE", testbed.WriteFile(t, t.TempDir()+"/config", "[profile dev]\ncredential_process = absent\n"))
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

func TestDocIndexListsEveryPage(t *testing.T) {
	index := docPage(t, "README")
	for _, page := range testbed.DocPages(t) {
		path, inManual := strings.CutPrefix(page, filepath.Join(testbed.Root(), "docs")+"/")
		if inManual && path != "README.md" && !strings.Contains(index, "]("+path+")") {
			t.Errorf("docs/README.md does not link to %s", path)
		}
	}
}

// codeWords returns the words that a page sets as code, with no leading hyphens.
func codeWords(page string) (words []string) {
	for _, span := range regexp.MustCompile("`[^`\n]+`|(?m)^kube-cred .*").FindAllString(page, -1) {
		for i, word := range strings.FieldsFunc(span, func(r rune) bool { return strings.ContainsRune("` =:,", r) }) {
			if i == 0 || strings.HasPrefix(word, "--") {
				words = append(words, strings.TrimPrefix(word, "--"))
			}
		}
	}
	return words
}

func docPage(t *testing.T, name string) string {
	t.Helper()
	return testbed.ReadFile(t, filepath.Join(testbed.Root(), "docs", name+".md"))
}

func TestEverySettingIsDocumented(t *testing.T) {
	mentions := func(name, text string, words []string) {
		t.Helper()
		found := codeWords(text)
		for _, word := range words {
			if !slices.Contains(found, word) {
				t.Errorf("docs/%s.md does not have `%s`", name, word)
			}
		}
	}
	var manual strings.Builder
	for _, page := range testbed.DocPages(t) {
		manual.WriteString(testbed.ReadFile(t, page))
	}
	var ofCommands []string
	for _, c := range commands() {
		ofCommands = append(ofCommands, target.FlagNames(commandFlags(c))...)
	}
	mentions("*", manual.String(), ofCommands)
	for _, source := range target.Sources() {
		text := docPage(t, "sources/"+source.Name)
		if strings.HasPrefix(source.Name, "vault-") {
			text += docPage(t, "sources/vault")
		}
		mentions("sources/"+source.Name, text, target.FlagNames(target.SourceFlags(source)))
		mentions("reference/commands", docPage(t, "reference/commands"), target.FlagNames(searchFlags(source)))
	}
	mentions("reference/config", docPage(t, "reference/config"), target.FlagNames(target.CommonFlags()))
	mentions("reference/commands", docPage(t, "reference/commands"), commandNames())
	mentions("sources/exec", docPage(t, "sources/exec"), caller.Noise)
}

func TestEveryDocumentedSettingExists(t *testing.T) {
	tables, firstCells := regexp.MustCompile(`(?m)^\| Setting \|.*\n(\|.*\n)+`), regexp.MustCompile(`(?m)^\|[^|]*`)
	for _, source := range target.Sources() {
		flags := target.SourceFlags(source)
		flags.AddFlagSet(target.CommonFlags())
		for _, table := range tables.FindAllString(docPage(t, "sources/"+source.Name), -1) {
			for _, word := range codeWords(strings.Join(firstCells.FindAllString(table, -1), "")) {
				if flags.Lookup(word) == nil {
					t.Errorf("docs/sources/%s.md has a setting %s, and the source has not", source.Name, word)
				}
			}
		}
	}
}
