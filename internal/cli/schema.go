package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/schema"
	"github.com/kube-cred/kube-cred/internal/kube/cluster"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
)

func schemaCommand() command {
	return command{
		name: "schema", operands: "TARGET [flags]", summary: "Save a live cluster's schema, for the gateway's --schema",
		about: `The file has the cluster's kinds and their fields, those of its CRDs included.
It has no descriptions, objects or secrets, and can be committed.`,
		examples: []string{
			"kube-cred schema staging -o schema.json",
			"kube-cred run prod --gateway --schema schema.json -- terraform apply",
		},
		takesTarget: true,
		define: func(flags *pflag.FlagSet) action {
			file := outFlag(flags)
			return func(s *session, args []string) error { return s.saveSchema(args, *file) }
		},
	}
}

func (s *session) saveSchema(args []string, file string) error {
	ref, err := s.ref(args)
	if err != nil {
		return err
	}
	access, err := withLoginPrompt(s, ref, func() (api.Access, error) { return s.client.Access(ref.Args(), api.FreshAccess) })
	if err != nil {
		return err
	}
	snapshot, warnings, err := schema.Capture(func(path string) ([]byte, error) {
		return getDocument(s.ctx, access, path, s.client.Daemon.Timeout)
	})
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		s.stderr.note("warning: %s", warning)
	}
	text, err := snapshot.Encode()
	if err != nil {
		return err
	}
	if file == "" || file == "-" {
		s.stdout.printf("%s", text)
		return nil
	}
	err = userfile.Write(s.ctx, userPath(file), text, userfile.Options{Mode: 0o644, MaxSize: schema.MaxDocument}, func(old []byte) error {
		if !schema.IsSnapshot(old) {
			return fault.New(fault.Usage, file+" holds something other than a schema, which would be lost", "name another file, or remove that one")
		}
		return nil
	})
	if err != nil {
		return userfile.Explain(err, "cannot save the schema")
	}
	s.stderr.note("the schema of Kubernetes %s, with %s, is in %s", snapshot.Version, counted(len(snapshot.CRDs), "CRD"), file)
	return nil
}

func getDocument(ctx context.Context, access api.Access, path string, timeout time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	resp, err := cluster.Do(ctx, access.Endpoint, access.Credential, http.MethodGet, path, "")
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, cluster.AnswerIn(resp).Fault(fmt.Sprintf("the cluster answered %d for %s", resp.StatusCode, path), "`kube-cred doctor` checks the way to it")
	}
	document, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, schema.MaxDocument))
	if err != nil {
		return nil, cluster.Unreachable(access.Endpoint, err)
	}
	return document, nil
}
