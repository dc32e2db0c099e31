package provider

import (
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/pki"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sys"
)

const (
	// choiceFile is in [plugin.GatewayDir], and runs of every release read it.
	choiceFile = "gateway-provider.json"
	maxChoice  = 64 << 10

	// The ports lie above the one that plain blocks name, and below both
	// Kubernetes' node ports and those of outgoing connections.
	firstPort, portCount = 22000, 8000
	maxPortTries         = 100
)

// choice is the gateway that one user's runs have agreed on. It is disposable,
// but keeping it also keeps the address by which clients file their caches.
type choice struct {
	Port int    `json:"port"`
	Pair string `json:"ca"`
}

// sharedGateway is where a run's exec blocks start or find the gateway. None
// starts before they call, since the run may have no use for one.
type sharedGateway struct {
	port int
	// pair is the CA with its key, and ca its certificate alone.
	pair []byte
	ca   string
	// reservation keeps other users' runs from choosing the port meanwhile.
	reservation io.Closer
}

func gatewayAddress(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// joinGateway keeps as much of the user's last choice as still works. If that
// cannot be read or saved, the run has a gateway of its own.
func joinGateway() (g sharedGateway, err error) {
	var last choice
	file, unshared := openChoice()
	if unshared == nil {
		defer file.Close()
		sys.Lock(file)
		_ = json.NewDecoder(io.LimitReader(file, maxChoice)).Decode(&last)
	}
	g.pair = []byte(last.Pair)
	ca, err := pki.ParseAuthority(g.pair)
	if err != nil {
		if g.pair, err = pki.NewPair(); err == nil {
			ca, err = pki.ParseAuthority(g.pair)
		}
	}
	if err != nil {
		return g, err
	}
	g.ca = ca.PEM()
	if g.port, g.reservation, err = choosePort(last.Port, randomPort); err != nil {
		return g, err
	}
	if now := (choice{g.port, string(g.pair)}); unshared == nil && now != last {
		text, _ := json.Marshal(now)
		_, _ = file.WriteAt(text, 0)
		_ = file.Truncate(int64(len(text)))
	}
	return g, nil
}

func openChoice() (*os.File, error) {
	dir := plugin.GatewayDir()
	if err := ipc.MakePrivateDir(dir); err != nil {
		return nil, err
	}
	return sys.OpenOwn(filepath.Join(dir, choiceFile), os.O_RDWR|os.O_CREATE, 0o600)
}

// choosePort takes the last port if it can, and else one of those that draw gives.
func choosePort(last int, draw func() int) (port int, reservation io.Closer, err error) {
	if last >= firstPort && last < firstPort+portCount {
		if reservation, err = reserve(last, sys.ReservePort); err == nil {
			return last, reservation, nil
		}
	}
	for range maxPortTries {
		// A run of this uid that has it already, as in another container, has another gateway.
		port = draw()
		if reservation, err = reserve(port, sys.ReserveNewPort); err == nil {
			return port, reservation, nil
		}
	}
	return 0, nil, fault.Wrap(fault.NoDaemon, err, "no port is free for the gateway", "check that this process may listen at 127.0.0.1")
}

func randomPort() int { return firstPort + rand.IntN(portCount) }

// reserve takes a port that is free, or that this user's gateway has.
func reserve(port int, mark func(address string) (io.Closer, error)) (io.Closer, error) {
	reservation, err := mark(gatewayAddress(port))
	if err != nil {
		return nil, err
	}
	// A gateway has its socket for longer than its port, at either end.
	if hasGateway(port) {
		return reservation, nil
	}
	listener, err := net.Listen("tcp", gatewayAddress(port))
	if err == nil {
		return reservation, listener.Close()
	}
	if hasGateway(port) {
		return reservation, nil
	}
	return nil, errors.Join(err, reservation.Close())
}

func hasGateway(port int) bool {
	gateway, err := plugin.Daemon{}.Gateway(strconv.Itoa(port))
	if err != nil {
		return false
	}
	conn, err := ipc.Dial(gateway.Socket, time.Now().Add(time.Second))
	if err == nil {
		conn.Close()
	}
	return err == nil
}
