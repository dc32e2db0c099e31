//go:build windows

package windows

import (
	"bufio"
	"encoding/json"
	"errors"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	_ "github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server" // registers the protocol's messages
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// terraform speaks to the provider's program as Terraform does, which has no build for Windows here.
type terraform struct {
	t        *testing.T
	provider *grpc.ClientConn
}

func startProvider(t *testing.T, u *testbed.User) terraform {
	t.Helper()
	cmd := u.With("TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2", "PLUGIN_PROTOCOL_VERSIONS=6", "PLUGIN_MIN_PORT=10000", "PLUGIN_MAX_PORT=11999").Command("terraform-provider-kubecred")
	output, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("the provider did not start")
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	handshake, _ := bufio.NewReader(output).ReadString('\n')
	fields := strings.Split(handshake, "|")
	if len(fields) < 4 {
		t.Fatalf("the handshake is %q", handshake)
	}
	provider, err := grpc.NewClient("passthrough:"+fields[3], grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = provider.Close() })
	return terraform{t, provider}
}

type providerRequest struct {
	TypeName string `json:"typeName"`
	Config   *value `json:"config,omitempty"`
	Private  []byte `json:"private,omitempty"`
}

type value struct {
	JSON    []byte `json:"json,omitempty"`
	MsgPack []byte `json:"msgpack,omitempty"`
}

type providerReply struct {
	Diagnostics []struct{ Summary, Detail string }
	Result      value
	Private     []byte
}

func (tf terraform) call(method string, request providerRequest) (reply providerReply) {
	tf.t.Helper()
	message := func(kind string) proto.Message {
		found, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("tfplugin6." + method + "." + kind))
		if err != nil {
			tf.t.Fatal(err)
		}
		return found.New().Interface()
	}
	in, out := message("Request"), message("Response")
	request.TypeName = "kubecred_exec"
	text, _ := json.Marshal(request)
	err := protojson.Unmarshal(text, in)
	if err == nil {
		err = tf.provider.Invoke(tf.t.Context(), "/tfplugin6.Provider/"+method, in, out)
	}
	if err == nil {
		err = json.Unmarshal([]byte(protojson.Format(out)), &reply)
	}
	if err != nil {
		tf.t.Fatal(err)
	}
	return reply
}

// providerRun is an open kubecred_exec.
type providerRun struct {
	command, ca string
	port        int
	// end closes it, and returns what Terraform would print.
	end func() string
}

func (tf terraform) open() (run providerRun) {
	tf.t.Helper()
	opened := tf.call("OpenEphemeralResource", providerRequest{Config: &value{JSON: []byte("{}")}})
	result, err := tfprotov6.DynamicValue{MsgPack: opened.Result.MsgPack}.Unmarshal(tftypes.Object{AttributeTypes: map[string]tftypes.Type{
		"command": tftypes.String, "gateway_host": tftypes.String, "gateway_ca": tftypes.String, "gateway_port": tftypes.Number,
	}})
	var attributes map[string]tftypes.Value
	var port big.Float
	if err != nil || errors.Join(result.As(&attributes), attributes["command"].As(&run.command), attributes["gateway_ca"].As(&run.ca), attributes["gateway_port"].As(&port)) != nil {
		tf.t.Fatalf("%v %v", opened.Diagnostics, err)
	}
	number, _ := port.Int64()
	run.port, run.end = int(number), func() (printed string) {
		for _, d := range tf.call("CloseEphemeralResource", providerRequest{Private: opened.Private}).Diagnostics {
			printed += d.Summary + "\n" + d.Detail
		}
		return printed
	}
	return run
}

func TestTheProviderServesARunAndFailsOneThatWentWrong(t *testing.T) {
	t.Parallel()
	w := newVaultWorld(t)
	unpacked, client := testbed.SharedDir(t), filepath.Join(testbed.Bin(t), "kubeclient.exe")
	unpack(t, unpacked, "1", "kube-cred", "kube-credd", "terraform-provider-kubecred")
	tf := startProvider(t, w.With("PATH="+unpacked))
	w.Setenv("PATH", testbed.SystemPath(t))

	good := tf.open()
	w.wantAccount(w.throughGateway(good.command, good.port, w.WriteFile("ca.pem", good.ca)), client, "whoami")
	for _, mode := range []string{"KUBE_CRED_NO_DAEMON=0", "KUBE_CRED_NO_DAEMON=1"} {
		run := tf.open()
		result := w.With(mode, "VAULT_TOKEN=dead").Run(run.command, "get", "prod")
		if printed := run.end(); result.Code != 4 || !strings.Contains(printed, "could not serve this run") || !strings.Contains(printed, "Vault") {
			t.Errorf("%s: exit %d, and Terraform prints %q", mode, result.Code, printed)
		}
	}
	if printed := good.end(); printed != "" {
		t.Errorf("a good run: %s", printed)
	}
	// `terraform init` does this while the daemon and the gateway run.
	unpack(t, unpacked, "1", "kube-cred", "kube-credd")
	if left, _ := os.ReadDir(w.Getenv("TMP")); len(left) > 0 {
		t.Errorf("the runs have left %v", left)
	}
}
