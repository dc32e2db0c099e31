package tfconfig

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// Kind is what a top-level block declares.
type Kind string

// The kinds that are also the first word of a reference have that word.
const (
	Data      Kind = "data"
	Ephemeral Kind = "ephemeral"
	Resource  Kind = "resource"
	Local     Kind = "local"
	Variable  Kind = "var"
	ModuleUse Kind = "module"
	Provider  Kind = "provider"
	// Backend has the type "cloud" for a cloud block.
	Backend Kind = "backend"
	output  Kind = "output"
	// Requirements is a required_providers block, and Requirement an entry of one.
	Requirements Kind = "required_providers"
	Requirement  Kind = "required provider"
	// RequiredVersion has the constraint as its Name.
	RequiredVersion Kind = "required_version"
)

// Address names a block in its module. A provider's Type is its local name, and
// its Name is its alias.
type Address struct {
	Kind       Kind
	Type, Name string
}

// String returns the address as a reference has it.
func (a Address) String() string {
	switch {
	case a.Kind == Provider && a.Name == "":
		return `provider "` + a.Type + `"`
	case a.Kind == Provider:
		return `provider "` + a.Type + `" (alias ` + a.Name + ")"
	case a.Kind == Resource:
		return a.Type + "." + a.Name
	case a.Type == "":
		return string(a.Kind) + "." + a.Name
	}
	return string(a.Kind) + "." + a.Type + "." + a.Name
}

// Block is a top-level block, or one local.
type Block struct {
	Address
	At   Pos
	File *File
	// InCheck says that it lies in a check block, where its failure is only a warning.
	InCheck bool

	// Neither is set in a JSON file.
	syntax *hclsyntax.Block
	value  hclsyntax.Expression
	scope  scope
}

// Span returns where the block stands in its file. It is not for a local.
func (b Block) Span() Span { return spanOf(b.syntax.Range()) }

// Module returns the one that the block is in.
func (b Block) Module() *Module { return b.scope.module }

// Body returns the block's settings.
func (b Block) Body() (Body, error) {
	if b.syntax == nil {
		return Body{}, b.inJSON()
	}
	return b.scope.body(b.File, b.syntax, nil), nil
}

// LocalSource returns the directory that a module block names, or "" for any other source.
func (b Block) LocalSource() string {
	body, _ := b.Body() // JSON is not followed
	if source, _ := body.Get("source").Constant(); strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../") {
		return source
	}
	return ""
}

func (b Block) inJSON() *Remark {
	return b.At.Remarkf("%s is written in JSON, which migrate does not follow", b.Address)
}

// addressOf returns false for a block that nothing here looks up.
func addressOf(keyword string, labels []string) (Address, bool) {
	switch kind := Kind(keyword); {
	case len(labels) == 2 && (kind == Data || kind == Ephemeral || kind == Resource):
		return Address{kind, labels[0], labels[1]}, true
	case len(labels) == 1 && (kind == Provider || kind == Backend):
		return Address{Kind: kind, Type: labels[0]}, true
	case len(labels) == 1 && (kind == ModuleUse || kind == output):
		return Address{Kind: kind, Name: labels[0]}, true
	case len(labels) == 1 && keyword == "variable":
		return Address{Kind: Variable, Name: labels[0]}, true
	case keyword == "cloud":
		return Address{Kind: Backend, Type: keyword}, true
	}
	return Address{}, false
}

func (f *File) addNative(block *hclsyntax.Block) {
	switch block.Type {
	case "terraform", "check":
		if attribute := block.Body.Attributes[string(RequiredVersion)]; attribute != nil {
			f.addRequiredVersion(attribute.AsHCLAttribute())
		}
		first := len(f.blocks)
		for _, inner := range block.Body.Blocks {
			f.addNative(inner)
		}
		for i := first; i < len(f.blocks); i++ {
			f.blocks[i].InCheck = block.Type == "check"
		}
	case "locals", string(Requirements):
		kind := Local
		if block.Type != "locals" {
			kind = Requirement
			f.blocks = append(f.blocks, Block{Address: Address{Kind: Requirements}, At: Pos{f.Name, block.TypeRange.Start.Line}, File: f, syntax: block})
		}
		for _, attribute := range inOrder(block.Body.Attributes) {
			f.blocks = append(f.blocks, Block{
				Address: Address{Kind: kind, Name: attribute.Name}, At: Pos{f.Name, attribute.SrcRange.Start.Line}, File: f, syntax: block, value: attribute.Expr,
			})
		}
	default:
		if address, ok := addressOf(block.Type, block.Labels); ok {
			if alias := block.Body.Attributes["alias"]; alias != nil && address.Kind == Provider {
				address.Name, _ = Expr{node: alias.Expr, text: f.Text}.Literal()
			}
			f.blocks = append(f.blocks, Block{Address: address, At: Pos{f.Name, block.TypeRange.Start.Line}, File: f, syntax: block})
		}
	}
}

// addJSON notes which blocks a JSON file declares, and nothing of their content.
func (f *File) addJSON() hcl.Diagnostics {
	parsed, problems := hcljson.Parse(f.Text, f.Name)
	if problems.HasErrors() {
		return problems
	}
	one, two := []string{"name"}, []string{"type", "name"}
	content, _, problems := parsed.Body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "data", LabelNames: two}, {Type: "ephemeral", LabelNames: two}, {Type: "resource", LabelNames: two},
		{Type: "provider", LabelNames: one}, {Type: "module", LabelNames: one}, {Type: "variable", LabelNames: one}, {Type: "locals"},
		{Type: "terraform"},
	}})
	for _, block := range content.Blocks {
		if block.Type == "terraform" {
			f.addJSONSettings(block.Body)
			continue
		}
		attributes, _ := block.Body.JustAttributes() // a nested block may be repeated, and is not wanted
		address, ok := addressOf(block.Type, block.Labels)
		if !ok {
			for name, attribute := range attributes {
				f.blocks = append(f.blocks, Block{Address: Address{Kind: Local, Name: name}, At: Pos{f.Name, attribute.Range.Start.Line}, File: f})
			}
			continue
		}
		if alias := attributes["alias"]; alias != nil && address.Kind == Provider {
			value, _ := alias.Expr.Value(nil)
			address.Name, _ = textOf(value)
		}
		f.blocks = append(f.blocks, Block{Address: address, At: Pos{f.Name, block.DefRange.Start.Line}, File: f})
	}
	return problems
}

func (f *File) addJSONSettings(settings hcl.Body) {
	content, _, _ := settings.PartialContent(&hcl.BodySchema{ // Terraform reports what is malformed
		Attributes: []hcl.AttributeSchema{{Name: string(RequiredVersion)}},
		Blocks:     []hcl.BlockHeaderSchema{{Type: "cloud"}, {Type: "backend", LabelNames: []string{"type"}}, {Type: string(Requirements)}},
	})
	if attribute := content.Attributes[string(RequiredVersion)]; attribute != nil {
		f.addRequiredVersion(attribute)
	}
	for _, block := range content.Blocks {
		address, ok := addressOf(block.Type, block.Labels)
		if !ok {
			address.Kind = Requirements
			entries, _ := block.Body.JustAttributes()
			for name := range entries {
				f.blocks = append(f.blocks, Block{Address: Address{Kind: Requirement, Name: name}, At: Pos{f.Name, block.DefRange.Start.Line}, File: f})
			}
		}
		f.blocks = append(f.blocks, Block{Address: address, At: Pos{f.Name, block.DefRange.Start.Line}, File: f})
	}
}

func (f *File) addRequiredVersion(attribute *hcl.Attribute) {
	value, _ := attribute.Expr.Value(nil) // Terraform takes only a constant
	if constraint, ok := textOf(value); ok {
		f.blocks = append(f.blocks, Block{Address: Address{Kind: RequiredVersion, Name: constraint}, At: Pos{f.Name, attribute.Range.Start.Line}, File: f})
	}
}
