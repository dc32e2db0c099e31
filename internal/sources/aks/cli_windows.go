package aks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// libraryRunsCLI is false because the library leaves finding az to cmd.exe, runs the
// user's AutoRun commands first, and at a timeout ends only that shell.
const libraryRunsCLI = false

// azProgram asks the az that the identity names.
type azProgram struct {
	who *principal
	c   *caller.Caller
}

func (who *principal) cliCredential(c *caller.Caller) (azcore.TokenCredential, error) { //nolint:unparam // the library's can fail
	return azProgram{who, c}, nil
}

// GetToken fails with az's own words, as the library does.
func (az azProgram) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	account := []string{"--subscription", az.who.cli.ID} // named, so that a switch meanwhile cannot give another's token
	if az.who.tenant != "" {
		account = []string{"--tenant", az.who.tenant}
	}
	resource := strings.TrimSuffix(options.Scopes[0], "/.default")
	cmd := sys.Command(ctx, az.who.cli.program, append([]string{"account", "get-access-token", "-o", "json", "--resource", resource}, account...)...)
	var printed, said bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &printed, &said, time.Second // its telemetry keeps the pipes open
	// A batch file looks for programs in the working directory first, so that is not the caller's.
	cmd.Env, cmd.Dir = az.c.ProgramEnv("AZURE_CONFIG_DIR="+az.who.cli.dir), filepath.Dir(az.who.cli.program)
	switch err := sys.RunUnattended(cmd); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return parseCLIToken(printed.Bytes())
	case ctx.Err() != nil:
		return azcore.AccessToken{}, errors.New("it did not finish in time")
	case said.Len() > 0:
		return azcore.AccessToken{}, errors.New(said.String())
	default:
		return azcore.AccessToken{}, err
	}
}

func parseCLIToken(printed []byte) (azcore.AccessToken, error) {
	var reply struct {
		Token     string `json:"accessToken"`
		Expires   int64  `json:"expires_on"`
		LocalTime string `json:"expiresOn"`
	}
	err := json.Unmarshal(printed, &reply)
	expires := time.Unix(reply.Expires, 0)
	if err == nil && reply.Expires == 0 { // an older az gives only this
		expires, err = time.ParseInLocation(time.DateTime, reply.LocalTime, time.Local)
	}
	if err != nil || reply.Token == "" {
		return azcore.AccessToken{}, errors.New("it printed no JSON with a token and its end")
	}
	return azcore.AccessToken{Token: reply.Token, ExpiresOn: expires}, nil
}
