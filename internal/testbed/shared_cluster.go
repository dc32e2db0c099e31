package testbed

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

var (
	// webhooks holds the URL of each running test's stand-in, as a key.
	webhooks sync.Map

	firstCluster = Shared[*Cluster]{Start: func(tb testing.TB) *Cluster {
		tb.Helper()
		dispatcher := httptest.NewServer(http.HandlerFunc(askWebhooks))
		tb.Cleanup(dispatcher.Close)
		return StartCluster(tb, ClusterOptions{TokenWebhook: dispatcher.URL})
	}}
	secondCluster = Shared[*Cluster]{Start: func(tb testing.TB) *Cluster {
		tb.Helper()
		return StartCluster(tb, ClusterOptions{})
	}}
)

// SharedCluster returns the cluster that a process's tests share. A test must
// give its objects names of its own, and must not stop it. One that needs a
// name to be refused or an API to be absent calls [StartCluster].
//
// Until the test ends, the cluster also admits the tokens that these webhooks do.
func SharedCluster(tb testing.TB, tokenWebhooks ...string) *Cluster {
	tb.Helper()
	for _, url := range tokenWebhooks {
		webhooks.Store(url, nil)
		tb.Cleanup(func() { webhooks.Delete(url) })
	}
	return firstCluster.Get(tb)
}

// SecondCluster is another [SharedCluster], for tests that need two.
func SecondCluster(tb testing.TB) *Cluster {
	tb.Helper()
	return secondCluster.Get(tb)
}

// askWebhooks answers a TokenReview as the stand-in does that issued the token.
func askWebhooks(w http.ResponseWriter, r *http.Request) {
	request, _ := io.ReadAll(r.Body) // no stand-in admits half a review
	answer := []byte(`{"apiVersion":"authentication.k8s.io/v1","kind":"TokenReview","status":{"authenticated":false}}`)
	for url := range webhooks.Range {
		resp, err := trusting("").Post(url.(string), "application/json", bytes.NewReader(request))
		if err != nil {
			continue // its test has just ended
		}
		reply, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		var review struct{ Status struct{ Authenticated bool } }
		if json.Unmarshal(reply, &review) == nil && review.Status.Authenticated {
			answer = reply
			break
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(answer)
}
