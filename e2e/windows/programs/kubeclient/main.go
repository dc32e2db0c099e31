// Command kubeclient stands in for kubectl, and finds and uses a kubeconfig with the same library.
//
//	kubeclient [-kubeconfig FILE] [-context NAME] whoami | get PATH | files | use-context NAME
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "kubeclient:", err)
		os.Exit(1)
	}
}

func run() error {
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}
	flag.StringVar(&rules.ExplicitPath, "kubeconfig", "", "the kubeconfig")
	flag.StringVar(&overrides.CurrentContext, "context", "", "the context")
	flag.Parse()
	config := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	switch flag.Arg(0) {
	case "whoami":
		reply, err := send(config, http.MethodPost, "/apis/authentication.k8s.io/v1/selfsubjectreviews", "{}")
		if err != nil {
			return err
		}
		var review struct {
			Status struct{ UserInfo struct{ Username string } }
		}
		err = json.Unmarshal(reply, &review)
		fmt.Print(review.Status.UserInfo.Username)
		return err
	case "get":
		reply, err := send(config, http.MethodGet, flag.Arg(1), "")
		fmt.Printf("%s", reply)
		return err
	case "files":
		fmt.Print(strings.Join(rules.GetLoadingPrecedence(), "\n"))
		return nil
	case "use-context":
		merged, err := rules.GetStartingConfig()
		if err != nil {
			return err
		}
		merged.CurrentContext = flag.Arg(1)
		return clientcmd.ModifyConfig(rules, *merged, true)
	}
	return errors.New("name a command: whoami, get, files or use-context")
}

func send(config clientcmd.ClientConfig, method, path, body string) ([]byte, error) {
	cluster, err := config.ClientConfig()
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(cluster)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(context.Background(), method, cluster.Host+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s: %s", resp.Status, reply)
	}
	return reply, err
}
