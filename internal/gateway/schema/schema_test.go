package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/chart"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

const widgets = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
  creationTimestamp: null
spec:
  group: example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    schema:
      openAPIV3Schema:
        description: |
          Une pièce.
          ---
          More prose.
        type: object
        properties:
          description: {type: string, description: What it is., default: café}
          match:
            type: array
            items:
              description: An operator.
              enum:
              - =
              - 9007199254740993
          404: {type: object, default: {description: kept}}
  - name: v0
    served: false
    schema:
      openAPIV3Schema: {type: object}
`

const widgetRoot = `{"properties":{"404":{"default":{"description":"kept"},"type":"object"},"description":{"default":"café","type":"string"},` +
	`"match":{"items":{"enum":["=",9007199254740993]},"type":"array"}},"type":"object"}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		testbed.WriteFile(t, filepath.Join(dir, name), text)
	}
	return dir
}

// load has no helm, and fails on a warning.
func load(t *testing.T, paths []string) (CRDs, error) {
	t.Helper()
	return LoadCRDs(paths, chart.Renderer{Caller: caller.New(testbed.HomeEnv(t.TempDir()), "/")}, func(warning string) { t.Error(warning) })
}

func wantUsageError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !fault.Is(err, fault.Usage) || !strings.Contains(err.Error(), phrase) || fault.From(err).Hint == "" {
			t.Errorf("err = %v, want a usage error with %q and a hint", err, phrase)
		}
	}
}

func TestCRDFilesAsProjectsPublishThem(t *testing.T) {
	asJSON := string(must(yaml.YAMLToJSON([]byte(widgets))))
	const other = "apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\nitems: 3\n"
	bundle := "# Licence\n---\n" + other + "--- # Source: crds\n\n" + widgets + "\n---\n---\n- op: add\n---\n"
	for name, text := range map[string]string{
		"plain":                 widgets,
		"among other kinds":     bundle,
		"CRLF":                  strings.ReplaceAll(bundle, "\n", "\r\n"),
		"BOM":                   "\ufeff" + bundle,
		"UTF-16":                must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(bundle)),
		"trailing spaces":       strings.ReplaceAll(bundle, "\n", "  \n"),
		"twice":                 widgets + "---\n" + widgets,
		"JSON":                  asJSON,
		"JSON with BOM":         "\ufeff\r\n" + asJSON,
		"JSON stream":           `{"kind":"Secret"}` + "\n" + asJSON,
		"JSON between dashes":   `{"kind":"Secret"}` + "\n---\n" + asJSON,
		"kubectl's List":        `{"kind":"List","items":[{"kind":"Secret"},` + asJSON + `]}`,
		"the server's own list": `{"kind":"CustomResourceDefinitionList","items":[` + strings.Replace(asJSON, `"kind":"CustomResourceDefinition",`, "", 1) + `]}`,
	} {
		t.Run(name, func(t *testing.T) {
			crds, err := load(t, []string{tree(t, map[string]string{"définitions": text}) + "/définitions"})
			if err != nil {
				t.Fatal(err)
			}
			kinds := crds.Kinds()
			if len(kinds) != 1 || kinds[0].GroupVersion() != "example.com/v1" || kinds[0].Resource.Namespaced || kinds[0].Schemaless() || string(kinds[0].root) != widgetRoot {
				t.Errorf("got %s", must(json.Marshal(crds)))
			}
		})
	}
}

func TestCRDDirectoriesAndCharts(t *testing.T) {
	crd := func(plural string) string { return strings.ReplaceAll(widgets, "widgets", plural) }
	const template = "{{- if .Values.a }}\n: ["
	dir := tree(t, map[string]string{
		"crds/a.yaml": crd("as"), "crds/deep/b.YML": crd("bs"), "crds/README.md": template, "crds/.git/c.yaml": template, "crds/._a.yaml": "\x00",
		"chart/Chart.yaml": "name: a", "chart/values.yaml": template, "chart/templates/a.yaml": template, "chart/crds/c.yaml": crd("cs"),
		"chart/charts/sub/Chart.yaml": "name: sub", "chart/charts/sub/templates/a.yaml": template, "chart/charts/sub/crds/d.yaml": crd("ds"),
	})
	testbed.Symlink(t, "crds", dir+"/.link")
	for paths, want := range map[string]string{"crds": "as bs", ".link": "as bs", "chart": "ds cs", "chart/crds crds/a.yaml crds/": "cs as bs", ".": "as bs ds cs"} {
		var absolute, got []string
		for path := range strings.FieldsSeq(paths) {
			absolute = append(absolute, dir+"/"+path)
		}
		crds, err := load(t, absolute)
		for _, crd := range crds {
			got = append(got, crd.Spec.Names.Plural)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %q (%v), want %s", paths, got, err, want)
		}
	}
}

func TestABrokenCRDFileIsNamed(t *testing.T) {
	edited := func(old, with string) string { return strings.Replace(widgets, old, with, 1) }
	for phrase, text := range map[string]string{
		"document 2, near its line 2: not valid": widgets + "---\nkind: Secret\ndata: [hunter2\n",
		"document 1: not valid":                  "kind: Secret\ndata: *hunter2\n",
		"not valid YAML or JSON":                 `{"kind": "List", "items": [`,
		"not UTF-8":                              edited("è", "\xe8"),
		"is not apiextensions.k8s.io/v1":         edited("k8s.io/v1", "k8s.io/v1beta1"),
		"lacks spec.group":                       edited("group: example.com", ""),
		"must be named widgets.example.com":      edited("name: widgets.", "name: widget."),
		"spec.scope":                             edited("Cluster", "cluster"),
		"wrong type at spec.versions":            edited("served: true", "served: sure"),
		"each with a name and a schema":          edited("openAPIV3Schema: {type: object}", ""),
		"a schema that is not an object":         edited("{type: object}", "object"),
		"differently":                            edited("café", "thé"),
		"nested more than 2 deep":                strings.Repeat(`{"kind":"List","items":[`, 3) + strings.Repeat("]}", 3),
		"not valid YAML":                         "a: " + strings.Repeat("[", 100_000),
	} {
		_, err := load(t, []string{tree(t, map[string]string{"a.yaml": widgets, "broken.yaml": text})})
		if wantUsageError(t, err, "broken.yaml", phrase); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: the error quotes the file", phrase)
		}
	}

	dir := tree(t, map[string]string{"none/a.yaml": "kind: Namespace", "huge.yaml": ""})
	if err := os.Truncate(dir+"/huge.yaml", maxCRDFileSize+1); err != nil {
		t.Fatal(err)
	}
	for path, phrase := range map[string]string{"none": "holds no CustomResourceDefinition", "huge.yaml": "limit of 64 MiB", "nowhere": testbed.NoSuchFile} {
		_, err := load(t, []string{dir + "/" + path})
		wantUsageError(t, err, path, phrase)
	}
}

func TestBuiltinVersions(t *testing.T) {
	for wanted, version := range map[string]string{
		"1.32": "v1.32.", "1.33.9": "v1.33.", "v1.34": "v1.34.", "v1.33.4+k3s1": "v1.33.", "1.32.4-gke.1106006": "v1.32.", "1.35": "v1.34.", "1.100": "v1.34.",
	} {
		snapshot, note, err := Builtin(wanted)
		if err != nil || !strings.HasPrefix(snapshot.Version, version) || (note != "") != (wanted == "1.35" || wanted == "1.100") {
			t.Fatalf("%s: note %q, err %v, want %s", wanted, note, err, version)
		}
		text := string(must(snapshot.Encode()))
		if snapshot.Format != snapshotFormat || len(snapshot.CRDs) > 0 || strings.Contains(text, `"description": "`) {
			t.Errorf("%s has another format, CRDs or prose", wanted)
		}
		if !strings.Contains(string(snapshot.Definitions["io.k8s.api.scheduling.v1.PriorityClass"]), `"description"`) {
			t.Errorf("%s has lost a field that is named description", wanted)
		}
	}
	for wanted, phrase := range map[string]string{"1.31": "no snapshot", "1.4": "no snapshot", "2.34": "not a version", "latest": "not a version", "1": "not a version"} {
		_, _, err := Builtin(wanted)
		wantUsageError(t, err, phrase)
	}
}

func serving(documents map[string]string) Getter {
	return func(path string) ([]byte, error) {
		if document, ok := documents[path]; ok {
			return []byte(document), nil
		}
		return nil, fault.New(fault.Refused, "no "+path, "")
	}
}

func TestACaptureKeepsCRDsApartAndSurvivesSaving(t *testing.T) {
	documents := map[string]string{
		"/version":  `{"gitVersion":"v1.30.2"}`,
		CRDListPath: `{"items":[` + string(must(yaml.YAMLToJSON([]byte(widgets)))) + `]}`,
		"/api/v1":   `{"resources":[{"name":"pods","kind":"Pod"}]}`,
		"/apis": `{"groups":[{"name":"apps","versions":[{"groupVersion":"apps/v1","version":"v1"}]},
{"name":"metrics.k8s.io","versions":[{"groupVersion":"metrics.k8s.io/v1beta1","version":"v1beta1"}]},
{"name":"example.com","versions":[{"groupVersion":"example.com/v1","version":"v1"}]}]}`,
		"/apis/apps/v1":        `{"resources":[{"name":"deployments","kind":"Deployment"}]}`,
		"/apis/example.com/v1": `{"resources":[{"name":"widgets","kind":"Widget"},{"name":"widgets/scale","kind":"Scale"}]}`,
		"/openapi/v2": `{"paths":{"/a":{}},"definitions":{"Pod":{"description":"Prose.","type":"object"},
"Widget":{"x-kubernetes-group-version-kind":[{"group":"example.com","version":"v1","kind":"Widget"}]}}}`,
	}
	snapshot, warnings, err := Capture(serving(documents))
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "metrics.k8s.io/v1beta1 is left out") {
		t.Fatalf("warnings %q, err %v", warnings, err)
	}
	if got := slices.Sorted(maps.Keys(snapshot.Resources)); !slices.Equal(got, []string{"apps/v1", "v1"}) || len(snapshot.Groups) != 1 || string(snapshot.CRDs.Kinds()[0].root) != widgetRoot {
		t.Errorf("captured %s", must(snapshot.Encode()))
	}
	if got := string(must(snapshot.OpenAPI(nil))); !strings.HasSuffix(got, `"version":"v1.30.2"},"paths":{},"definitions":{"Pod":{"type":"object"}}}`) {
		t.Errorf("the OpenAPI document is %s", got)
	}

	text := string(must(snapshot.Encode()))
	dir := tree(t, map[string]string{
		"windows.json": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "cut.json": text[:len(text)/2], "openapi.json": documents["/openapi/v2"],
		"future.json": `{"kubeCredSchema":2,"groups":{}}`,
	})
	if again := string(must(must(Load(dir + "/windows.json")).Encode())); again != text {
		t.Errorf("saved and loaded, it is %s", again)
	}
	for file, phrase := range map[string]string{"cut.json": "not a complete", "openapi.json": "not a complete", "future.json": "format 2", "none.json": testbed.NoSuchFile} {
		_, err := Load(dir + "/" + file)
		wantUsageError(t, err, file, phrase)
	}

	declared := must(load(t, []string{tree(t, map[string]string{"a.yaml": strings.Replace(widgets, "café", "thé", 1)})}))
	if !reflect.DeepEqual(declared.Over(snapshot.CRDs), declared) {
		t.Error("a declared CRD does not replace the snapshot's")
	}

	delete(documents, CRDListPath)
	if _, warnings, err := Capture(serving(documents)); err != nil || !strings.Contains(warnings[0], "the CRDs are left out") {
		t.Errorf("without the right to list CRDs: warnings %q, err %v", warnings, err)
	}
	delete(documents, "/openapi/v2")
	if _, _, err := Capture(serving(documents)); err == nil {
		t.Error("a snapshot was taken without OpenAPI")
	}
}

func TestCallersWithTheSameContentShareOneSchema(t *testing.T) {
	load := func(version, kind string) *Schema {
		snapshot, _, err := Builtin(version)
		if err != nil {
			t.Fatal(err)
		}
		crds := make(CRDs, 1)
		crds[0].Spec.Names.Kind = kind
		return Shared(snapshot, crds)
	}
	first := load("1.34", "Widget")
	if load("v1.34.3", "Widget") != first || load("1.33", "Widget") == first || load("1.34", "Gadget") == first {
		t.Error("schemas are not shared by their content alone")
	}
}
