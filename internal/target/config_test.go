package target

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

const sampleConfig = `# clusters
x-vault: &vault
  vault-addr: https://vault.example.com
  role: shared
targets:
  prod:
    <<: *vault
    source: vault-kubernetes
    role: déployeur
    audiences: [a, b]
    kubernetes-version: 1.30
    certificate-authority: certs/ca.crt
    watch: ~/token
    allow-uids: [1000, 1001]
  aws:
    source: eks
    cluster-name: 007
    profile: 012345678901
  other:
    source: exec
    command: [./bin/login, --scope, ./kept]
`

func resolve(t *testing.T, config string, args ...string) (*Target, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	ref, err := ParseRef(args)
	if err != nil {
		return nil, err
	}
	return new(Resolver).Resolve(caller.New([]string{"HOME=/home/u", "USERPROFILE=/home/u", "KUBE_CRED_CONFIG=" + path}, "/work"), ref)
}

// settingsOf lists a target's settings, with the config's directory as DIR.
func settingsOf(t *Target) string {
	var pairs []string
	for _, s := range t.Spec.Settings {
		if s.at != "" {
			s.Value = strings.Replace(s.Value, filepath.Dir(s.at), "DIR", 1)
		}
		pairs = append(pairs, s.Name+"="+filepath.ToSlash(s.Value))
	}
	return strings.Join(pairs, " ")
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	for variant, text := range map[string]string{
		"clean":           sampleConfig,
		"CRLF":            strings.ReplaceAll(sampleConfig, "\n", "\r\n"),
		"BOM":             "\ufeff" + sampleConfig,
		"trailing spaces": strings.ReplaceAll(sampleConfig, "\n", "  \n\n"),
		"document marks":  "---\n" + sampleConfig + "---\n",
	} {
		for name, want := range map[string]string{
			"prod":  "role=déployeur audiences=a audiences=b kubernetes-version=1.30 certificate-authority=DIR/certs/ca.crt watch=/home/u/token vault-addr=https://vault.example.com",
			"aws":   "cluster-name=007 profile=012345678901",
			"other": "command=DIR/bin/login command=--scope command=./kept",
		} {
			if got, err := resolve(t, text, "get", name); err != nil {
				t.Errorf("%s, %s: %v", variant, name, err)
			} else if settingsOf(got) != want {
				t.Errorf("%s, %s:\n got %s\nwant %s", variant, name, settingsOf(got), want)
			}
		}
	}
}

func TestANameMatchesHoweverItsAccentsWereSaved(t *testing.T) {
	if _, err := resolve(t, "targets: {cafe\u0301: {source: file, path: x}}", "get", "café"); err != nil {
		t.Error(err)
	}
}

func TestAddedFlagsReplaceATargetsOwn(t *testing.T) {
	got, err := resolve(t, sampleConfig, "get", "prod", "--watch", "here", "--crds", "crds")
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(got.Watch, []string{filepath.FromSlash("/work/here")}) || !slices.Equal(got.Sharing.UIDs, IDs{{1000, 1000}, {1001, 1001}}) {
		t.Errorf("watch = %q, uids = %v", got.Watch, got.Sharing.UIDs)
	}
	if args := strings.Join(got.ExecArgs(false), " "); args != "get prod --watch here" {
		t.Errorf("exec args = %s", args)
	}
}

func TestConfigMistakesNameTheLineAndFix(t *testing.T) {
	const head = "targets:\n  a:\n    source: vault-kubernetes\n"
	for _, tc := range []struct{ text, message, hint string }{
		{head + "    rol: x\n", `:4: unknown key "rol"`, "did you mean role?"},
		{head + "    role: x\n    role: y\n", `:5: duplicate key "role", first set on line 4`, "remove"},
		{head + "    role: x\n  a: {}\n", `:5: duplicate key "a"`, "rename"},
		{head + "    role: [x]\n", ":4: role takes one plain value", "role: value"},
		{head + "    role:\n", ":4: role has no value", "give it one"},
		{head + "    role: x\n    ttl: 600\n", ":5: ttl is not a duration", "10m"},
		{head + "    role: x\n    auth: aprole\n", ":5: auth must be one of", "did you mean approle?"},
		{head + "    role: x\n    cluster-role-binding: maybe\n", ":5: cluster-role-binding is neither true nor false", "one of those"},
		{head + "    role: x\n    allow-uids: [ci]\n", ":5: allow-uids must list numbers", "id -u"},
		{head + "    role: x\n    allow-uids: [-5]\n", ":5: allow-uids must list numbers or ranges", "2000-2999"},
		{head + "    role: x\n    allow-uids: 1-4294967296\n", ":5: allow-uids must list numbers or ranges", "2000-2999"},
		{head + "    role: x\n    allow-gids: [ci]\n", ":5: allow-gids must list numbers", "getent group"},
		{head + "    role: x\n    allow-gids: [20-10]\n", ":5: allow-gids has a range that runs backwards", "10-20"},
		{head + "    role: x\n    allow-gid: 1\n", `:5: unknown key "allow-gid"`, "did you mean allow-gids?"},
		{head + "    role: x\n    per-uid: maybe\n", ":5: per-uid is neither true nor false", "one of those"},
		{head + "    role: x\n    forget-limit: 10/m\n", ":5: forget-limit is not a number", "in a minute"},
		{"targets:\n  a: {source: vault-kv, path: x, per-uid: true}\n", ":2: vault-kv cannot issue a credential for each uid", "remove per-uid"},
		{"targets:\n  a: {source: eks, cluster-name: x, per-uid: true}\n", ":2: per-uid needs role-arn", "add role-arn"},
		{"targets:\n  a: {source: eks, cluster-name: x, role-arn: 'arn:x', per-uid: true, session-name: " + strings.Repeat("n", 50) + "}\n", "no room for the uid", "49"},
		{head + "    role: x\n    server: http://plain\n", ":2: the server is not a plain https URL", "https://"},
		{head + "\trole: x\n", "not valid YAML", "spaces"},
		{"targets:\n  a: {source: file, path: \"C:\\Users\\k.yaml\"}\n", "not valid YAML", "single quotes"},
		{"targets:\n  a: {source: file, path: \"C:\\kube\\k.yaml\"}\n", "not valid YAML", "single quotes"},
		{"targets:\n  a: {source: file, path: \"C:\\temp\\new.yaml\"}\n", "path has a backslash", "single quotes"},
		{head, ":2: vault-kubernetes needs role", "set it"},
		{"target:\n  a: {}\n", `:1: unknown key "target"`, "did you mean targets?"},
		{"targets:\n- a\n", ":2: targets must be a mapping", "NAME:"},
		{"targets:\n  a:\n    role: x\n", `:2: target "a" has no source`, "vault-kv"},
		{"targets:\n  a:\n    source: ekss\n", `:3: unknown source "ekss"`, "did you mean eks?"},
		{"targets:\n  a:\n    source: exec\n    command: login --now\n", ":4: command must be a list", "["},
		{"targets:\n  a: &a\n    <<: *a\n", "more than 32 merges", "itself"},
		{"targets: {}\n---\ntargets: {}\n", "a second YAML document", "one `targets:`"},
		{"targets:\n  b: {}\n  aa: {}\n", `unknown target "a"`, "the targets are b, aa"},
		{"targets:\n  a: *hunter2\n", "an alias has no anchor", "quote"},
	} {
		_, err := resolve(t, tc.text, "get", "a")
		if !fault.Is(err, fault.Usage) || !strings.Contains(err.Error(), "config.yaml") || !strings.Contains(err.Error(), tc.message) || !strings.Contains(fault.From(err).Hint, tc.hint) {
			t.Errorf("%q:\n got %v\nwant %s, with the hint %s", tc.text, err, tc.message, tc.hint)
		}
	}
}

func TestConfigPath(t *testing.T) {
	root := t.TempDir()
	for want, environ := range map[string][]string{
		"/home/u/.config/kube-cred/config.yaml": append(testbed.HomeEnv(root+"/home/u"), "XDG_CONFIG_HOME=relative"),
		"/xdg/kube-cred/config.yaml":            {"XDG_CONFIG_HOME=" + root + "/xdg"},
		"/work/mine.yaml":                       {"XDG_CONFIG_HOME=" + root + "/xdg", "KUBE_CRED_CONFIG=mine.yaml"},
	} {
		if got := strings.Join(ConfigPaths(caller.New(environ, root+"/work"), ""), " "); got != filepath.Join(root, want) {
			t.Errorf("%v: %s, want %s", environ, got, want)
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(sampleConfig)
	f.Add("targets:\n  a: &a\n    <<: [*a, *a]\n")
	f.Fuzz(func(t *testing.T, text string) {
		check := func(err error) {
			if err != nil && (!fault.Is(err, fault.Usage) || !strings.HasPrefix(err.Error(), "/c.yaml") || fault.From(err).Hint == "") {
				t.Errorf("an error without its file, code or fix: %v", err)
			}
		}
		config, err := ParseConfig("/c.yaml", []byte(text))
		if check(err); err == nil {
			for _, name := range config.Names() {
				_, err := config.Target(caller.New([]string{"HOME=/h"}, "/"), name, nil)
				check(err)
			}
		}
	})
}

var update = flag.Bool("update", false, "write the shipped schema again")

func TestShippedSchema(t *testing.T) {
	const path = "../../docs/config.schema.json"
	generated, err := JSONSchema()
	if err == nil && *update {
		err = os.WriteFile(path, generated, 0o644)
	}
	if shipped, _ := os.ReadFile(path); err != nil || !bytes.Equal(shipped, generated) {
		t.Fatalf("the schema is out of date (%v): run `make schema`", err)
	}
	schema, err := jsonschema.NewCompiler().Compile(path)
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		sampleConfig: true,
		"targets: {a: {source: eks, cluster-name: x, ttl: 5m}}":     false,
		"targets: {a: {source: vault-kv}}":                          false,
		"targets: {a: {source: vault-kv, path: x, auth: password}}": false,
		"targets: {a: {source: vault-kv, path: x, refresh: 60}}":    false,
	} {
		asJSON, _ := yaml.YAMLToJSON([]byte(text))
		document, _ := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
		if err := schema.Validate(document); (err == nil) != valid {
			t.Errorf("%s: %v", text, err)
		}
	}
}
