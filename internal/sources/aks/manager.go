package aks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

const (
	resourceManager = "Azure Resource Manager"
	apiVersion      = "api-version=2024-09-01"
	clusterType     = "/providers/Microsoft.ContainerService/managedClusters"
	maxReply        = 16 << 20
)

// errAbsent says that Resource Manager has no such cluster, or not even its group.
var errAbsent = errors.New("not found")

func (who *principal) subscriptionURL() string {
	return who.cloud.manager + "/subscriptions/" + url.PathEscape(who.subscription)
}

func (s *source) clusterURL(who *principal) string {
	return who.subscriptionURL() + "/resourceGroups/" + url.PathEscape(s.resourceGroup) + clusterType + "/" + url.PathEscape(s.cluster)
}

// callManager sends a request that changes nothing, and so may be repeated.
func callManager[T any](ctx context.Context, c *caller.Caller, held tokens, method, address, action string) (reply T, err error) {
	if held.NoManager != nil {
		return reply, held.NoManager
	}
	recordingTransport, err := newRecordingTransport(c)
	if err != nil {
		return reply, err
	}
	req, err := runtime.NewRequest(ctx, method, address)
	if err != nil {
		return reply, fault.New(fault.Unavailable, resourceManager+" named an address that is not a URL", "try again")
	}
	req.Raw().Header.Set("Authorization", "Bearer "+held.Manager)
	options := recordingTransport.options()
	resp, err := runtime.NewPipeline("kube-cred", "v1", runtime.PipelineOptions{}, &options).Do(req)
	if err != nil {
		return reply, remote.Unreachable(resourceManager, cmp.Or(recordingTransport.err, err), caHint)
	}
	defer resp.Body.Close()
	if recordingTransport.status != 0 {
		return reply, recordingTransport.managerFailure(action)
	}
	if json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&reply) != nil {
		return reply, fault.New(fault.Unavailable, resourceManager+" sent an answer that is not its own", "check any proxy or login page before it")
	}
	return reply, nil
}

func (l *recordingTransport) managerFailure(action string) error {
	var said struct {
		Error struct{ Code, Message string }
		// AKS's own errors lack the wrapper.
		Code, Message string
	}
	_ = json.Unmarshal(l.body, &said) // it is then not the service's own
	code, text := cmp.Or(said.Error.Code, said.Code), cmp.Or(said.Error.Message, said.Message)
	if l.status == http.StatusNotFound && slices.Contains([]string{"ResourceNotFound", "ResourceGroupNotFound", "ParentResourceNotFound", "NotFound"}, code) {
		return errAbsent
	}
	// A wrong subscription is never taken for a cluster that is yet to be made.
	return remote.Answer{Service: resourceManager, Status: l.status, Own: code != ""}.LoginFault(fmt.Sprintf("%s would not %s: %.300q", resourceManager, action, code+": "+text),
		"check --subscription, and grant the Azure Kubernetes Service Cluster User Role, or for --admin its Admin Role")
}
