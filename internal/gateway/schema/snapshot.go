// Package schema holds what the gateway knows of a cluster's API without asking
// it: a snapshot of a server, and the CRDs that the user has declared.
package schema

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/text/textfile"
)

const (
	// snapshotFormat changes when an older release could misread a file.
	snapshotFormat = 1
	// MaxDocument bounds a snapshot, and any live document that is read whole.
	MaxDocument = 512 << 20
)

// Snapshot is a server's answers to the questions that a plan asks.
type Snapshot struct {
	Format int `json:"kubeCredSchema"`
	// Version is the server's, such as v1.34.3.
	Version string            `json:"kubernetesVersion"`
	Groups  []metav1.APIGroup `json:"groups"`
	// Resources are by group and version, such as v1 and apps/v1.
	Resources map[string][]metav1.APIResource `json:"resources"`
	// Definitions are those of OpenAPI v2.
	Definitions map[string]json.RawMessage `json:"definitions"`
	// CRDs are kept apart from the rest, because the provider types a custom
	// resource from its CRD, and differently than it would from OpenAPI.
	CRDs CRDs `json:"crds,omitempty"`

	// id is the same for two that were read from the same text.
	id string
}

// Load reads a file that [Snapshot.Encode] wrote.
func Load(path string) (*Snapshot, error) {
	const hint = "`kube-cred schema TARGET -o FILE` writes one"
	text, err := sys.ReadText(path, MaxDocument)
	if err != nil {
		return nil, fault.Wrap(fault.Usage, err, "cannot read the schema", hint)
	}
	var snapshot Snapshot
	err = json.Unmarshal(text, &snapshot)
	switch {
	case snapshot.Format > snapshotFormat:
		return nil, fault.New(fault.Usage, fmt.Sprintf("%s has schema format %d, and this release reads %d", path, snapshot.Format, snapshotFormat), "upgrade kube-cred, or capture it again")
	case err != nil || snapshot.Format != snapshotFormat || len(snapshot.Resources) == 0 || len(snapshot.Definitions) == 0:
		return nil, fault.New(fault.Usage, path+" is not a complete schema snapshot", hint)
	}
	snapshot.id = fmt.Sprintf("%x", sha256.Sum256(text))
	return &snapshot, nil
}

// IsSnapshot reports whether a file's bytes are a snapshot of any format, or
// the start of one.
func IsSnapshot(saved []byte) bool {
	text, _ := textfile.Decode(saved)
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && bytes.Contains(text, []byte(`"kubeCredSchema"`))
}

// Encode gives the same text for the same server, laid out for diffs.
func (s *Snapshot) Encode() ([]byte, error) {
	text, err := json.MarshalIndent(s, "", " ")
	return append(text, '\n'), err
}

type openAPI struct {
	Swagger string `json:"swagger"`
	Info    struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	} `json:"info"`
	Paths       struct{}                   `json:"paths"`
	Definitions map[string]json.RawMessage `json:"definitions"`
}

// OpenAPI returns the v2 document. Definitions that the snapshot lacks come
// from the live document, if one is given.
func (s *Snapshot) OpenAPI(live []byte) ([]byte, error) {
	document := openAPI{Swagger: "2.0", Definitions: map[string]json.RawMessage{}}
	if err := decodeLive(live, &document); err != nil {
		return nil, err
	}
	document.Info.Title, document.Info.Version = "Kubernetes", s.Version
	document.Definitions = overlaid(document.Definitions, s.Definitions)
	return json.Marshal(document)
}

func overlaid(under, over map[string]json.RawMessage) map[string]json.RawMessage {
	all := make(map[string]json.RawMessage, len(under)+len(over))
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

// decodeLive leaves the document as it is if there is no live one.
func decodeLive[T any](live []byte, document *T) error {
	if live != nil && json.Unmarshal(live, document) != nil {
		return fault.New(fault.Unavailable, "the server does not answer like a Kubernetes API server", "check its address and any proxy before it")
	}
	return nil
}
