package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/chart"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/text/textfile"
)

const (
	maxCRDFileSize = 64 << 20
	// maxListDepth allows for a list of lists.
	maxListDepth = 2
)

// LoadCRDs reads files of YAML or JSON, charts, and directories of both. Objects
// of other kinds are passed over, but each path must yield a CRD.
func LoadCRDs(paths []string, renderer chart.Renderer, tell func(warning string)) (all CRDs, err error) {
	listed := make([]listing, len(paths))
	for i, path := range paths {
		if listed[i], err = list(path); err != nil {
			return nil, err
		}
		for _, c := range listed[i].charts {
			renderer.Names = append(renderer.Names, c.Name)
		}
	}
	if len(renderer.Names) == 0 && len(renderer.Values)+len(renderer.Set) > 0 {
		return nil, fault.New(fault.Usage, "--crds-values and --crds-set are for a chart, and --crds names none", "add the chart to --crds, or leave them out")
	}
	for i, l := range listed {
		crds, err := l.read(renderer, tell)
		switch {
		case err != nil:
			return nil, err
		case len(crds) == 0 && len(l.charts) > 0:
			return nil, fault.New(fault.Usage, paths[i]+" holds no CustomResourceDefinition with these values", "if a value turns its CRDs on, pass it, as in --crds-set crds.enabled=true")
		case len(crds) == 0:
			return nil, fault.New(fault.Usage, paths[i]+" holds no CustomResourceDefinition", "correct --crds")
		}
		for _, crd := range crds {
			if i := all.index(crd.Metadata.Name); i < 0 {
				all = append(all, crd)
			} else if !reflect.DeepEqual(all[i].Spec, crd.Spec) {
				return nil, fault.New(fault.Usage, fmt.Sprintf("%s and %s define the CRD %s differently", all[i].file, crd.file, crd.Metadata.Name), "keep the one that will be installed")
			}
		}
	}
	return all, nil
}

// listing is what one path of --crds holds, at any depth.
type listing struct {
	files  []string
	charts []*chart.Chart
	// isChart says that the path is a chart itself.
	isChart bool
}

func list(root string) (l listing, err error) {
	info, err := os.Stat(root)
	switch l.isChart = chart.IsAt(root); {
	case err != nil:
		return l, fault.Wrap(fault.Usage, err, "cannot read the CRDs", "correct --crds; it takes no URL or repository, so `helm pull` a chart first")
	case l.isChart:
		c, err := chart.Read(root)
		l.charts = append(l.charts, c)
		return l, err
	case !info.IsDir():
		return listing{files: []string{root}}, nil
	}
	// With the slash, a link to a directory is followed.
	err = filepath.WalkDir(root+"/", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fault.Wrap(fault.Usage, err, "cannot read the CRDs", "correct --crds")
		case path == root+"/":
			return nil
		case strings.HasPrefix(entry.Name(), "."):
		case chart.IsAt(path):
			c, err := chart.Read(path)
			if err != nil && entry.IsDir() {
				return err
			} else if err == nil { // an archive may be of something else
				l.charts = append(l.charts, c)
			}
		case entry.IsDir():
			return nil
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			l.files = append(l.files, path)
		}
		if entry.IsDir() {
			return filepath.SkipDir
		}
		return nil
	})
	return l, err
}

func (l listing) read(renderer chart.Renderer, tell func(string)) (all CRDs, err error) {
	for _, file := range l.files {
		text, err := sys.ReadText(file, maxCRDFileSize)
		if err != nil {
			return nil, fault.Wrap(fault.Usage, err, "cannot read the CRDs", "correct --crds, or split a large file")
		}
		crds, err := parseCRDs(file, text)
		if err != nil {
			return nil, err
		}
		all = append(all, crds...)
	}
	var unrendered error
	for _, c := range l.charts {
		if !l.isChart && len(c.CRDFiles()) == 0 && !c.MayRenderCRDs() { // one of many in a directory
			continue
		}
		crds, err := chartCRDs(c, renderer, tell)
		all, unrendered = append(all, crds...), cmp.Or(unrendered, err)
	}
	if unrendered != nil && len(all) > 0 {
		tell(fmt.Sprintf("warning: a chart is not declared: %v (hint: %s)", unrendered, fault.From(unrendered).Hint))
		return all, nil
	}
	return all, unrendered
}

func parseCRDs(file string, text []byte) (CRDs, error) {
	if bytes.HasPrefix(text, []byte("\x1f\x8b")) {
		return nil, fault.New(fault.Usage, file+" is compressed", "if it is a chart, end its name in .tgz; otherwise unpack it")
	}
	if !utf8.Valid(text) {
		return nil, fault.New(fault.Usage, file+" is not UTF-8 text", "save it as UTF-8")
	}
	var crds CRDs
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	for number := 1; ; number++ {
		place := fmt.Sprintf("%s, document %d", file, number)
		var document json.RawMessage
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return crds, nil
		} else if err != nil {
			// The parser's words are left out: the file may hold Secrets too.
			if line := textfile.YAMLErrorLine(err); line > 0 {
				place += fmt.Sprintf(", near its line %d", line)
			}
			return nil, fault.New(fault.Usage, place+": not valid YAML or JSON", "mend it; if it is a template, give --crds its whole chart")
		}
		found, err := crdsIn(document, "", 0)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		for _, crd := range found {
			crd.file = file
			crds = append(crds, crd)
		}
	}
}

// crdsIn looks into lists. The items of a typed list have no kind of their own.
func crdsIn(document json.RawMessage, impliedKind string, depth int) (crds CRDs, err error) {
	object := struct {
		Kind  string
		Items []json.RawMessage
	}{Kind: impliedKind}
	_ = json.Unmarshal(document, &object) // what has another shape is no CRD
	if object.Kind == crdKind {
		crd, err := parseCRD(document)
		return CRDs{crd}, err
	}
	itemKind, isList := strings.CutSuffix(object.Kind, "List")
	if !isList {
		return nil, nil
	}
	if depth == maxListDepth {
		return nil, fault.New(fault.Usage, fmt.Sprintf("lists are nested more than %d deep", maxListDepth), "put the CRDs in one list")
	}
	for _, item := range object.Items {
		found, err := crdsIn(item, itemKind, depth+1)
		if err != nil {
			return nil, err
		}
		crds = append(crds, found...)
	}
	return crds, nil
}

func parseCRD(document json.RawMessage) (crd CRD, err error) {
	err = json.Unmarshal(document, &crd)
	problem, spec := "", &crd.Spec
	switch mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err); {
	case crd.APIVersion != "" && crd.APIVersion != crdAPIVersion:
		problem = "is not " + crdAPIVersion + ", the only version that Kubernetes has served since 1.22"
	case isMistyped:
		problem = "has a value of the wrong type at " + mistyped.Field
	case spec.Group == "" || spec.Names.Kind == "" || spec.Names.Plural == "":
		problem = "lacks spec.group, spec.names.kind or spec.names.plural"
	case crd.Metadata.Name != spec.Names.Plural+"."+spec.Group:
		problem = "must be named " + spec.Names.Plural + "." + spec.Group
	case spec.Scope != "Namespaced" && spec.Scope != "Cluster":
		problem = "needs a spec.scope of Namespaced or Cluster"
	case len(spec.Versions) == 0 || slices.ContainsFunc(spec.Versions, func(v crdVersion) bool { return v.Name == "" || v.Schema.Root == nil }):
		problem = "needs spec.versions, each with a name and a schema.openAPIV3Schema"
	case crd.normalize() != nil:
		problem = "has a schema that is not an object"
	default:
		return crd, nil
	}
	return crd, fault.New(fault.Usage, fmt.Sprintf("the CRD %q %s", crd.Metadata.Name, problem), "give --crds whole CRDs, as they would be applied")
}
