package tfconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

const (
	// maxNesting keeps the parser, which recurses, from exhausting its stack.
	maxNesting = 500
	// maxParsedSize bounds memory, since a syntax tree takes up to a thousand times its text.
	maxParsedSize = 256 << 10
)

// steeringBlock matches those that bear on a migration even if nothing refers to them.
var steeringBlock = regexp.MustCompile(`(?m)^\W*((provider|module)\s+["\w]|terraform\s*\{)|"(provider|module|terraform)"\s*:\s*[{[]`)

// programs is a set of those that read a file.
type programs int

const (
	terraform programs = 1 << iota
	tofu
)

// File is one of a module's files.
type File struct {
	// Name is its path as it is shown.
	Name string
	Text []byte
	// Frozen says why it must not be edited, if it must not.
	Frozen string
	// Broken says why it could not be read, if it could not.
	Broken *Remark
	// IsBystander says that it is broken only by its size, and that searching its text is enough.
	IsBystander bool

	// body is nil for JSON, and for a broken file.
	body   *hclsyntax.Body
	blocks []Block
}

// IsConfig reports whether Terraform or OpenTofu reads a file of this name as a
// part of the module, or as one of its tests.
func IsConfig(name string) bool {
	if strings.HasPrefix(name, ".") {
		return false
	}
	_, extension := splitName(name)
	return extension == "tf" || extension == "tofu" || IsTest(name)
}

// IsTest reports whether a file of this name is for `terraform test`.
func IsTest(name string) bool {
	_, extension := splitName(strings.TrimSuffix(name, ".hcl"))
	return extension == "tftest" || extension == "tofutest" || extension == "tfmock"
}

func splitName(name string) (stem, extension string) {
	name = strings.TrimSuffix(name, ".json")
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		return name[:dot], name[dot+1:]
	}
	return name, ""
}

// Parse reads a file's text. One that does not parse is [File.Broken].
func Parse(name string, text []byte) *File {
	f := &File{Name: name, Text: text}
	switch {
	case IsTest(name): // searched as text, since a test only refers to the module
	case len(text) > maxParsedSize:
		f.Broken = Pos{name, 1}.Remarkf("it is larger than the limit of %d KiB, so move its provider, module and terraform blocks to another file", maxParsedSize>>10)
		f.IsBystander = !steeringBlock.Match(text)
	case strings.HasSuffix(name, ".json"):
		f.Frozen = "JSON, which is usually generated"
		f.Broken = f.parseJSON()
	default:
		f.Broken = f.parseNative()
	}
	return f
}

func (f *File) parseNative() *Remark {
	if bytes.HasPrefix(f.Text, []byte("\xff\xfe")) { // as Windows PowerShell saves it
		return Pos{f.Name, 1}.Remarkf("it is UTF-16 and not UTF-8, which Terraform needs too")
	}
	if line := tooDeep(f.Text); line > 0 {
		return Pos{f.Name, line}.Remarkf("it is nested more than %d deep", maxNesting)
	}
	parsed, problems := hclsyntax.ParseConfig(f.Text, f.Name, hcl.InitialPos)
	if problems.HasErrors() {
		return f.syntaxError(problems)
	}
	f.body = parsed.Body.(*hclsyntax.Body)
	for _, block := range f.body.Blocks {
		f.addNative(block)
	}
	return nil
}

// syntaxError leaves out the parser's detail, which may quote the file.
func (f *File) syntaxError(problems hcl.Diagnostics) *Remark {
	at := Pos{f.Name, 1}
	if problems[0].Subject != nil {
		at.Line = problems[0].Subject.Start.Line
	}
	return at.Remarkf("%s", problems[0].Summary)
}

// tooDeep returns the line on which brackets and operators, each of which is a
// level of the tree, pass the limit.
func tooDeep(text []byte) int {
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos) // the parser reports its errors
	var outer []int
	base, depth := 0, 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOParen, hclsyntax.TokenOBrack, hclsyntax.TokenOBrace, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			outer = append(outer, base, depth)
			base, depth = depth+1, depth+1
		case hclsyntax.TokenCParen, hclsyntax.TokenCBrack, hclsyntax.TokenCBrace, hclsyntax.TokenTemplateSeqEnd:
			if n := len(outer); n > 0 {
				base, depth, outer = outer[n-2], outer[n-1], outer[:n-2]
			}
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenStar, hclsyntax.TokenPlus, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
			hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual,
			hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			depth++
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			depth = base
		}
		if depth > maxNesting {
			return token.Range.Start.Line
		}
	}
	return 0
}

func (f *File) parseJSON() *Remark {
	// The standard library limits nesting, which HCL's own parser does not.
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(f.Text, new(json.RawMessage))); ok {
		return Pos{f.Name, f.lineAt(min(int(bad.Offset), len(f.Text)))}.Remarkf("it is not valid JSON")
	}
	if problems := f.addJSON(); problems.HasErrors() {
		f.blocks = nil
		return f.syntaxError(problems)
	}
	return nil
}

var localSource = regexp.MustCompile(`\bsource"?\s*[=:]\s*"(\.\.?/[^"]*)"`)

// UnparsedSources returns the directories that a JSON or broken file seems to call as modules.
func (f *File) UnparsedSources() (sources []string) {
	if f.body != nil || IsTest(f.Name) {
		return nil
	}
	for _, found := range localSource.FindAllSubmatch(f.Text, -1) {
		sources = append(sources, string(found[1]))
	}
	return sources
}

func (f *File) lineAt(offset int) int { return 1 + bytes.Count(f.Text[:offset], []byte("\n")) }

// mention returns the first line on which the words follow each other with only
// punctuation between them, or 0. It serves files that have no syntax tree.
func (f *File) mention(words ...string) int {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = regexp.QuoteMeta(word)
	}
	pattern, err := regexp.Compile(`\b` + strings.Join(quoted, `\W+`) + `(?:[^\w-]|$)`)
	if err != nil || f.Text == nil || bytes.IndexByte(f.Text, 0) >= 0 { // unread or UTF-16, so it may say anything
		return 1
	}
	if slices.ContainsFunc(words, func(word string) bool { return !bytes.Contains(f.Text, []byte(word)) }) {
		return 0
	}
	if found := pattern.FindIndex(f.Text); found != nil {
		return f.lineAt(found[0])
	}
	return 0
}
