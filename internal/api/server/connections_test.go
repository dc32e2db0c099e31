package server

import (
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

type closable struct{ closed bool }

func (c *closable) Close() error {
	c.closed = true
	return nil
}

func connect(t *testing.T, c *connections, uid, bytes int) (*ticket, *closable) {
	t.Helper()
	conn := &closable{}
	admitted, refusal := c.admit(uid, conn)
	if refusal != nil {
		t.Fatal(refusal)
	}
	if err := c.charge(admitted, bytes); err != nil {
		t.Fatal(err)
	}
	return admitted, conn
}

func TestAFloodMakesRoomAtItsOwnCost(t *testing.T) {
	for name, flood := range map[string]struct{ uids, bytes int }{
		"silent, from one uid":    {1, 4096},
		"silent, from many":       {50, 4096},
		"half sent, from one uid": {1, maxJobRequest},
		"half sent, from many":    {20, maxJobRequest},
	} {
		var c connections
		own, innocent := connect(t, &c, 1, 4096)
		tickets, held := []*ticket{own}, 0
		for i := range 5000 {
			flooding, _ := connect(t, &c, 100+i%flood.uids, flood.bytes)
			tickets = append(tickets, flooding)
		}
		for _, ticket := range tickets {
			if !ticket.conn.(*closable).closed {
				held += connectionCost + ticket.bytes
			}
		}
		if innocent.closed || held > maxSilentBytes {
			t.Errorf("%s: another uid's connection closed: %t; %d bytes held", name, innocent.closed, held)
		}
		for _, ticket := range tickets {
			c.leave(ticket)
		}
		if len(c.byUID) != 0 || c.silentBytes != 0 {
			t.Errorf("%s: %d uids and %d bytes are still counted", name, len(c.byUID), c.silentBytes)
		}
	}
}

func TestAJobsRequestsUnderWayAreBounded(t *testing.T) {
	var c connections
	for range maxJobBytes / maxJobRequest {
		if atWork, _ := connect(t, &c, 1, maxJobRequest); !c.working(atWork) {
			t.Fatal("a request within the limit lost its place")
		}
	}
	next, _ := c.admit(1, &closable{})
	if err := c.charge(next, 4096); !fault.Is(err, fault.Refused) {
		t.Errorf("past the limit: %v", err)
	}
	connect(t, &c, 2, maxJobRequest)
}

// slowToClose is a connection whose reader has yet to run.
type slowToClose struct{ begun, done chan struct{} }

func (c slowToClose) Close() error {
	close(c.begun)
	<-c.done
	return nil
}

func TestNobodyIsAdmittedWhileAnEvictedBufferIsInMemory(t *testing.T) {
	var c connections
	slow := slowToClose{make(chan struct{}), make(chan struct{})}
	evicted, _ := c.admit(1, slow)
	next, _ := c.admit(1, &closable{})
	if err := c.charge(evicted, maxJobBytes); err != nil {
		t.Fatal(err)
	}
	go func() { _ = c.charge(next, 1) }()
	<-slow.begun
	admitted := make(chan struct{})
	go func() {
		_, _ = c.admit(1, &closable{})
		close(admitted)
	}()
	select {
	case <-admitted:
		t.Error("a flood could pile up buffers that no longer count")
	case <-time.After(100 * time.Millisecond):
	}
	close(slow.done)
	<-admitted
}
