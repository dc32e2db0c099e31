package kubeconfig

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd/api"
)

// tangle writes YAML in which any node may be anchored, an alias or merged.
type tangle struct {
	*rand.Rand
	anchors map[string][]string
	count   int
}

func (g *tangle) node(kind string, write func() string) string {
	if known := g.anchors[kind]; len(known) > 0 && g.IntN(3) == 0 {
		return "*" + known[g.IntN(len(known))] + " "
	}
	text := write()
	if g.IntN(2) == 0 {
		return text
	}
	g.count++
	g.anchors[kind] = append(g.anchors[kind], fmt.Sprint("a", g.count))
	return fmt.Sprintf("&a%d %s", g.count, text)
}

// mapping puts its `<<` anywhere among the members, where kubectl's parser
// departs from the YAML specification.
func (g *tangle) mapping(kind string, members ...func() string) string {
	return g.node(kind, func() string {
		var written []string
		known, mergeAt := g.anchors[kind], g.IntN(2*len(members))
		for i, write := range members {
			if i == mergeAt && len(known) > 0 {
				first, second := known[g.IntN(len(known))], known[g.IntN(len(known))]
				written = append(written, []string{"<<: *" + first + " ", "<<: [*" + first + " , *" + second + " ]"}[g.IntN(2)])
				if g.IntN(2) == 0 {
					break
				}
			}
			written = append(written, write())
		}
		return "{" + strings.Join(written, ", ") + "}"
	})
}

func (g *tangle) text(key string, choices ...string) func() string {
	return func() string { return key + ": " + g.node(key, func() string { return choices[g.IntN(len(choices))] }) }
}

func (g *tangle) kubeconfig(names []string) string {
	var text strings.Builder
	text.WriteString("clusters:\n")
	for _, name := range names {
		text.WriteString("- name: " + name + "\n  cluster: " + g.mapping("cluster", g.text("server", "https://a", "https://b"), g.text("certificate-authority", "ca.crt"), g.text("proxy-url", "http://p")) + "\n")
	}
	text.WriteString("users:\n")
	for _, name := range names {
		text.WriteString("- name: " + name + "\n  user: " + g.mapping("user", g.text("as", "me", "you"), func() string {
			return "exec: " + g.mapping("exec", g.text("command", "kube-cred"), g.text("apiVersion", "client.authentication.k8s.io/v1alpha1", "client.authentication.k8s.io/v1"),
				func() string {
					return "args: " + g.node("args", func() string { return "[" + g.node("as", func() string { return "x" }) + ", z]" })
				},
				g.text("env", "[{name: A, value: b}]"), g.text("installHint", "hint"))
		}) + "\n")
	}
	return text.String()
}

// render refuses a result that kubectl would read otherwise than meant, so it
// passes only if each edit reached its own entry and no other.
func TestAnEditReachesOneEntryThroughAnyAnchors(t *testing.T) {
	names := []string{"p", "q", "r", "s"}
	for seed := range uint64(300) {
		g := &tangle{Rand: rand.New(rand.NewPCG(seed, 0)), anchors: map[string][]string{}}
		text := g.kubeconfig(names)
		original, err := parse("original", []byte(text))
		must(t, err)
		d, _ := parse("edited", []byte(text))
		switched, merged := names[g.IntN(2)], entry(names[2+g.IntN(2)], "get", "new")
		merged.Env = []Variable{{Name: "B", Value: "c"}}
		for _, edit := range []func(){
			func() { d.Switch(switched, "/bin/kube-cred", []string{"new"}) }, func() { d.put(merged) }, func() { d.SwitchBack(switched, original) },
		} {
			edit()
			if saved, err := d.render(); err != nil || strings.Contains(string(saved), "!!merge") {
				t.Fatalf("seed %d: %v\n%s\nbecame\n%s", seed, err, text, saved)
			}
		}
	}
}

func TestAnEditThatKubectlWouldMisreadIsRefused(t *testing.T) {
	path := save(t, usersFile)
	err := Edit(t.Context(), path, func(d *Document) error {
		d.Switch("aws", Command, nil)
		d.meaning.AuthInfos["zoë"] = &api.AuthInfo{Token: "what the nodes do not say"}
		return nil
	}, nil)
	if err == nil || !strings.Contains(err.Error(), `would misread the user "zoë"`) || textOf(t, path) != usersFile {
		t.Errorf("err = %v", err)
	}
}

func TestAliasesThatLoopOrMultiplyAreRefused(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("users: []\na0: &a0 {k: v}\n")
	for i := range 40 {
		fmt.Fprintf(&bomb, "a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for _, text := range []string{"&a {<<: *a, users: []}", "users: &a [*a]", bomb.String() + "<<: *a40\n"} {
		if err := merge(t, save(t, text), []Entry{entry("prod")}); err == nil {
			t.Errorf("%.30q was taken", text)
		}
	}
}

func TestNoCommentIsLost(t *testing.T) {
	for _, text := range []string{"# one\n# two\n", "users: []\n# one\n---\n# two\n", "users: [ # one\n  ] # two\n", "---\n# one\nusers: # two\n...\n", "users: []\n--- # one\n... # two\n"} {
		path := save(t, text)
		must(t, merge(t, path, []Entry{entry("prod")}))
		if saved := textOf(t, path); strings.Count(saved, "# one") != 1 || strings.Count(saved, "# two") != 1 {
			t.Errorf("%q became\n%s", text, saved)
		}
	}
}

func TestAValueThatARepeatedKeyHidesIsNotLost(t *testing.T) {
	const hiding = "users:\n- name: a\n  user:\n    token: hunter2\n"
	for text, phrase := range map[string]string{
		usersFile + usersFile:         ":5: this key is repeated on line 33",
		hiding + "users: []\n":        ":1: this key is repeated on line 5",
		hiding + "    token: other\n": ":4: this key is repeated on line 5",
	} {
		path := save(t, text)
		for _, err := range []error{merge(t, path, []Entry{entry("prod")}), Write(t.Context(), path, []Entry{entry("prod")})} {
			if err == nil || !strings.Contains(err.Error(), phrase) || textOf(t, path) != text {
				t.Errorf("err = %v, want %q and the file as it was", err, phrase)
			}
		}
	}
	path := save(t, "kind: Config\nusers: []\nkind: Config\n"+hiding)
	if must(t, merge(t, path, []Entry{entry("prod")})); !strings.Contains(textOf(t, path), "hunter2") {
		t.Error("the token is gone, where the repeats hid nothing")
	}
}

func TestARefusedKubeconfigIsExplainedWithoutItsSecrets(t *testing.T) {
	const user = "- name: a\n  user:\n    token: hunter2\n"
	for text, phrase := range map[string]string{
		"users:\n" + user + user:                                   "the users on lines 2 and 5 have the same name",
		"kind: config\nusers:\n" + user:                            "its kind or apiVersion",
		"users:\n" + user + "    password: 20252\n":                "users.user.password is not a string",
		"users:\n  name: a\n  user: {token: hunter2}\n":            "users has the wrong type",
		"users:\n" + user + "    client-key-data: DATA+OMITTED!\n": "is not base64",
		"users: &a [{<<: *a, name: hunter2}]\n":                    "not a valid kubeconfig",
	} {
		path := save(t, text)
		err := merge(t, path, []Entry{entry("prod")})
		if err == nil || !strings.Contains(err.Error(), phrase) || textOf(t, path) != text {
			t.Errorf("err = %v, want %q and the file as it was", err, phrase)
		} else if said := strings.ReplaceAll(err.Error(), path, ""); strings.Contains(said, "hunter2") || strings.Contains(said, "20252") {
			t.Errorf("%q quotes a secret", said)
		}
	}
}
