# `docker build` compiles the two programs. A release passes its own in, with PROGRAMS=released.
ARG PROGRAMS=compiled

FROM --platform=$BUILDPLATFORM golang:1.26 AS go

FROM go AS compiled
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/kube-cred/kube-cred/internal/version.release=$VERSION" -o /out/ ./cmd/kube-cred ./cmd/kube-credd

FROM scratch AS released
COPY kube-cred kube-credd /out/

FROM $PROGRAMS AS programs

FROM scratch
COPY --from=go /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=programs /out/ /usr/local/bin/
COPY LICENSE NOTICE /usr/share/doc/kube-cred/
ENV PATH=/usr/local/bin HOME=/nonexistent
USER 65532:65532
ENTRYPOINT ["kube-credd"]
