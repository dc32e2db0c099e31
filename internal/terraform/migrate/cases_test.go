package migrate_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/terraform/migrate"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

var update = flag.Bool("update", false, "write what the cases give into their want/ files, to be reviewed")

// files is a module, by file name.
type files map[string]string

func accepts(args []string) error {
	ref, err := target.ParseRef(args)
	if err == nil {
		_, err = new(target.Resolver).Resolve(caller.New([]string{"HOME=/home/me"}, "/module"), ref)
	}
	return err
}

func direct() migrate.Options {
	return migrate.Options{Sources: target.Sources(), Rules: migrate.Rules(), Accepts: accepts}
}

func throughGateway() migrate.Options {
	options := direct()
	options.Gateway = &tfwrite.Gateway{Port: tfwrite.DefaultGatewayPort, Settings: api.GatewaySettings{KubernetesVersion: "1.34"}}
	return options
}

// migrated returns the plan, and the module as it would then be.
func (module files) migrated(tb testing.TB, options migrate.Options) (*migrate.Plan, files) {
	tb.Helper()
	var parsed []*tfconfig.File
	for _, name := range slices.Sorted(maps.Keys(module)) {
		parsed = append(parsed, tfconfig.Parse(name, []byte(module[name])))
	}
	plan, err := migrate.New(tfconfig.NewModule(parsed, false), false, options)
	if err != nil {
		tb.Fatal(err)
	}
	after := maps.Clone(module)
	for _, change := range plan.Changes {
		after[change.Name] = string(change.After)
	}
	return plan, after
}

func report(plan *migrate.Plan) string {
	var text strings.Builder
	for _, why := range plan.Unread {
		fmt.Fprintf(&text, "unread %v\n", why)
	}
	for _, left := range plan.Left {
		fmt.Fprintf(&text, "left %s: %v\n", left.Address, left.Why)
	}
	for _, caveat := range plan.Caveats {
		fmt.Fprintf(&text, "note %v\n", caveat)
	}
	for _, address := range plan.Removed {
		fmt.Fprintf(&text, "removed %s\n", address)
	}
	return text.String()
}

// story is a module in testdata, with the files that change and the report
// under want/. Its name may have gateway- or provider- in it, for those forms.
type story struct {
	path         string
	archive      *txtar.Archive
	module, want files
	options      migrate.Options
}

func stories(tb testing.TB) (all []story) {
	tb.Helper()
	paths, _ := filepath.Glob("testdata/*.txtar")
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			tb.Fatal(err)
		}
		s := story{path, archive, files{}, files{}, direct()}
		if strings.Contains(path, "gateway-") {
			s.options = throughGateway()
		}
		s.options.Provider = strings.Contains(path, "provider-")
		for _, f := range archive.Files {
			if name, wanted := strings.CutPrefix(f.Name, "want/"); wanted {
				s.want[name] = string(f.Data)
			} else {
				s.module[name] = string(f.Data)
			}
		}
		all = append(all, s)
	}
	if len(all) == 0 {
		tb.Fatal("no story was found")
	}
	return all
}

func (s story) save(t *testing.T, got files) {
	t.Helper()
	s.archive.Files = slices.DeleteFunc(s.archive.Files, func(f txtar.File) bool { return strings.HasPrefix(f.Name, "want/") })
	for _, name := range slices.Sorted(maps.Keys(got)) {
		s.archive.Files = append(s.archive.Files, txtar.File{Name: "want/" + name, Data: []byte(got[name])})
	}
	if err := os.WriteFile(s.path, txtar.Format(s.archive), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestStories(t *testing.T) {
	for _, s := range stories(t) {
		t.Run(filepath.Base(s.path), func(t *testing.T) {
			plan, after := s.module.migrated(t, s.options)
			got := files{"report": report(plan)}
			for _, change := range plan.Changes {
				got[change.Name] = string(change.After)
			}
			if *update {
				s.save(t, got)
			} else if !maps.Equal(got, s.want) {
				t.Errorf("got %v\nwant %v", got, s.want)
			}
			if again, _ := after.migrated(t, s.options); len(again.Changes) > 0 || len(again.Left) != len(plan.Left) {
				t.Errorf("a second run changes %d files and reports:\n%s", len(again.Changes), report(again))
			}
		})
	}
}

// However a file was saved, it gets the same change and keeps its own style.
func TestStoriesAsOtherEditorsSaveThem(t *testing.T) {
	for style, restyle := range map[string]func(string) string{
		"CRLF":             func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"byte order mark":  func(text string) string { return "\ufeff" + text },
		"blank first line": func(text string) string { return "# prod\n\n" + text },
	} {
		for _, s := range stories(t) {
			module := maps.Clone(s.module)
			for name, text := range module {
				if !strings.HasSuffix(name, ".json") {
					module[name] = restyle(text)
				}
			}
			_, after := module.migrated(t, s.options)
			for name, got := range after {
				want := module[name]
				if changed, ok := s.want[name]; ok {
					want = restyle(changed)
				}
				if got != want && (s.want[name] != "" || strings.TrimSpace(got) != strings.TrimSpace(want)) {
					t.Errorf("%s with %s: %s is\n%q\nwant\n%q", s.path, style, name, got, want)
				}
			}
		}
	}
}

func TestAnotherPortOrTrustForABlockAtTheGatewayIsNoted(t *testing.T) {
	module := files{"main.tf": `provider "kubernetes" {
  host = "https://127.0.0.1:21443/cluster/prod"
  exec {
    command = "kube-cred"
    args    = ["get", "prod", "--gateway-port", "21443", "--gateway-path"]
  }
}
`}
	options := direct()
	options.Gateway = &tfwrite.Gateway{Port: 2222, Insecure: true}
	_, module = module.migrated(t, direct())
	plan, _ := module.migrated(t, options)
	if got := report(plan); len(plan.Changes) > 0 || !strings.Contains(got, "keeps its port") || !strings.Contains(got, "keeps its CA") {
		t.Errorf("%d files change, and the report is:\n%s", len(plan.Changes), got)
	}
}
