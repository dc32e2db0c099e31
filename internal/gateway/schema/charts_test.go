package schema

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/chart"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func crdOf(plural string) string { return strings.ReplaceAll(widgets, "widgets", plural) }

func packed(files map[string]string) string {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = archive.WriteHeader(&tar.Header{Name: "top/" + name, Mode: 0o644, Size: int64(len(files[name]))})
		must(io.WriteString(archive, files[name]))
	}
	_, _ = archive.Close(), zipped.Close()
	return out.String()
}

// packedZeros is an archive of one file. A gzip stream may have many members,
// so one MiB is compressed once.
func packedZeros(mebibytes int) string {
	zipped := func(data []byte) string {
		var out bytes.Buffer
		member := gzip.NewWriter(&out)
		must(member.Write(data))
		_ = member.Close()
		return out.String()
	}
	var header bytes.Buffer
	_ = tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "top/a", Mode: 0o644, Size: int64(mebibytes) << 20})
	return zipped(header.Bytes()) + strings.Repeat(zipped(make([]byte, 1<<20)), mebibytes)
}

func about(name string) string { return "apiVersion: v2\nversion: 1.0.0\nname: " + name + "\n" }

// templated keeps its CRD behind a value, and refuses values of other charts.
func templated(name string) map[string]string {
	return map[string]string{
		"Chart.yaml": about(name), "values.yaml": name + ": {enabled: false}\n",
		"values.schema.json":    `{"additionalProperties": false, "properties": {"` + name + `": {}}}`,
		"templates/crds.yaml":   "{{- if .Values." + name + ".enabled }}\n" + crdOf(name) + "{{- end }}\n",
		"templates/secret.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {password: hunter2}\n",
	}
}

func plurals(crds CRDs) string {
	var names []string
	for _, crd := range crds {
		names = append(names, crd.Spec.Names.Plural)
	}
	return strings.Join(names, " ")
}

func TestChartsAsHelmPullsThem(t *testing.T) {
	home, helm := t.TempDir(), filepath.Dir(testbed.Tool(t, "main", "helm"))
	files := map[string]string{
		"as.tgz": packed(templated("as")), "my, values.yaml": "\ufeffas:\r\n  enabled: true\r\n",
		"static.tgz": packed(map[string]string{
			"Chart.yaml": about("static"), "crds/c.yaml": "\ufeff" + crdOf("cs"), "templates/a.yaml": `{{ required "x" .Values.x }}`,
			"charts/sub-1.0.0.tgz": packed(map[string]string{"Chart.yaml": about("sub"), "crds/d.yaml": crdOf("ds")}),
		}),
		"reads/Chart.yaml": about("reads"), "reads/files/e.yaml": crdOf("es"), "reads/templates/a.yaml": `{{ .Files.Get "files/e.yaml" }}`,
		"fails/Chart.yaml": about("fails"), "fails/templates/a.yaml": `{{ fail .Values.secret }}`,
		"needs/Chart.yaml": about("needs") + "dependencies: [{name: far, version: 1.0.0, repository: 'https://127.0.0.1:1'}]\n",
		"cut.tgz":          packed(templated("as"))[:200], "page.tgz": "<html>", "renamed.yaml": packed(templated("as")),
		"huge.tgz": packedZeros(101),
	}
	for name, text := range templated("bs") {
		files["bs/"+name] = text
	}
	dir := tree(t, files)
	try := func(path, paths, values, set string) (CRDs, error) {
		in := func(names []string) []string {
			for i := range names {
				names[i] = dir + "/" + names[i]
			}
			return names
		}
		renderer := chart.Renderer{Caller: caller.New([]string{"HOME=" + home, "PATH=" + path}, dir), Set: strings.Fields(set), KubernetesVersion: "v1.34.3"}
		renderer.Values = in(strings.FieldsFunc(values, func(r rune) bool { return r == '|' }))
		return LoadCRDs(in(strings.Fields(paths)), renderer, func(warning string) { t.Error(warning) })
	}
	for _, c := range []struct{ name, path, paths, values, set, want string }{
		{"crds directories need no helm", "", "static.tgz", "", "", "ds cs"},
		{"packed, with a file of values", helm, "as.tgz", "my, values.yaml", "", "as"},
		{"the same again comes from the cache", "", "as.tgz", "my, values.yaml", "", "as"},
		{"unpacked, with a value", helm, "bs", "", "bs.enabled=true", "bs"},
		{"values for each of several", helm, "as.tgz bs static.tgz", "my, values.yaml@as", "bs.enabled=true@bs", "as bs ds cs"},
		{"a template that reads a file", helm, "reads", "", "", "es"},
	} {
		if crds, err := try(c.path, c.paths, c.values, c.set); plurals(crds) != c.want {
			t.Errorf("%s: got %q (%v), want %s", c.name, plurals(crds), err, c.want)
		}
	}
	for _, c := range []struct{ path, paths, values, set, want string }{
		{"", "as.tgz", "", "as.enabled=1", "need the helm program"},
		{helm, "as.tgz", "", "", "no CustomResourceDefinition with these values"},
		{helm, "as.tgz", "", "other=1", "values.schema.json"},
		{helm, "as.tgz", "my, values.yaml@typo", "", "cannot read a chart's values"},
		{helm, "fails", "", "secret=hunter2", "stops at fails/templates/a.yaml:1"},
		{helm, "needs", "", "", "a dependency is missing"},
		{helm, "reads/files", "", "a=b", "--crds names none"},
		{helm, "cut.tgz", "", "", "unexpected EOF"},
		{helm, "page.tgz", "", "", "not a gzip archive"},
		{helm, "renamed.yaml", "", "", "is compressed"},
		{helm, "huge.tgz", "", "", "larger than 100 MiB"},
	} {
		_, err := try(c.path, c.paths, c.values, c.set)
		if wantUsageError(t, err, c.want); err != nil && strings.Contains(fault.From(err).Report(), "hunter2") {
			t.Errorf("%s: the error holds a value", c.paths)
		}
	}
	cached := must(filepath.Glob(home + "/.cache/kube-cred/charts/*"))
	if len(cached) == 0 || slices.ContainsFunc(cached, func(file string) bool { return strings.Contains(testbed.ReadFile(t, file), "hunter2") }) {
		t.Errorf("the cache of %d files is empty or holds a Secret", len(cached))
	}
}

func TestAChartWithBothKindsOfCRDStillServesWithoutHelm(t *testing.T) {
	dir := tree(t, map[string]string{"Chart.yaml": about("both"), "crds/a.yaml": crdOf("as"), "templates/b.yaml": crdOf("bs")})
	var warned string
	crds, err := LoadCRDs([]string{dir}, chart.Renderer{Caller: caller.New(testbed.HomeEnv(t.TempDir()), dir)}, func(warning string) { warned = warning })
	if plurals(crds) != "as" || !strings.Contains(warned, "need the helm program") {
		t.Errorf("got %q (%v), and the warning %q", plurals(crds), err, warned)
	}
}

func TestADeclaredCRDThatIsBehindTheInstalledOne(t *testing.T) {
	file := tree(t, map[string]string{"w.yaml": widgets}) + "/w.yaml"
	declared := must(load(t, []string{file}))
	for _, c := range []struct{ old, installed, want string }{
		{"", "", ""},
		{"          404: {type: object, default: {description: kept}}\n", "", ""},
		{"          match:", "          colour: {type: string, additionalProperties: true}\n          match:", "v1 .colour"},
		{"404: {type: object,", "404: {properties: {deep: {}},", "v1 .404.deep"},
		{"              enum:", "              properties: {op: {}}\n              enum:", "v1 .match[].op"},
		{"v0\n    served: false", "v2\n    served: true", "the version v2"},
	} {
		list := `{"items": [` + string(must(yaml.YAMLToJSON([]byte(strings.Replace(widgets, c.old, c.installed, 1))))) + `]}`
		got := strings.Join(declared.Outdated([]byte(list)), "\n")
		if c.want == "" && got != "" || c.want != "" && !strings.Contains(got, file+" declares the CRD widgets.example.com without "+c.want+", which") {
			t.Errorf("want %q, got %q", c.want, got)
		}
	}
}
