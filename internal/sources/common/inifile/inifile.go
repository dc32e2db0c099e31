// Package inifile reads INI files by the rules of Python's configparser, which
// the AWS CLI and gcloud both use. Other dialects would read another identity
// from the same file: here a # inside a value is text, quotes are kept, and
// only deeper indentation continues a value.
package inifile

import (
	"fmt"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Section has lower-case keys. The lines of a continued value are trimmed and
// joined by newlines.
type Section struct {
	Name   string
	Values map[string]string
}

// File has its sections in order.
type File []Section

// Section returns the named section's values, or nil.
func (f File) Section(name string) map[string]string {
	for _, section := range f {
		if section.Name == name {
			return section.Values
		}
	}
	return nil
}

// Read parses the caller's file. One that does not exist is empty.
func Read(c *caller.Caller, path string) (File, error) {
	text, err := c.ReadFile(path)
	if sys.IsMissing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fault.Wrap(fault.Usage, err, "cannot read the settings", "make it a file that you can read")
	}
	file, err := Parse(string(text))
	if err != nil {
		return nil, fault.Wrap(fault.Usage, err, "cannot parse "+c.Path(path), "the file holds [section] lines, each followed by its key = value lines")
	}
	return file, nil
}

// Parse gives the number of a bad line and never its text, which may be a secret.
func Parse(text string) (File, error) {
	var (
		file      File
		seen      = map[string]bool{}
		key       string
		keyIndent int
		value     strings.Builder
	)
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, raw := range lines {
		line := strings.TrimSpace(raw)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		indent, end := strings.Index(raw, line), strings.LastIndexByte(line, ']')
		switch delimiter := strings.IndexAny(line, "=:"); {
		case key != "" && indent > keyIndent:
			value.WriteString("\n" + line)
			file[len(file)-1].Values[key] = value.String()
		case line[0] == '[' && end > 1:
			if seen[line[1:end]] {
				return nil, fmt.Errorf("line %d repeats an earlier section", i+1)
			}
			seen[line[1:end]], key = true, ""
			file = append(file, Section{Name: line[1:end], Values: map[string]string{}})
		case file == nil:
			return nil, fmt.Errorf("line %d comes before any section", i+1)
		case delimiter < 1:
			return nil, fmt.Errorf("line %d is neither a section nor a setting", i+1)
		default:
			key, keyIndent = strings.ToLower(strings.TrimSpace(line[:delimiter])), indent
			values := file[len(file)-1].Values
			if _, repeated := values[key]; repeated {
				return nil, fmt.Errorf("line %d repeats a setting of its section", i+1)
			}
			value.Reset()
			value.WriteString(strings.TrimSpace(line[delimiter+1:]))
			values[key] = value.String()
		}
	}
	file.inheritDefaults()
	return file, nil
}

// inheritDefaults applies [DEFAULT], which is distinct from [default].
func (f File) inheritDefaults() {
	for key, value := range f.Section("DEFAULT") {
		for _, section := range f {
			if _, set := section.Values[key]; !set {
				section.Values[key] = value
			}
		}
	}
}
