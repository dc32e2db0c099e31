package gateway

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/kube-cred/kube-cred/internal/gateway/schema"
)

const onlyMetadata = plainJSON + ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

// asksForCRDs knows the list from which the kubernetes provider takes custom kinds' types.
func asksForCRDs(req *http.Request) bool {
	return req.Method == http.MethodGet && req.URL.Path == schema.CRDListPath && req.URL.RawQuery == "" && fromKubernetesProvider(req)
}

// fetchCRDs gives the whole list, since a data source may be the one that asks. A
// list has no ETag, so the caller lists the CRDs' metadata, which takes the same right.
func fetchCRDs(kept versionedText, l *link, req *http.Request) (current versionedText, refusal *http.Response, err error) {
	if kept.version != "" {
		metadata, refusal, err := listCRDs(l, req, onlyMetadata+","+plainJSON)
		if refusal != nil || err != nil || versionOfList(metadata) == kept.version {
			return kept, refusal, err
		}
	}
	list, refusal, err := listCRDs(l, req, plainJSON)
	return versionedText{text: list, version: versionOfList(list)}, refusal, err
}

// listCRDs returns the list in that form, or else the cluster's own reply.
func listCRDs(l *link, req *http.Request, form string) (list []byte, refusal *http.Response, err error) {
	req.Header.Set("Accept", form)
	resp, err := l.send(req)
	if err != nil || resp.StatusCode != http.StatusOK {
		return nil, resp, err
	}
	list, err = readDocument(resp)
	return list, nil, err
}

// versionOfList changes with any item, and is empty if that cannot be told. The
// list's own resourceVersion changes with every write to the cluster.
func versionOfList(text []byte) string {
	var list struct {
		Items []struct {
			Metadata struct{ UID, ResourceVersion string }
		}
	}
	if json.Unmarshal(text, &list) != nil || len(list.Items) == 0 {
		return ""
	}
	hash := sha256.New()
	for _, item := range list.Items {
		if item.Metadata.UID == "" || item.Metadata.ResourceVersion == "" {
			return ""
		}
		fmt.Fprintf(hash, "%q", item.Metadata)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
