package agent

import (
	"strings"
	"sync/atomic"

	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/execcred"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// codec reads and writes one target's ExecCredentials. Call after call brings
// the same request and gets the same answer, so it keeps the last of each and
// spares a cached call all JSON, which would add 3 to 4% to it.
type codec struct {
	lastRequest atomic.Pointer[parsedRequest]
	lastAnswer  atomic.Pointer[renderedAnswer]
}

type parsedRequest struct {
	info     string
	terminal bool
	request  execcred.Request
}

type renderedAnswer struct {
	apiVersion string
	credential kube.Credential
	output     string
}

func (c *codec) request(info string, terminal bool) (execcred.Request, error) {
	if last := c.lastRequest.Load(); last != nil && last.info == info && last.terminal == terminal {
		return last.request, nil
	}
	request, err := execcred.ParseRequest(info, terminal)
	if err == nil {
		c.lastRequest.Store(&parsedRequest{strings.Clone(info), terminal, request})
	}
	return request, err
}

func (c *codec) answer(source sources.Source, apiVersion string, credential kube.Credential) (string, error) {
	if last := c.lastAnswer.Load(); last != nil && last.apiVersion == apiVersion && sameToClient(last.credential, credential) {
		return last.output, nil
	}
	output := execcred.Render(apiVersion, credential)
	if presenter, ok := source.(sources.Presenter); ok {
		var err error
		if output, err = presenter.Present(output); err != nil {
			return "", err
		}
	}
	rendered := &renderedAnswer{apiVersion, credential, string(output)}
	c.lastAnswer.Store(rendered)
	return rendered.output, nil
}

func sameToClient(a, b kube.Credential) bool {
	return a.Token == b.Token && a.Certificate == b.Certificate && a.Key == b.Key && a.Expires.Equal(b.Expires)
}
