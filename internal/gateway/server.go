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
	// hangUp ends every request, upgraded ones included. endStreams ends only
	// those that have no end of their own.
	hangUp, endStreams context.CancelFunc
	served             chan struct{}
}

// Serve takes over the listener. errorLog hears of failed handshakes.
func Serve(listener net.Listener, config *tls.Config, handler http.Handler, errorLog *log.Logger) *Server {
	lifetime, hangUp := context.WithCancel(context.Background())
	streaming, endStreams := context.WithCancel(lifetime)
	// No timeout follows the headers: a watch may be silent for hours.
	s := &Server{hangUp: hangUp, endStreams: endStreams, served: make(chan struct{}), http: &http.Server{
		ErrorLog: errorLog, ReadHeaderTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return lifetime }, DisableGeneralOptionsHandler: true,
	}}
	s.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isStream(r) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(streaming, cancel)()
			r = r.WithContext(ctx)
		}
		handler.ServeHTTP(w, r)
	})
	go func() {
		defer close(s.served)
		_ = s.http.Serve(tls.NewListener(listener, config)) // until Close
	}()
	return s
}

// Drain gives up the port and calls released. It then ends the streams, which
// clients open again, and waits for the other requests until ctx ends.
func (s *Server) Drain(ctx context.Context, released func()) {
	// A connection that stayed open would bring a successor's token here.
	s.http.SetKeepAlivesEnabled(false)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_ = s.http.Shutdown(ctx) // Close ends what is left
	}()
	<-s.served
	released()
	s.endStreams()
	<-drained
}

// Close ends every connection.
func (s *Server) Close() {
	s.hangUp()
	_ = s.http.Close()
	<-s.served
}
