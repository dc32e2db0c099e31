// Package openid runs ZITADEL's OpenID Connect provider library, with that
// project's example storage. It adds short lives and the detection of reuse.
package openid

import (
	"context"
	"crypto/rand"
	"encoding/pem"
	"io"
	"log"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// The provider's clients. The last one's id and secret are the example storage's.
const (
	PublicClient  = "kubernetes"
	SecretClient  = "confidential"
	ClientSecret  = "a secret/with+signs"
	Service       = "sid1"
	ServiceSecret = "verysecret"
)

// Person is the subject who signs in.
const Person = "id1"

// Provider serves TLS on loopback.
type Provider struct {
	fakecloud.Interceptor
	Issuer, CAFile string

	store *store
}

// Counts are what a provider has seen.
type Counts struct{ SignIns, Rotations, Reuses int }

// Start returns a provider whose ID tokens have this life.
func Start(tb testing.TB, life time.Duration) *Provider {
	tb.Helper()
	server := httptest.NewUnstartedServer(nil)
	p := &Provider{Issuer: "https://" + server.Listener.Addr().String()}
	p.store = &store{life: life, spent: map[string]bool{}, Storage: storage.NewStorageWithClients(storage.NewUserStore(p.Issuer), map[string]*storage.Client{
		PublicClient: storage.NativeClient(PublicClient, "http://localhost:8000", "http://localhost:18000"),
		SecretClient: storage.WebClient(SecretClient, ClientSecret, "http://localhost:8000", "http://localhost:18000"),
	})}
	config := &op.Config{CodeMethodS256: true, GrantTypeRefreshToken: true, DeviceAuthorization: op.DeviceAuthorizationConfig{
		Lifetime: time.Minute, PollInterval: time.Second, UserFormPath: "/device", UserCode: op.UserCodeBase20,
	}}
	_, _ = rand.Read(config.CryptoKey[:])
	provider, err := op.NewProvider(config, p.store, op.StaticIssuer(p.Issuer))
	fakecloud.Check(tb, err)
	slog.SetLogLoggerLevel(slog.LevelError + 1) // it logs each refusal

	mux := http.NewServeMux()
	mux.Handle("/", provider)
	mux.HandleFunc("/login/username", func(w http.ResponseWriter, r *http.Request) {
		id := r.FormValue("authRequestID")
		p.store.signIn(p.store.CheckUsernamePassword("test-user@127.0.0.1", "verysecure", id))
		http.Redirect(w, r, p.Issuer+"/authorize/callback?id="+url.QueryEscape(id), http.StatusFound)
	})
	mux.HandleFunc("/device", func(_ http.ResponseWriter, r *http.Request) {
		p.store.signIn(p.store.CompleteDeviceAuthorization(r.Context(), r.FormValue("user_code"), Person))
	})
	server.Config.Handler, server.Config.ErrorLog = p.Before(mux), log.New(io.Discard, "", 0)
	server.StartTLS()
	tb.Cleanup(server.Close)
	p.CAFile = filepath.Join(tb.TempDir(), "ca.pem")
	fakecloud.Check(tb, os.WriteFile(p.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return p
}

// Counts returns them so far.
func (p *Provider) Counts() Counts {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	return p.store.counts
}

// RefreshTokens returns all that it has issued.
func (p *Provider) RefreshTokens() []string {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	return slices.Collect(maps.Keys(p.store.spent))
}

// Revoke refuses every refresh token until the next sign-in.
func (p *Provider) Revoke() {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	p.store.revoked = true
}

type store struct {
	*storage.Storage
	life time.Duration

	mu      sync.Mutex
	counts  Counts
	spent   map[string]bool
	revoked bool
}

func (s *store) signIn(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.counts.SignIns++
		s.revoked = false
	}
}

// TokenRequestByRefreshToken ends the login if a token comes a second time.
func (s *store) TokenRequestByRefreshToken(ctx context.Context, token string) (op.RefreshTokenRequest, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spent[token] && !s.revoked {
		s.counts.Reuses++
		s.revoked = true
	}
	if s.revoked {
		return nil, op.ErrInvalidRefreshToken
	}
	s.spent[token] = true
	s.counts.Rotations++
	return s.Storage.TokenRequestByRefreshToken(ctx, token)
}

func (s *store) CreateAccessAndRefreshTokens(ctx context.Context, request op.TokenRequest, current string) (id, next string, expires time.Time, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if device, ok := request.(*op.DeviceAuthorizationState); ok { // the example would record no client, which could then not revoke it
		request = storage.RefreshTokenRequestFromBusiness(&storage.RefreshToken{
			ApplicationID: device.ClientID, UserID: device.Subject, Audience: device.GetAudience(), Scopes: device.Scopes, AuthTime: device.AuthTime,
		})
	}
	id, next, expires, err = s.Storage.CreateAccessAndRefreshTokens(ctx, request, current)
	s.spent[next] = false
	return id, next, expires, err
}

func (s *store) GetClientByClientID(ctx context.Context, id string) (op.Client, error) {
	found, err := s.Storage.GetClientByClientID(ctx, id)
	if err != nil {
		return nil, oidc.ErrInvalidClient()
	}
	return client{found, s.life}, nil
}

type client struct {
	op.Client
	life time.Duration
}

func (c client) IDTokenLifetime() time.Duration { return c.life }

func (c client) GrantTypes() []oidc.GrantType {
	return append(c.Client.GrantTypes(), oidc.GrantTypeDeviceCode)
}
