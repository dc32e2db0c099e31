// Package chart reads Helm charts, packed or not, and has helm render them.
package chart

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kube-cred/kube-cred/internal/fault"
)

const (
	// maxSize bounds a chart once unpacked, with its subcharts, as helm does.
	maxSize = 100 << 20
	// maxDepth bounds directories and packed subcharts, and so ends a loop of links.
	maxDepth = 32
)

// File is one of a chart's.
type File struct {
	// Name starts from the chart's root. That of a file in a packed subchart
	// goes through the archive's name.
	Name string
	Data []byte
}

// Chart is all of a chart's files, its subcharts' included.
type Chart struct {
	Path, Name string
	Files      []File

	size int64
}

// IsAt reports whether the path is a chart's directory, or packed as a chart is.
func IsAt(path string) bool {
	if _, err := os.Stat(filepath.Join(path, "Chart.yaml")); err == nil {
		return true
	}
	return isArchive(path)
}

func isArchive(name string) bool {
	return strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".tar.gz")
}

// Read returns the chart at a path of which [IsAt] holds.
func Read(path string) (*Chart, error) {
	c := &Chart{Path: path}
	if err := c.readPath(path, "", 0); err != nil {
		return nil, fault.Wrap(fault.Usage, err, "cannot read the chart "+path, "give --crds a chart as `helm pull` saves it")
	}
	var about struct{ Name string }
	if i := slices.IndexFunc(c.Files, func(f File) bool { return f.Name == "Chart.yaml" }); i < 0 || yaml.Unmarshal(c.Files[i].Data, &about) != nil {
		return nil, fault.New(fault.Usage, path+" has no valid Chart.yaml", "give --crds a chart as `helm pull` saves it")
	}
	c.Name = about.Name
	return c, nil
}

// readPath follows links, as helm does.
func (c *Chart) readPath(source, name string, depth int) error {
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return err
	case depth > maxDepth:
		return fmt.Errorf("it is nested more than %d deep", maxDepth)
	case info.Mode().IsRegular():
		file, err := os.Open(source)
		if err != nil {
			return err
		}
		defer file.Close()
		return c.add(name, file, depth)
	case !info.IsDir():
		return nil
	}
	entries, err := os.ReadDir(source)
	for _, entry := range entries {
		if err == nil && !strings.HasPrefix(entry.Name(), ".") {
			err = c.readPath(filepath.Join(source, entry.Name()), path.Join(name, entry.Name()), depth+1)
		}
	}
	return err
}

// add unpacks the chart itself, which has no name, and a packed subchart.
func (c *Chart) add(name string, content io.Reader, depth int) error {
	if name == "" || isArchive(name) && path.Base(path.Dir(name)) == "charts" {
		return c.unpack(name, content, depth+1)
	}
	data, err := io.ReadAll(io.LimitReader(content, maxSize-c.size+1))
	if c.size += int64(len(data)+len(name)) + 512; err == nil && c.size > maxSize { // an empty file costs its header
		return fmt.Errorf("it is larger than %d MiB", maxSize>>20)
	}
	c.Files = append(c.Files, File{name, data})
	return err
}

func (c *Chart) unpack(name string, packed io.Reader, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("it is nested more than %d deep", maxDepth)
	}
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return fmt.Errorf("%s is not a gzip archive", cmp.Or(name, "it"))
	}
	archive := tar.NewReader(io.LimitReader(unzipped, 2*maxSize))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// The first directory is the chart's name, and Windows' helm once wrote backslashes.
		_, inner, _ := strings.Cut(path.Clean(strings.ReplaceAll(header.Name, `\`, "/")), "/")
		if header.Typeflag == tar.TypeReg && inner != "" {
			if err := c.add(path.Join(name, inner), archive, depth); err != nil {
				return err
			}
		}
	}
}

var (
	inCRDDirectory = regexp.MustCompile(`^(charts/[^/]+/)*crds/([^./][^/]*/)*[^./][^/]*\.(?i:ya?ml|json)$`)
	definesCRD     = regexp.MustCompile(`(?m)^\s*"?kind"?:\s*["']?CustomResourceDefinition`)
)

// CRDFiles returns those that helm installs as they are.
func (c *Chart) CRDFiles() []File {
	return slices.DeleteFunc(slices.Clone(c.Files), func(f File) bool { return !inCRDDirectory.MatchString(f.Name) })
}

// MayRenderCRDs reports whether a template, or a file that one can read, defines one.
func (c *Chart) MayRenderCRDs() bool {
	return slices.ContainsFunc(c.Files, func(f File) bool {
		return !inCRDDirectory.MatchString(f.Name) && path.Ext(f.Name) != ".md" && bytes.Contains(f.Data, []byte("CustomResourceDefinition")) && definesCRD.Match(f.Data)
	})
}
