package gateway

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
)

func TestEachRunHasItsOwnLoopbackEndpoint(t *testing.T) {
	var started [2]*Private
	for i := range started {
		g, err := Start(Options{})
		check(t, err)
		defer g.Close()
		if started[i] = g; !strings.HasPrefix(g.Endpoint.Server, "https://127.0.0.1:") || len(g.Token) < 50 {
			t.Errorf("listens at %s with a token of %d characters", g.Endpoint.Server, len(g.Token))
		}
	}
	if started[0].Token == started[1].Token || started[0].Endpoint.CA == started[1].Endpoint.CA {
		t.Error("two runs share a token or a CA")
	}
}

func TestTheTokenIsCheckedOnEveryRequest(t *testing.T) {
	r := onSockets(t, withSnapshot(t))
	r.cluster(says("{}"))
	r.get(kubectl, configMaps).want(http.StatusOK) // the others reuse its connection
	before := r.lookups()
	for _, header := range []string{"", "Bearer", r.Token, "Bearer " + r.Token[1:], "Bearer " + r.Token + "x", "Basic " + r.Token, "Bearer " + realToken} {
		for _, path := range []string{configMaps, "/apis", "/openapi/v2", "/version"} {
			req := r.request(provider, http.MethodGet, path, nil)
			req.Header.Set("Authorization", header)
			r.do(req).want(http.StatusUnauthorized, "token of its own run")
		}
	}
	if r.lookups() != before {
		t.Error("a request without the token reached the daemon")
	}
}

func TestRequestsPassFaithfullyWithTheCredentialsSwapped(t *testing.T) {
	r := onSockets(t, Options{})
	encoded := base64.RawURLEncoding.EncodeToString([]byte(r.Token))
	s := r.cluster(func(w http.ResponseWriter, req *http.Request) {
		if all := fmt.Sprint(req.Header); strings.Contains(all, r.Token) || strings.Contains(all, encoded) || req.Header.Get("Authorization") != "Bearer "+realToken {
			t.Error("the server got the run's token, or not the real one")
		}
		body, _ := io.ReadAll(req.Body)
		w.Header().Set("Warning", `299 - "deprecated"`)
		w.WriteHeader(http.StatusConflict)
		fmt.Fprintln(w, req.Method, req.RequestURI, req.UserAgent(), req.Header["Impersonate-Group"], req.Header["Sec-Websocket-Protocol"], req.Header["Accept-Encoding"], string(body))
	})
	s.Server += "/k8s/clusters/c-1" // as behind Rancher
	r.point(s.Endpoint)

	const path = configMaps + "/a%2Fb?labelSelector=a%3Db;c&z=1&a=2"
	req := r.request("me", http.MethodPut, path, strings.NewReader("é"))
	req.Header["Impersonate-Group"] = []string{"a", "b"}
	req.Header.Set("Sec-WebSocket-Protocol", "base64url.bearer.authorization.k8s.io."+encoded+", v5.channel.k8s.io")
	got := r.do(req).want(http.StatusConflict, "PUT /k8s/clusters/c-1"+path+" me [a b] [v5.channel.k8s.io] [] é")
	if got.header.Get("Warning") == "" || strings.Contains(fmt.Sprint(got.header, got.body), realToken) {
		t.Error("the client lost a warning, or got the real token")
	}
}

func TestRedirectsStayInsideTheGateway(t *testing.T) {
	r := onSockets(t, Options{})
	s := r.cluster(func(w http.ResponseWriter, req *http.Request) {
		http.Redirect(w, req, req.URL.Query().Get("to"), http.StatusFound)
	})
	for to, want := range map[string]string{s.Server + "/logs/?a=b": "/logs/?a=b", "/logs/": "/logs/", "https://example.com/login": "https://example.com/login"} {
		if got := r.get(kubectl, "/logs?to="+to).want(http.StatusFound).header.Get("Location"); got != want {
			t.Errorf("%s became %s, want %s", to, got, want)
		}
	}
}

func TestAClientCertificateIsPresentedAndFollowed(t *testing.T) {
	r := onSockets(t, Options{})
	s := r.cluster(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprintf(w, "%s %q", req.TLS.PeerCertificates[0].Subject.CommonName, req.Header.Get("Authorization"))
	})
	for _, name := range []string{"alice", "bob"} {
		issued := s.ca.Issue(t, name)
		r.setDaemon(func(api.AccessRequest) (api.Access, error) {
			return api.Access{Endpoint: s.Endpoint, Credential: kube.Credential{Certificate: issued.Certificate, Key: issued.Key}}, nil
		})
		r.get(kubectl, configMaps).want(http.StatusOK, name+` ""`)
	}
}

func TestAWatchStreamsUntilItsClientLeaves(t *testing.T) {
	r := onSockets(t, Options{})
	events, ended := make(chan string), make(chan struct{})
	r.cluster(func(w http.ResponseWriter, req *http.Request) {
		defer close(ended)
		for {
			w.(http.Flusher).Flush()
			select {
			case event := <-events:
				_, _ = io.WriteString(w, event)
			case <-req.Context().Done():
				return
			}
		}
	})
	resp, err := r.client.Do(r.request(kubectl, http.MethodGet, configMaps+"?watch=true", nil))
	check(t, err)
	lines := bufio.NewReader(resp.Body)
	for _, event := range []string{"ADDED\n", "DELETED\n"} {
		events <- event
		if got, err := lines.ReadString('\n'); got != event {
			t.Fatalf("got %q (%v), want %q", got, err, event)
		}
	}
	resp.Body.Close()
	<-ended
}

func TestALargeReplyIsNotHeldInMemory(t *testing.T) {
	const size, allowed = 100 << 20, 16 << 20
	r := onSockets(t, Options{})
	r.cluster(func(w http.ResponseWriter, _ *http.Request) {
		for chunk, sent := make([]byte, 1<<16), 0; sent < size; sent += len(chunk) {
			_, _ = w.Write(chunk)
		}
	})
	inUse := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := inUse()
	resp, err := r.client.Do(r.request(kubectl, http.MethodGet, configMaps, nil))
	check(t, err)
	defer resp.Body.Close()
	for range 10 {
		_, err := io.CopyN(io.Discard, resp.Body, size/10)
		check(t, err)
		if grown := inUse() - before; grown > allowed {
			t.Fatalf("the heap has grown by %d MiB", grown>>20)
		}
	}
}

func TestUpgradesPassToAServerThatPrefersHTTP2(t *testing.T) {
	for protocol, method := range map[string]string{"SPDY/3.1": http.MethodPost, "websocket": http.MethodGet} {
		r := onSockets(t, Options{})
		s := r.cluster(func(w http.ResponseWriter, req *http.Request) {
			switch {
			case req.Header.Get("Upgrade") == "":
				_, _ = io.WriteString(w, req.Proto)
			case req.Header.Get("Authorization") != "Bearer new":
				w.WriteHeader(http.StatusUnauthorized)
			default:
				conn, buffered, err := http.NewResponseController(w).Hijack()
				if err != nil {
					t.Error(err)
					return
				}
				defer conn.Close()
				fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", req.Header.Get("Upgrade"))
				_, _ = io.Copy(conn, buffered)
			}
		})
		r.get(kubectl, configMaps).want(http.StatusOK, "HTTP/2.0")
		r.renewWhenRejected(s.Endpoint, s.Endpoint)

		req := r.request(kubectl, method, "/api/v1/namespaces/default/pods/web/exec", nil)
		req.Header.Set("Connection", "Upgrade")
		req.Header.Set("Upgrade", protocol)
		resp, err := r.client.Do(req)
		check(t, err)
		if resp.StatusCode != http.StatusSwitchingProtocols {
			t.Fatalf("%s: status %d", protocol, resp.StatusCode)
		}
		_, err = io.WriteString(resp.Body.(io.Writer), "ping\n")
		check(t, err)
		lines := bufio.NewReader(resp.Body)
		if got, err := lines.ReadString('\n'); got != "ping\n" {
			t.Errorf("%s: got %q (%v)", protocol, got, err)
		}
		r.Close()
		if _, err := lines.ReadByte(); err == nil {
			t.Errorf("%s: the stream outlives the gateway", protocol)
		}
		resp.Body.Close()
	}
}

// renewWhenRejected gives the token "new" once the old one has been reported.
func (r *rig) renewWhenRejected(before, after kube.Endpoint) {
	access := accessTo(before, realToken)
	r.setDaemon(func(req api.AccessRequest) (api.Access, error) {
		if req.Rejected == access.Credential.Fingerprint() && req.Rediscover {
			access = accessTo(after, "new")
		}
		return access, nil
	})
}

// admitting echoes the bodies of one token, and counts every request.
func admitting(token string, requests *atomic.Int32) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/readyz" {
			requests.Add(1)
		}
		body, _ := io.ReadAll(req.Body)
		if req.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		_, _ = w.Write(body)
	}
}

func TestA401IsSentAgainOnceWithItsBody(t *testing.T) {
	object := strings.Repeat("x", 3<<20)
	for name, body := range map[string]io.Reader{"of known length": strings.NewReader(object), "in chunks": io.MultiReader(strings.NewReader(object))} {
		r := onSockets(t, Options{})
		var requests atomic.Int32
		s := r.cluster(admitting("new", &requests))
		r.renewWhenRejected(s.Endpoint, s.Endpoint)
		if got := r.do(r.request(kubectl, http.MethodPost, configMaps, body)).want(http.StatusOK); got.body != object || requests.Load() != 2 {
			t.Errorf("%s: %d bytes arrived, in %d requests", name, len(got.body), requests.Load())
		}
	}
}

func TestA401FromAReplacedClusterLeadsToTheNewOne(t *testing.T) {
	r := onSockets(t, Options{})
	var requests atomic.Int32
	r.renewWhenRejected(r.cluster(admitting("nobody", &requests)).Endpoint, r.cluster(admitting("new", &requests)).Endpoint)
	r.send(kubectl, http.MethodPost, configMaps, "moved").want(http.StatusOK, "moved")
}

func TestALasting401IsExplained(t *testing.T) {
	r := onSockets(t, Options{})
	var requests atomic.Int32
	s := r.cluster(admitting("nobody", &requests))
	r.get(kubectl, configMaps).wantRefusal("rejects the credential (401)").without(realToken)
	r.send(kubectl, http.MethodPost, "/api/v1/namespaces/default/services/app/proxy/login", "{}").want(http.StatusUnauthorized, "who are you?")
	if n := requests.Swap(0); n != 2 {
		t.Errorf("%d requests for two with an unchanged credential", n)
	}
	r.renewWhenRejected(s.Endpoint, s.Endpoint)
	if r.get(kubectl, configMaps).wantRefusal("(401)"); requests.Load() != 2 {
		t.Errorf("%d requests, want one and one more", requests.Load())
	}
}

func TestABodyTooLargeToKeepPassesOnce(t *testing.T) {
	r := onSockets(t, Options{})
	var requests atomic.Int32
	s := r.cluster(admitting("new", &requests))
	r.renewWhenRejected(s.Endpoint, s.Endpoint)
	large := strings.Repeat("x", maxKeptBody+10)
	send := func() reply {
		return r.do(r.request(kubectl, http.MethodPost, configMaps, io.MultiReader(strings.NewReader(large))))
	}
	working := r.daemon
	r.setDaemon(func(req api.AccessRequest) (api.Access, error) {
		if req.Rejected != "" {
			return api.Access{}, fault.New(fault.Unavailable, "Vault is sealed", "")
		}
		return working(req)
	})
	if send().wantRefusal("Vault is sealed"); requests.Load() != 1 {
		t.Errorf("%d requests with a body that can be read once", requests.Load())
	}
	r.setDaemon(working)
	send().wantRefusal("too large to send again")
	if got := send().want(http.StatusOK); got.body != large {
		t.Errorf("%d bytes arrived", len(got.body))
	}
}

func TestOnlyAReadIsRepeatedAfterTheServerHungUp(t *testing.T) {
	r := onSockets(t, Options{})
	var requests atomic.Int32
	r.cluster(func(_ http.ResponseWriter, req *http.Request) {
		if req.URL.Path == configMaps && requests.Add(1) <= 2 {
			panic(http.ErrAbortHandler)
		}
	})
	r.send(kubectl, http.MethodPost, configMaps, "{}").wantRefusal("cannot reach the cluster").without("state rm")
	if r.get(kubectl, configMaps).want(http.StatusOK); requests.Load() != 3 {
		t.Errorf("%d requests, want one write and two reads", requests.Load())
	}
}
