package tfconfig

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Module is the files of one directory. It does not change.
type Module struct {
	Files []*File
	// IsRoot says that Terraform is known to run in this directory, so that no
	// parent passes it providers.
	IsRoot bool
	// IsChild says that another module is known to call it.
	IsChild bool
	// Generated are the provider blocks that a wrapper such as Terragrunt may add to it.
	Generated []GeneratedProvider
	// Fixtures are the module blocks by which tests call it.
	Fixtures []Block

	// call is set if the module was entered through one instance of a module block.
	call    *Instance
	blocks  []Block
	defined map[Address][]Block
}

// NewModule indexes the files. isRoot says that Terraform runs beside them, whatever they hold.
func NewModule(files []*File, isRoot bool) *Module {
	m := &Module{Files: files, IsRoot: isRoot, defined: map[Address][]Block{}}
	for _, f := range files {
		readers := m.readersOf(f)
		for _, block := range f.blocks {
			block.scope = scope{m, readers}
			m.blocks = append(m.blocks, block)
			m.defined[block.Address] = append(m.defined[block.Address], block)
			// Modules that Terragrunt calls have an empty backend, and get their providers from it.
			if block.Kind == Backend && block.syntax != nil && len(block.syntax.Body.Attributes)+len(block.syntax.Body.Blocks) > 0 {
				m.IsRoot = true
			}
		}
	}
	return m
}

// Dir returns the module's directory.
func (m *Module) Dir() string {
	for _, f := range m.Files {
		if !IsTest(f.Name) {
			return filepath.Dir(f.Name)
		}
	}
	return "."
}

// readersOf applies OpenTofu's rule that x.tofu hides x.tf.
func (m *Module) readersOf(f *File) programs {
	stem, extension := splitName(f.Name)
	rival := stem + ".tofu" + strings.TrimPrefix(f.Name, stem+".tf")
	switch {
	case extension == "tofu":
		return tofu
	case slices.ContainsFunc(m.Files, func(other *File) bool { return other.Name == rival }):
		return terraform
	}
	return terraform | tofu
}

// Blocks returns those of the kinds, in the order of the files.
func (m *Module) Blocks(kinds ...Kind) []Block {
	return slices.DeleteFunc(slices.Clone(m.blocks), func(b Block) bool { return !slices.Contains(kinds, b.Kind) })
}

// Definitions returns every block with the address, overrides included.
func (m *Module) Definitions(address Address) []Block { return m.defined[address] }

// scope is the module as those programs see it that read one of its files.
type scope struct {
	module  *Module
	readers programs
}

// lookUp finds the one definition that holds wherever this scope's file is read.
func (s scope) lookUp(address Address) (block Block, found bool, err error) {
	if s.module == nil {
		return Block{}, false, nil
	}
	for _, candidate := range s.module.defined[address] {
		switch {
		case candidate.scope.readers&s.readers == 0:
		case found:
			return Block{}, false, candidate.At.Remarkf("%s is defined both here and at %s", address, block.At).
				WithFix("merge the two, or move the override file away")
		default:
			block, found = candidate, true
		}
	}
	for _, f := range s.module.Files {
		if f.Broken == nil || found && !f.mayRedefine() {
			continue
		}
		if line := f.mayDefine(address); line > 0 {
			return Block{}, false, Pos{f.Name, line}.Remarkf("this file could not be read, and may define %s", address).WithFix("correct it")
		}
	}
	if found && block.scope.readers&s.readers != s.readers {
		return Block{}, false, block.At.Remarkf("only one of Terraform and OpenTofu reads this %s", address).
			WithFix("keep it and the blocks that use it in files of one kind")
	}
	block.scope = s
	return block, found, nil
}

// mayRedefine reports whether the file may repeat a block of another.
func (f *File) mayRedefine() bool {
	_, extension := splitName(f.Name)
	return extension == "tofu" || f.IsOverride()
}

// IsOverride reports whether the file's blocks are merged into those of other files.
func (f *File) IsOverride() bool {
	stem, _ := splitName(filepath.Base(f.Name))
	return stem == "override" || strings.HasSuffix(stem, "_override")
}

// Sees reports whether each program that reads this block also reads the other.
func (b Block) Sees(other Block) bool { return b.scope.readers&other.scope.readers == b.scope.readers }

// mayDefine returns the line on which a broken file seems to define the address.
func (f *File) mayDefine(address Address) int {
	switch {
	case IsTest(f.Name):
		return 0
	case address.Kind == Provider:
		return f.mention("provider", address.Type)
	case address.Kind == Local && f.mention("locals") == 0:
		return 0
	case address.Kind == Requirements:
		return f.mention(string(Requirements))
	case address.Kind == Local:
		return f.mention(address.Name)
	case address.Kind == Variable:
		return f.mention("variable", address.Name)
	case address.Kind == ModuleUse || address.Kind == output:
		return f.mention(string(address.Kind), address.Name)
	}
	return f.mention(string(address.Kind), address.Type, address.Name)
}

// CheckAbsent fails if a file that does not parse may define the address.
func (m *Module) CheckAbsent(address Address) error {
	_, _, err := scope{m, terraform | tofu}.lookUp(address)
	return err
}

// Sole fails if an override, or a file that does not parse, may change the block.
func (b Block) Sole() error {
	_, _, err := b.scope.lookUp(b.Address)
	return err
}

// ProviderType returns a provider block's real name, which required_providers
// may have given another local one.
func (b Block) ProviderType() string { return b.scope.providerType(b.Type) }

func (s scope) providerType(local string) string {
	for _, block := range s.module.defined[Address{Kind: Requirement, Name: local}] {
		if source, ok := block.RequiredSource().Literal(); ok {
			return strings.ToLower(path.Base(source))
		}
	}
	return local
}

// RequiredSource returns the source in an entry of required_providers.
func (b Block) RequiredSource() Expr {
	if b.value == nil {
		return Expr{}
	}
	entry, _ := b.scope.expr(b.File, b.value).Object()
	return entry.Get("source")
}
