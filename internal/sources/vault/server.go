package vault

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// environment is one family of a caller's variables: OpenBao's or Vault's.
type environment struct {
	c      *caller.Caller
	prefix string
}

func (a *access) environment(c *caller.Caller) environment {
	if c.Getenv("BAO_ADDR") != "" && a.envRule != envTerraform {
		return environment{c, "BAO_"}
	}
	return environment{c, "VAULT_"}
}

// program is the command, and the name of the config file, that goes with the variables.
func (e environment) program() string { return strings.ToLower(strings.TrimSuffix(e.prefix, "_")) }

func (e environment) get(name string) string { return strings.TrimSpace(e.c.Getenv(e.prefix + name)) }

func (e environment) enabled(name string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(e.get(name), "false"))
	if err != nil {
		return false, usage(e.prefix+name+" is neither true nor false", "correct it, or unset it")
	}
	return on, nil
}

// server is one caller's way to one Vault.
type server struct {
	env     environment
	address *url.URL
	// foreign says that the environment describes a different Vault, whose
	// token, agent and headers this one must not be given.
	foreign     bool
	viaAgent    bool
	namespace   string
	headers     http.Header
	proxy       *url.URL
	noRedirects bool
	trust       trust
}

// server resolves the settings against the caller's environment.
func (a *access) server(c *caller.Caller) (*server, error) {
	env := a.environment(c)
	s := &server{env: env, namespace: trimSlashes(cmp.Or(a.namespace, env.get("NAMESPACE")))}
	if s.namespace != "" {
		if err := checkPath("the Vault namespace", s.namespace); err != nil {
			return nil, err
		}
	}
	var err error
	if err = s.locate(a.addr, a.envRule); err != nil {
		return nil, err
	}
	if err = s.route(); err != nil {
		return nil, err
	}
	s.trust, err = readTrust(env, a.caFile)
	return s, err
}

func (s *server) locate(setting, envRule string) error {
	ambient, agent := s.env.get("ADDR"), s.env.get("AGENT_ADDR")
	var err error
	if setting != "" {
		if s.address, err = parseAddress("--vault-addr", setting); err != nil {
			return err
		}
		s.foreign = envRule != envTerraform && cmp.Or(ambient, agent) != "" && !s.isAt(ambient) && !s.isAt(agent)
	}
	switch {
	case agent != "" && !s.foreign:
		s.viaAgent = true
		s.address, err = parseAddress(s.env.prefix+"AGENT_ADDR", agent)
	case setting != "":
	case ambient != "":
		s.address, err = parseAddress(s.env.prefix+"ADDR", ambient)
	default:
		err = usage("no Vault address", "set VAULT_ADDR (or BAO_ADDR), or give --vault-addr")
	}
	return err
}

func (s *server) isAt(address string) bool {
	other, err := parseAddress("", address)
	return err == nil && other.String() == s.address.String()
}

// parseAddress gives equal addresses one spelling. Its error does not quote the
// text, which may be a token in the wrong variable.
func parseAddress(setting, text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err == nil && u.Scheme == "unix" && u.Host == "" && u.Path != "" {
		return &url.URL{Scheme: u.Scheme, Path: u.Path}, nil
	}
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" {
		return nil, usage(setting+" is not a Vault address", "write it like https://vault.example.com:8200 or unix:///run/vault.sock, with no user or query")
	}
	defaultPort := ":443"
	if u.Scheme == "http" {
		defaultPort = ":80"
	}
	return &url.URL{Scheme: u.Scheme, Host: strings.TrimSuffix(strings.ToLower(u.Host), defaultPort), Path: strings.TrimRight(u.Path, "/")}, nil
}

// route reads what stands between the caller and Vault.
func (s *server) route() error {
	var err error
	if s.noRedirects, err = s.env.enabled("DISABLE_REDIRECTS"); err != nil {
		return err
	}
	if proxy := cmp.Or(s.env.get("PROXY_ADDR"), s.env.get("HTTP_PROXY")); proxy != "" {
		if s.proxy, err = url.Parse(proxy); err != nil || s.proxy.Host == "" {
			return usage(s.env.prefix+"PROXY_ADDR or "+s.env.prefix+"HTTP_PROXY is not a URL", "write it like http://proxy.example.com:3128")
		}
	}
	s.headers = http.Header{}
	if s.foreign || s.env.get("HEADERS") == "" {
		return nil
	}
	var headers map[string]string
	if json.Unmarshal([]byte(s.env.get("HEADERS")), &headers) != nil {
		return usage(s.env.prefix+"HEADERS is not a JSON object of strings", `write it like {"X-Team": "platform"}`)
	}
	for name, value := range headers {
		if strings.HasPrefix(http.CanonicalHeaderKey(name), "X-Vault-") {
			return usage(s.env.prefix+"HEADERS may not set an X-Vault- header", "use the variable or flag for that setting")
		}
		s.headers.Set(name, value)
	}
	return nil
}

// identify adds all that decides who answers, and whom they see.
func (s *server) identify(login *sources.Inputs) {
	var headers strings.Builder
	_ = s.headers.Write(&headers) // a Builder never fails
	var proxy string
	if s.proxy != nil {
		proxy = s.proxy.String()
	}
	login.Add("vault", s.address.String(), s.namespace, headers.String(), proxy)
	login.Add(s.trust.ca, s.trust.serverName, strconv.FormatBool(s.trust.skipVerify))
}

// libraryVariables pace the requests, and are left for the library to read.
var libraryVariables = []string{"MAX_RETRIES", "CLIENT_TIMEOUT", "RATE_LIMIT", "SRV_LOOKUP"}

// libraryEnv gives them the names that it knows, whichever family they are from.
func (s *server) libraryEnv() (pairs []string) {
	for _, name := range libraryVariables {
		if value := s.env.get(name); value != "" {
			pairs = append(pairs, "VAULT_"+name+"="+value)
		}
	}
	return pairs
}

// warnings are for doctor.
func (s *server) warnings() []string {
	var warnings []string
	if s.trust.skipVerify {
		warnings = append(warnings, s.env.prefix+"SKIP_VERIFY lets anyone on the path pose as Vault: unset it and give --vault-cacert")
	}
	if s.env.prefix == "BAO_" && s.env.get("TOKEN") == "" && s.env.c.Getenv("VAULT_TOKEN") != "" {
		warnings = append(warnings, "VAULT_TOKEN is ignored because BAO_ADDR is set: set BAO_TOKEN, or unset BAO_ADDR")
	}
	return warnings
}
