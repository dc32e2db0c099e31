package gateway

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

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
	// checks counts the times that the cluster was asked.
	checks    atomic.Uint64
	lastCheck documentCheck
}

// documentCheck is the cluster's word, to one asker, that a version is current.
type documentCheck struct {
	number         uint64
	asker, version string
}

// versionedText has an empty version if it cannot be kept.
type versionedText struct {
	text    []byte
	version string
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

// revalidate returns the cluster's document, which may be the kept one, or else its reply.
type revalidate func(kept versionedText, l *link, req *http.Request) (current versionedText, refusal *http.Response, err error)

func revalidatorOf(req *http.Request) revalidate {
	switch {
	case asksForTypes(req):
		return fetchTypes
	case asksForCRDs(req):
		return fetchCRDs
	}
	return nil
}

// fetch lets a request take the outcome of one just like it that was sent while it
// waited. Otherwise a document that keeps changing, as while a chart installs CRDs,
// would be downloaded for each in turn, and the last would outwait the provider.
func (d *keptDocument) fetch(revalidate revalidate, l *link, req *http.Request) (*http.Response, error) {
	earlier := d.checks.Load()
	select {
	case d.downloading <- struct{}{}:
		defer func() { <-d.downloading }()
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	req = req.Clone(req.Context())
	req.Header.Set("Accept-Encoding", "gzip")
	req.Header.Del("If-None-Match")
	kept, asker := d.read(), fmt.Sprintf("%s %q", l.fingerprint, req.Header) // headers may impersonate
	if last := d.lastCheck; last.number > earlier && last.asker == asker && last.version == kept.version && kept.version != "" {
		return jsonResponse(req, kept.text, false), nil
	}
	number := d.checks.Add(1)
	current, refusal, err := revalidate(kept, l, req)
	if refusal != nil || err != nil {
		return refusal, err
	}
	if current.version != kept.version && current.version != "" {
		d.keep(current)
	}
	d.lastCheck = documentCheck{number: number, asker: asker, version: current.version}
	return jsonResponse(req, current.text, false), nil
}

// read returns an empty document if nothing whole is kept.
func (d *keptDocument) read() versionedText {
	if d.packed == nil {
		d.packed = d.file.Read()
	}
	reader, err := gzip.NewReader(bytes.NewReader(d.packed))
	if err != nil {
		return versionedText{}
	}
	text, err := io.ReadAll(io.LimitReader(reader, schema.MaxDocument))
	if err != nil {
		return versionedText{}
	}
	return versionedText{text: text, version: reader.Comment}
}

func (d *keptDocument) keep(current versionedText) {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // which is a level
	writer.Comment = current.version
	if _, err := writer.Write(current.text); err == nil && writer.Close() == nil {
		d.packed = packed.Bytes()
		d.file.Write(d.packed)
	}
}
