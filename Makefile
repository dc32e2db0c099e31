TOOLS := $(or $(KUBE_CRED_TOOLS),$(CURDIR)/.tools)
TEST_TOOLS := lint main legacy aws azure providers shells monitoring

.PHONY: build demo quick test tools lint fuzz soak bench schema dist release

# Both programs and the provider, static, in bin/.
build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o bin/ ./cmd/...

demo: build
	@scripts/demo.sh

# What needs no installed server: the packages' tests, and each command's script.
quick:
	go test -short ./cmd/... ./internal/...
	go test -short -run '^TestScripts$$' ./e2e

# Without the GORACE setting, every package would end with a pause of a second.
RACE_TEST := GORACE=atexit_sleep_ms=0 go test -race -vet=off -count=1 -parallel 4 -timeout 60m

# e2e has the machine to itself, and few tests at once: Terraform's providers
# and kubectl have time limits of their own, which a starved server would miss.
test: tools lint
	go vet -tags soak ./...
	GOOS=windows go vet ./...
	GOOS=darwin go vet ./cmd/... ./internal/ipc
	$(RACE_TEST) $$(go list ./... | grep -v '/e2e$$')
	$(RACE_TEST) ./e2e
	@test -d "$(TOOLS)/main" || echo '*** SKIPPED every test that needs a real server: install micromamba and run this again ***'

tools:
	@scripts/tools.sh $(TEST_TOOLS) || { test $$? = 3 && test "$$CI" != true; }

# Its shared cache would replay findings under the paths of another checkout.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache
lint: tools
	@set -e; for system in $$(go env GOOS) windows; do \
	if test -x "$(TOOLS)/lint/bin/golangci-lint"; then (set -x; GOOS=$$system "$(TOOLS)/lint/bin/golangci-lint" run ./...); \
	else (set -x; go run -exec "env GOOS=$$system" github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2 run ./...); fi; done

FUZZTIME := 30s
fuzz:
	go test -run '^$$' -fuzz FuzzRequest -fuzztime $(FUZZTIME) ./internal/ipc
	go test -run '^$$' -fuzz FuzzResponse -fuzztime $(FUZZTIME) ./internal/ipc
	go test -run '^$$' -fuzz FuzzConfig -fuzztime $(FUZZTIME) ./internal/target
	go test -run '^$$' -fuzz FuzzArgs -fuzztime $(FUZZTIME) ./internal/target
	go test -run '^$$' -fuzz FuzzCacheFile -fuzztime $(FUZZTIME) ./internal/cache
	go test -run '^$$' -fuzz FuzzMigrate -fuzzminimizetime 1s -fuzztime $(FUZZTIME) ./internal/terraform/migrate

soak: tools
	go test -tags soak -count=1 -v -timeout 0 -run '^TestSoak' ./e2e

bench: tools build
	KUBE_CRED_TEST_BIN="$(CURDIR)/bin" go test -run '^$$' -bench . -benchtime 1x -timeout 30m ./bench

# Writes the config file's JSON Schema again, after a flag has changed.
schema:
	go test -count=1 -run TestShippedSchema ./internal/target -update

# All of a release in dist/, with nothing published. VERSION=1.2.3 names it.
dist:
	scripts/dist.sh build

# The same from a tag, published. The workflow runs this.
release:
	scripts/dist.sh publish
