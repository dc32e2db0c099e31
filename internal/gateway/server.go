package gateway

import (
	"context"
	"crypto/tls"
	"log"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// silent keeps the server's log off the command's terminal. Each failure reaches
// its client anyway.
var silent = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)

// Server serves TLS on a listener until it is closed.
type Server struct {
	http *http.Server
	// hangUp ends every request, upgraded ones included.
	hangUp context.CancelFunc
	served chan struct{}
}

// Serve takes over the listener. errorLog hears of failed handshakes.
func Serve(listener net.Listener, config *tls.Config, handler http.Handler, errorLog *log.Logger) *Server {
	lifetime, hangUp := context.WithCancel(context.Background())
	// No timeout follows the headers: a watch may be silent for hours.
	s := &Server{hangUp: hangUp, served: make(chan struct{}), http: &http.Server{
		Handler: handler, ErrorLog: errorLog, ReadHeaderTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return lifetime }, DisableGeneralOptionsHandler: true,
	}}
	go func() {
		defer close(s.served)
		_ = s.http.Serve(tls.NewListener(listener, config)) // until Close
	}()
	return s
}

// Close ends every connection.
func (s *Server) Close() {
	s.hangUp()
	_ = s.http.Close()
	<-s.served
}
