package daemon

import (
	"container/list"
	"io"
	"sync"
)

// maxConnections is for each uid, so that one job cannot shut out another.
const maxConnections = 1024

// connections counts each uid's connections, and knows which have yet to send
// their request.
type connections struct {
	mu     sync.Mutex
	byUID  map[int]*userConnections
	closed bool
}

type userConnections struct {
	count int
	// waiting holds each *ticket that has sent no request, oldest first.
	waiting list.List
}

type ticket struct {
	conn    io.Closer
	uid     int
	waiting *list.Element
	left    bool
}

// admit makes room, if need be, by closing the connection that has been silent
// the longest. It returns nil if every one is at work.
func (c *connections) admit(uid int, conn io.Closer) *ticket {
	c.mu.Lock()
	defer c.mu.Unlock()
	user := c.byUID[uid]
	if user == nil {
		if c.byUID == nil {
			c.byUID = map[int]*userConnections{}
		}
		user = &userConnections{}
		c.byUID[uid] = user
	}
	if user.count >= maxConnections {
		if user.waiting.Len() == 0 {
			return nil
		}
		c.evict(user.waiting.Front().Value.(*ticket))
	}
	t := &ticket{conn: conn, uid: uid}
	t.waiting = user.waiting.PushBack(t)
	user.count++
	if c.closed {
		c.evict(t)
	}
	return t
}

// working notes that the request has arrived.
func (c *connections) working(t *ticket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byUID[t.uid].waiting.Remove(t.waiting)
}

func (c *connections) leave(t *ticket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(t)
}

// closeWaiting turns away those that have sent nothing, now and from now on.
func (c *connections) closeWaiting() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, user := range c.byUID {
		for user.waiting.Len() > 0 {
			c.evict(user.waiting.Front().Value.(*ticket))
		}
	}
}

func (c *connections) none() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, user := range c.byUID {
		if user.count > 0 {
			return false
		}
	}
	return true
}

func (c *connections) evict(t *ticket) {
	c.remove(t)
	_ = t.conn.Close()
}

func (c *connections) remove(t *ticket) {
	if user := c.byUID[t.uid]; !t.left {
		t.left = true
		user.count--
		user.waiting.Remove(t.waiting)
	}
}
