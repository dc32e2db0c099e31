package schema

import (
	"bytes"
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
	"github.com/kube-cred/kube-cred/internal/textfile"
)

const (
	maxCRDFileSize = 64 << 20
	// maxListDepth allows for a list of lists.
	maxListDepth = 2
)

// LoadCRDs reads files of YAML or JSON, directories of them, and charts. Objects
// of other kinds are passed over, but each path must yield a CRD.
func LoadCRDs(paths []string) (CRDs, error) {
	var all CRDs
	var origins []string
	for _, path := range paths {
		files, err := manifestFiles(path)
		if err != nil {
			return nil, fault.Wrap(fault.Usage, err, "cannot read the CRDs", "correct --crds")
		}
		found := 0
		for _, file := range files {
			crds, err := readCRDs(file)
			if err != nil {
				return nil, err
			}
			found += len(crds)
			for _, crd := range crds {
				if i := all.index(crd.Metadata.Name); i < 0 {
					all, origins = append(all, crd), append(origins, file)
				} else if !reflect.DeepEqual(all[i], crd) {
					return nil, fault.New(fault.Usage, fmt.Sprintf("%s and %s define the CRD %s differently", origins[i], file, crd.Metadata.Name), "keep the one that will be installed")
				}
			}
		}
		if found == 0 {
			return nil, fault.New(fault.Usage, path+" holds no CustomResourceDefinition", "correct --crds; if a chart keeps its CRDs in templates, save the output of `helm template` and name that")
		}
	}
	return all, nil
}

// manifestFiles lists a directory's files at any depth. Of a chart it takes only
// the CRDs, its subcharts' too, because templates are not YAML yet.
func manifestFiles(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	// With the slash, a link to a directory is followed.
	err = filepath.WalkDir(path+"/", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := entry.Name()
		_, noChart := os.Stat(filepath.Join(filepath.Dir(file), "Chart.yaml"))
		skipped := file != path+"/" && (strings.HasPrefix(name, ".") || noChart == nil && name != "crds" && name != "charts")
		switch {
		case skipped && entry.IsDir():
			return filepath.SkipDir
		case !skipped && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, file)
		}
		return nil
	})
	return files, err
}

func readCRDs(file string) (CRDs, error) {
	text, err := textfile.Read(file, maxCRDFileSize)
	if err != nil {
		return nil, fault.Wrap(fault.Usage, err, "cannot read the CRDs", "correct --crds, or split a large file")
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
			return nil, fault.New(fault.Usage, place+": not valid YAML or JSON", "mend it; a template must be rendered first, as by `helm template`")
		}
		found, err := crdsIn(document, "", 0)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		crds = append(crds, found...)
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
