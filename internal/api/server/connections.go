package server

import (
	"container/list"
	"fmt"
	"io"
	"sync"

	"github.com/kube-cred/kube-cred/internal/fault"
)

const (
	// maxConnections is for each uid, so that one job cannot shut out another.
	maxConnections = 1024
	// maxJobBytes bounds the requests of one job, whether whole or begun.
	maxJobBytes = 8 << 20
	// maxSilentBytes bounds the memory of all jobs' connections that have yet to
	// finish their request. Each counts as its buffer plus connectionCost.
	maxSilentBytes = 12 << 20
	connectionCost = 8 << 10
)

// connections counts each uid's connections, and knows which have yet to send
// their request. It makes room by closing such silent ones: the oldest, of the
// uid that takes the most.
type connections struct {
	mu          sync.Mutex
	byUID       map[int]*userConnections
	silentBytes int
	evictions   uint64
	closed      bool
	// evicted are closed once mu is released, since closing waits for the reader.
	evicted []io.Closer
	// closing is held meanwhile. Their buffers no longer count but are still in
	// memory, so nobody is admitted until they have gone.
	closing sync.RWMutex
}

type userConnections struct {
	count, bytes, silentBytes int
	// silent holds each *ticket that has sent no whole request, oldest first.
	silent list.List
}

type ticket struct {
	conn io.Closer
	uid  int
	// user is nil once the ticket has left, and silent once its request has come.
	user   *userConnections
	silent *list.Element
	// bytes is its buffer's size, and silentBytes what it counts as while silent.
	bytes, silentBytes int
}

func (c *connections) unlock() {
	evicted := c.evicted
	c.evicted = nil
	c.mu.Unlock()
	if len(evicted) == 0 {
		return
	}
	c.closing.RLock()
	defer c.closing.RUnlock()
	for _, conn := range evicted {
		_ = conn.Close()
	}
}

// admit fails if every one of the uid's connections is at work.
func (c *connections) admit(uid int, conn io.Closer) (*ticket, *fault.Error) {
	c.closing.Lock()
	c.mu.Lock()
	c.closing.Unlock()
	defer c.unlock()
	if user := c.byUID[uid]; user != nil && user.count >= maxConnections {
		if user.silent.Len() == 0 {
			return nil, fault.New(fault.Refused, fmt.Sprintf("the daemon already has %d calls from this user under way", maxConnections), "try again, with fewer at once")
		}
		c.evictOldest(user)
	}
	t := &ticket{conn: conn, uid: uid, user: c.byUID[uid]}
	if t.user == nil {
		if c.byUID == nil {
			c.byUID = map[int]*userConnections{}
		}
		t.user = &userConnections{}
		c.byUID[uid] = t.user
	}
	t.silent = t.user.silent.PushBack(t)
	if t.user.count++; c.closed {
		c.evictOldest(t.user)
	}
	return t, nil
}

// charge notes the size of a job's buffer, and fails if there is no room for it.
func (c *connections) charge(t *ticket, bytes int) error {
	c.mu.Lock()
	defer c.unlock()
	user := t.user
	if t.silent == nil {
		return nil
	}
	more := connectionCost + bytes - t.silentBytes
	user.bytes += bytes - t.bytes
	t.bytes, t.silentBytes, user.silentBytes, c.silentBytes = bytes, t.silentBytes+more, user.silentBytes+more, c.silentBytes+more
	for t.user != nil && user.bytes > maxJobBytes {
		if user.silent.Front() == t.silent {
			return fault.New(fault.Refused, fmt.Sprintf("this user's requests under way are larger than the limit of %d MiB", maxJobBytes>>20), "try again, with fewer at once")
		}
		c.evictOldest(user)
	}
	for c.silentBytes > maxSilentBytes {
		c.evictOldest(c.heaviest())
	}
	return nil
}

func (c *connections) heaviest() (heaviest *userConnections) {
	for _, user := range c.byUID {
		if heaviest == nil || user.silentBytes > heaviest.silentBytes {
			heaviest = user
		}
	}
	return heaviest
}

// working notes that the request has arrived, and reports whether the connection
// still has its place.
func (c *connections) working(t *ticket) bool {
	c.mu.Lock()
	defer c.unlock()
	c.endSilence(t)
	return t.user != nil
}

func (c *connections) leave(t *ticket) {
	c.mu.Lock()
	defer c.unlock()
	c.remove(t)
}

// closeSilent turns away those that have sent no request, now and from now on.
func (c *connections) closeSilent() {
	c.mu.Lock()
	defer c.unlock()
	c.closed = true
	for _, user := range c.byUID {
		for user.silent.Len() > 0 {
			c.evictOldest(user)
		}
	}
}

func (c *connections) count() (open int, evicted uint64) {
	c.mu.Lock()
	defer c.unlock()
	for _, user := range c.byUID {
		open += user.count
	}
	return open, c.evictions
}

func (c *connections) evictOldest(user *userConnections) {
	t := user.silent.Front().Value.(*ticket)
	c.remove(t)
	c.evicted = append(c.evicted, t.conn)
	c.evictions++
}

func (c *connections) endSilence(t *ticket) {
	if t.silent != nil {
		t.user.silent.Remove(t.silent)
		t.user.silentBytes -= t.silentBytes
		c.silentBytes -= t.silentBytes
		t.silent = nil
	}
}

func (c *connections) remove(t *ticket) {
	if t.user == nil {
		return
	}
	c.endSilence(t)
	t.user.bytes -= t.bytes
	if t.user.count--; t.user.count == 0 {
		delete(c.byUID, t.uid)
	}
	t.user = nil
}

// chargedReader charges a job's ticket for the buffer that its request fills.
type chargedReader struct {
	from        io.Reader
	connections *connections
	ticket      *ticket
	received    int
}

func (r *chargedReader) Read(room []byte) (int, error) {
	if err := r.connections.charge(r.ticket, r.received+len(room)); err != nil {
		return 0, err
	}
	n, err := r.from.Read(room)
	r.received += n
	return n, err
}
