package migrate

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

const unitName = "terragrunt.hcl"

var (
	// terragruntSource takes the last part of a path, since the rest is often computed.
	terragruntSource  = regexp.MustCompile(`\bsource\s*=.*/([\w.-]+?)(?:/+\.?)?(?:\?.*)?"`)
	computedSource    = regexp.MustCompile(`(?m)\bsource\s*=\s*(?:[a-z]|".*\}/*")`)
	generatedProvider = regexp.MustCompile(`(?m)^[ \t]*provider\s+"(kubernetes|helm|kubectl)"`)
	anyProvider       = regexp.MustCompile(`\bprovider\s+\\?"([\w-]+)`)
	fragmentName      = regexp.MustCompile(`[\w.-]+\.(?:tf|tofu|tftpl|tpl|tmpl)\b`)
)

// terragrunt is what a repository's .hcl files say.
type terragrunt struct {
	configs []*terragruntConfig
	// unitsOf has, for the last part of a source, the files that name it. That of
	// a computed source is "".
	unitsOf map[string][]*terragruntConfig
	byName  map[string]*terragruntConfig
	// shared are those that a unit may include, and labels counts each generate block's.
	shared []*terragruntConfig
	labels map[string]int
	// fragments are the files that generate blocks take their contents from.
	fragments map[string]bool
}

type terragruntConfig struct {
	file *tfconfig.File
	surroundings
	providers []generatedAt
	// beside are those in a unit's own files, which Terragrunt copies over its source's.
	beside []generatedAt
	// isAbove says that it lies above what is migrated.
	isAbove bool
}

// generatedAt is a provider block, and the name of the file that it is written to, if that is known.
type generatedAt struct {
	tfconfig.GeneratedProvider
	path string
}

// readTerragrunt also reads the files above dir, which its units may include.
func readTerragrunt(dir string, names []string, fragments map[string][]string) *terragrunt {
	t := &terragrunt{unitsOf: map[string][]*terragruntConfig{}, byName: map[string]*terragruntConfig{}, labels: map[string]int{}, fragments: map[string]bool{}}
	for _, name := range names {
		t.add(name, fragments)
	}
	for above := canonical(dir); len(names) > 0 && !exists(filepath.Join(above, ".git")) && filepath.Dir(above) != above; {
		above = filepath.Dir(above)
		entries, _ := os.ReadDir(above) // Terragrunt could not read it either
		for _, entry := range entries {
			if isTerragruntFile(entry.Name()) {
				t.add(filepath.Join(above, entry.Name()), fragments).isAbove = true
			}
		}
	}
	hasBelow := map[string]bool{}
	for name := range t.byName {
		for dir := filepath.Dir(name); filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
			hasBelow[filepath.Join(filepath.Dir(dir), unitName)] = true
		}
	}
	for _, config := range t.configs {
		if filepath.Base(config.file.Name) != unitName || hasBelow[canonical(config.file.Name)] {
			t.shared = append(t.shared, config)
		}
	}
	return t
}

func isTerragruntFile(name string) bool {
	return strings.HasSuffix(name, ".hcl") && !strings.HasPrefix(name, ".") && !tfconfig.IsTest(name)
}

func (t *terragrunt) add(name string, fragments map[string][]string) *terragruntConfig {
	config := &terragruntConfig{file: tfconfig.ReadFile(name)}
	text := config.file.Text
	t.configs, t.byName[canonical(name)] = append(t.configs, config), config
	for _, found := range terragruntSource.FindAllSubmatch(text, -1) {
		t.unitsOf[string(found[1])] = append(t.unitsOf[string(found[1])], config)
	}
	if computedSource.Match(text) {
		t.unitsOf[""] = append(t.unitsOf[""], config)
	}
	config.surroundings, config.beside = surroundingsIn(config.file), providersBeside(name)
	if broken := config.file.Broken; broken != nil && (text == nil || bytes.Contains(text, []byte("generate"))) {
		config.providers = []generatedAt{{GeneratedProvider: tfconfig.GeneratedProvider{At: broken.At}}}
	}
	for _, generate := range config.file.Generates() {
		if t.labels[generate.Label]++; generate.Path != "" && !tfconfig.IsConfig(filepath.Base(generate.Path)) {
			continue
		}
		for _, providerType := range t.providersIn(generate.Contents.Range().SliceBytes(text), fragments) {
			at := tfconfig.Pos{File: name, Line: generate.Contents.Range().Start.Line}
			config.providers = append(config.providers, generatedAt{tfconfig.GeneratedProvider{At: at, Type: providerType}, generate.Path})
		}
	}
	return config
}

func providersBeside(config string) (providers []generatedAt) {
	if filepath.Base(config) != unitName {
		return nil
	}
	own, err := tfconfig.Read(filepath.Dir(config))
	if err != nil { // it has no such file
		return nil
	}
	for _, block := range own.Blocks(tfconfig.Provider) {
		providers = append(providers, generatedAt{tfconfig.GeneratedProvider{At: block.At, Type: block.Type, Replaces: true}, filepath.Base(block.File.Name)})
	}
	return providers
}

// providersIn returns the types of those that contents may have. One is "" if it may have any.
func (t *terragrunt) providersIn(contents []byte, fragments map[string][]string) (types []string) {
	if !bytes.HasPrefix(contents, []byte("<<")) && !bytes.HasPrefix(contents, []byte(`"`)) {
		paths := fragments[string(fragmentName.Find(contents))]
		if len(paths) == 0 {
			return []string{""}
		}
		for _, path := range paths {
			text, _ := os.ReadFile(path) // Terragrunt reports one that it needs
			contents, t.fragments[path] = slices.Concat(contents, text), true
		}
	}
	for _, found := range anyProvider.FindAllSubmatch(contents, -1) {
		types = append(types, string(found[1]))
	}
	return types
}

func posAt(name string, text []byte, offset int) tfconfig.Pos {
	return tfconfig.Pos{File: name, Line: 1 + bytes.Count(text[:offset], []byte("\n"))}
}

// unitsRunning returns the files by which Terragrunt is known to run the module.
func (t *terragrunt) unitsRunning(dir string) []*terragruntConfig {
	units := t.unitsOf[filepath.Base(canonical(dir))]
	if beside := t.byName[canonical(filepath.Join(dir, unitName))]; beside != nil {
		units = append(slices.Clone(units), beside)
	}
	return units
}

// wrap tells a module what Terragrunt may add to it, and returns where that may run it.
func (t *terragrunt) wrap(module *tfconfig.Module) (s surroundings) {
	s.isFragment = slices.ContainsFunc(module.Files, func(f *tfconfig.File) bool { return t.fragments[f.Name] })
	known := t.unitsRunning(module.Dir())
	units := slices.Concat(known, t.unitsOf[""])
	if len(units) == 0 {
		return s
	}
	if slices.ContainsFunc(units, func(unit *terragruntConfig) bool { return slices.Contains(t.shared, unit) }) { // so any unit may be the one
		units = t.configs
	}
	for _, config := range slices.Concat(units, t.shared) {
		s = s.or(config.surroundings)
		for _, provider := range config.providers {
			provider.Replaces = provider.mayOverride() || exists(filepath.Join(module.Dir(), provider.path))
			module.Generated = append(module.Generated, provider.GeneratedProvider)
		}
		for _, provider := range config.beside {
			replaces := provider.mayOverride() || slices.Contains(known, config) && exists(filepath.Join(module.Dir(), provider.path))
			if replaces && canonical(filepath.Dir(config.file.Name)) != canonical(module.Dir()) {
				module.Generated = append(module.Generated, provider.GeneratedProvider)
			}
		}
	}
	return s
}

func (g generatedAt) mayOverride() bool {
	return g.path == "" || (&tfconfig.File{Name: g.path}).IsOverride()
}

// around returns the files that may apply together with this one.
func (t *terragrunt) around(config *terragruntConfig) []*terragruntConfig {
	if slices.Contains(t.shared, config) {
		return t.configs
	}
	return append([]*terragruntConfig{config}, t.shared...)
}
