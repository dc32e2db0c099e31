package gateway

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"

	"github.com/kube-cred/kube-cred/internal/gateway/schema"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// maxKept is how many documents are held in memory.
const maxKept = 16

// keptDocument is one of a cluster's large documents, as it last was. It is used
// again only once the cluster has told the same caller that it is current, which
// also shows that this identity may read it.
type keptDocument struct {
	// downloading lets the requests that start together share one download.
	downloading chan struct{}
	// packed is gzip, which detects damage, and has the document's version as its comment.
	packed []byte
	file   schema.CacheFile
}

// documentOf keeps it on disk too, in the cache of the first caller, if there is one.
func (n *Network) documentOf(endpoint kube.Endpoint, path string, c *caller.Caller) *keptDocument {
	n.mu.Lock()
	defer n.mu.Unlock()
	key := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{endpoint.Server, endpoint.CA, path})))
	if n.kept[key] == nil {
		if len(n.kept) == maxKept {
			clear(n.kept)
		}
		n.kept[key] = &keptDocument{downloading: make(chan struct{}, 1)}
		if c != nil && !plugin.IsOn(c.Getenv("KUBE_CRED_NO_DAEMON")) { // which leaves no file behind
			n.kept[key].file = schema.CacheFileOf(c, "clusters", key+".json.gz")
		}
	}
	return n.kept[key]
}

// revalidate answers a request for a kept document.
type revalidate func(d *keptDocument, l *link, req *http.Request) (*http.Response, error)

func revalidatorOf(req *http.Request) revalidate {
	switch {
	case asksForTypes(req):
		return fetchTypes
	case asksForCRDs(req):
		return fetchCRDs
	}
	return nil
}

func (d *keptDocument) fetch(fetch revalidate, l *link, req *http.Request) (*http.Response, error) {
	select {
	case d.downloading <- struct{}{}:
		defer func() { <-d.downloading }()
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	req = req.Clone(req.Context())
	req.Header.Set("Accept-Encoding", "gzip")
	req.Header.Del("If-None-Match")
	return fetch(d, l, req)
}

// read returns an empty version if nothing whole is kept.
func (d *keptDocument) read() (document []byte, version string) {
	if d.packed == nil {
		d.packed = d.file.Read()
	}
	reader, err := gzip.NewReader(bytes.NewReader(d.packed))
	if err == nil {
		document, err = io.ReadAll(io.LimitReader(reader, schema.MaxDocument))
	}
	if err != nil {
		return nil, ""
	}
	return document, reader.Comment
}

func (d *keptDocument) keep(document []byte, version string) {
	if version == "" {
		return
	}
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // which is a level
	writer.Comment = version
	if _, err := writer.Write(document); err == nil && writer.Close() == nil {
		d.packed = packed.Bytes()
		d.file.Write(d.packed)
	}
}
