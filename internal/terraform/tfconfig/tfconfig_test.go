package tfconfig

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// files are texts by name.
type files map[string]string

const declarations = `
variable "given" {}
variable "optional" { default = null }
variable "region" { default = "eu-west-1" }
locals {
  name   = "demo"
  nested = { names = [local.name], host = data.cluster.one.endpoint }
  loop   = local.loop
}
resource "network" "main" {}
resource "cluster" "main" { network = network.main.id }
data "cluster" "one" { name = cluster.main.name }
data "cluster" "maybe" { count = var.given ? 1 : 0 }
data "cluster" "each" { for_each = var.given }
`

// providerBody returns a provider's settings, in a module that also has [declarations].
func providerBody(t *testing.T, settings string, others files) Body {
	t.Helper()
	parsed := []*File{Parse("main.tf", []byte("provider \"p\" {\n"+settings+"\n}\n")), Parse("declarations.tf", []byte(declarations))}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		parsed = append(parsed, Parse(name, []byte(others[name])))
	}
	if parsed[0].Broken != nil {
		t.Fatal(parsed[0].Broken)
	}
	body, err := NewModule(parsed, true).Blocks(Provider)[0].Body()
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func expression(t *testing.T, source string, others files) Expr {
	t.Helper()
	item, _ := providerBody(t, "value = "+source, others).Item("value")
	return item.Value
}

func wantRemark(t *testing.T, name string, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("%s: got %v, want %q", name, err, phrase)
	}
}

func TestWhatIsKnownOfAValue(t *testing.T) {
	for source, want := range map[string]struct {
		usual          string
		empty, mayBeSo bool
	}{
		`"${local.nested.names[0]}"`: {usual: "demo"},
		`8443`:                       {usual: "8443"},
		`var.region`:                 {usual: "eu-west-1"},
		`var.given`:                  {},
		`"a-${var.optional}"`:        {},
		`var.optional`:               {mayBeSo: true},
		`var.given ? "a" : ""`:       {mayBeSo: true},
		`local.loop`:                 {mayBeSo: true},
		`null`:                       {empty: true, mayBeSo: true},
		`[]`:                         {empty: true, mayBeSo: true},
	} {
		e := expression(t, source, nil)
		if usual, _ := e.Usual(); usual != want.usual || e.IsEmpty() != want.empty || e.MayBeEmpty() != want.mayBeSo {
			t.Errorf("%s: usually %q, empty: %t, may be: %t", source, usual, e.IsEmpty(), e.MayBeEmpty())
		}
	}
}

func TestAValueIsTracedToItsBlock(t *testing.T) {
	for source, want := range map[string]struct{ address, key, when string }{
		`local.nested.host`:                                       {"data.cluster.one", "", ""},
		`"https://${data.cluster.one.endpoint}"`:                  {"data.cluster.one", "", ""},
		`var.optional == "" ? null : cluster.main.endpoint`:       {"cluster.main", "", `var.optional != ""`},
		`data.cluster.each[var.region].endpoint`:                  {"data.cluster.each", "var.region", ""},
		`one(data.cluster.maybe[*].endpoint)`:                     {"data.cluster.maybe", "0", "var.given"},
		`try(data.cluster.maybe[0].endpoint, "")`:                 {"data.cluster.maybe", "0", "var.given"},
		`element(concat(data.cluster.maybe.*.endpoint, [""]), 0)`: {"data.cluster.maybe", "0", "var.given"},
	} {
		got, err := expression(t, source, nil).Trace("host")
		if err != nil || got.String() != want.address || got.Key.Source() != want.key || got.When.Source() != want.when || !got.Path.Is("endpoint") {
			t.Errorf("%s: %s[%s] when %s: %v", source, got.Address, got.Key.Source(), got.When.Source(), err)
		}
	}
}

func TestWhatTheTextDoesNotSettleGetsARemark(t *testing.T) {
	const host = "local.nested.host"
	for _, row := range []struct {
		source string
		others files
		want   string
	}{
		{"local.loop", nil, "main.tf:2: its locals refer to each other without end"},
		{"data.cluster.absent.endpoint", nil, "data.cluster.absent is not defined"},
		{`try(data.cluster.each["a"].endpoint, "")`, nil, "for_each does not show"},
		{"data.cluster.maybe", nil, "every instance"},
		{host, files{"override.tf": `data "cluster" "one" {}`}, "override.tf:1: data.cluster.one is defined both here and at declarations.tf"},
		{host, files{"override.tf": "\ndata \"cluster\" \"one\" {"}, "override.tf:2: this file could not be read"},
		{"local.other", files{"a.tf.json": `{"locals": {"other": 1}}`}, "written in JSON"},
		{"local.other", files{"a.tofu": "locals { other = 1 }"}, "only one of Terraform and OpenTofu"},
	} {
		_, err := expression(t, row.source, row.others).Trace("host")
		wantRemark(t, row.source, err, row.want)
	}
	if _, err := expression(t, `"hunter2"`, nil).Trace("token"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a literal: %v", err)
	}
}

func TestANestedBlockInEachSpelling(t *testing.T) {
	for settings, when := range map[string]string{
		`exec { command = "demo" }`:                      "",
		`exec = { "command" = local.name }`:              "",
		`exec = var.given ? null : { command = "demo" }`: "!var.given",
		"dynamic \"exec\" {\nfor_each = var.given ? [\"demo\"] : []\ncontent { command = exec.value }\n}": "var.given",
	} {
		if exec, found, err := providerBody(t, settings, nil).Nested("exec"); !found || err != nil || !exec.Get("command").Is("demo") || exec.When.Source() != when {
			t.Errorf("%s: runs %s when %s: %v", settings, exec.Get("command").Source(), exec.When.Source(), err)
		}
	}
	for settings, want := range map[string]string{
		"exec {}\nexec {}": "more than one exec",
		"dynamic \"exec\" {\nfor_each = var.given\ncontent {}\n}": "number of exec blocks is computed",
	} {
		_, _, err := providerBody(t, settings, nil).Nested("exec")
		wantRemark(t, settings, err, want)
	}
}

func TestTextStaysText(t *testing.T) {
	variables := &hcl.EvalContext{Variables: map[string]cty.Value{"var": cty.ObjectVal(map[string]cty.Value{"given": cty.StringVal("|")})}}
	for _, text := range []string{"", `"\n`, "a\r\nb", `${file("x")}`, "%{ if }", "$", "$$", "é#"} {
		source := Join(String(text), expression(t, "var.given", nil), String(text)).Source()
		parsed, problems := hclsyntax.ParseExpression([]byte(source), "", hcl.InitialPos)
		if problems.HasErrors() {
			t.Fatalf("%q: %v", text, problems)
		}
		if got, problems := parsed.Value(variables); problems.HasErrors() || got.AsString() != text+"|"+text {
			t.Errorf("%q is written as %s: %v", text, source, problems)
		}
	}
}

func TestUsesAndPrerequisites(t *testing.T) {
	e := expression(t, "local.nested.host", files{
		"a.tf":         "output \"a\" {\n  value = data.cluster.one.token\n  depends_on = [\"data.cluster.one\"]\n}",
		"a.tftest.hcl": "# data.cluster.one-more\n# data.cluster.one",
	})
	if got := fmt.Sprint(Prerequisites(e)); got != "[cluster.main network.main]" {
		t.Errorf("the prerequisites are %s", got)
	}
	var places []Pos
	for _, use := range e.scope.module.Uses().Of(Address{Data, "cluster", "one"}, "token") {
		places = append(places, use.At)
	}
	if got := fmt.Sprint(places); got != "[a.tf:2 a.tf:3 a.tftest.hcl:2]" {
		t.Errorf("the token may be read at %s", got)
	}
}

func TestReadSaysWhatIsWrongWithEachFile(t *testing.T) {
	dir := t.TempDir()
	if _, err := Read(dir); !fault.Is(err, fault.NotFound) {
		t.Errorf("an empty directory: %v", err)
	}
	rows := map[string]struct{ text, want string }{
		"windows.tf":   {"\ufefflocals {\r\n  a = 1\r\n}\r\n", ""},
		"utf16.tf":     {"\xff\xfel\x00", "UTF-16"},
		"cut.tf":       {"\nlocals { a = \"hunter2", "cut.tf:2: "},
		"deep.tf":      {"a = " + strings.Repeat("(", maxNesting+1), "nested more than"},
		"large.tf":     {strings.Repeat(" ", maxFileSize+1), "limit of 4 MiB"},
		"bad.tf.json":  {"{\n,", "bad.tf.json:2: it is not valid JSON"},
		"generated.tf": {"# DO NOT EDIT\n", "generated"},
	}
	for name, row := range rows {
		testbed.WriteFile(t, dir+"/"+name, row.text)
	}
	for _, name := range []string{".hidden.tf", "notes.txt", "below/main.tf", "terraform.tfstate"} {
		testbed.WriteFile(t, dir+"/"+name, "")
	}
	testbed.Symlink(t, "windows.tf", dir+"/link.tf")
	rows["link.tf"] = struct{ text, want string }{want: "a link"}
	module, err := Read(dir)
	if err != nil || len(module.Files) != len(rows) || !module.IsRoot || len(module.Blocks(Local)) != 2 {
		t.Fatalf("got %v, or other files than the module's", err)
	}
	for _, f := range module.Files {
		got, want := f.Frozen, rows[filepath.Base(f.Name)].want
		if f.Broken != nil {
			got = f.Broken.Error()
		}
		if !strings.Contains(got, want) || want == "" && got != "" || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", f.Name, got, want)
		}
	}
}
