GOLANGCI_VERSION := 2.12.2
TEST_TIMEOUT ?= 60m
WORKERS ?= 4
VERSIONS ?= 5.5 5.7 8.0 8.4 9 mariadb
FAULTS ?= 500
STATEMENTS ?= 20000
SEED ?= 0
PERCENT ?= 100
FUZZTIME ?= 30s
RUNS ?= 3
PEERS ?= true
ROWS ?= 1000000
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
COMPOSE ?= docker compose
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64

# The linter lives outside the work tree, beside the test servers.
USER_CACHE := $(if $(filter Darwin,$(shell uname -s)),$(HOME)/Library/Caches,$(or $(XDG_CACHE_HOME),$(HOME)/.cache))
GOLANGCI_DIR := $(or $(FREEDOOR_TEST_CACHE),$(USER_CACHE)/freedoor)/tools/golangci-lint-$(GOLANGCI_VERSION)
GOLANGCI := $(GOLANGCI_DIR)/bin/golangci-lint
# Its cache keeps findings under the paths of the checkout that made them. In another checkout, the exclusions
# by path would not match those, so each has a cache of its own.
GOLANGCI_CACHE := $(CURDIR)/bin/lint-cache

SHA256 := $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)
HOST = $(shell go env GOHOSTOS)_$(shell go env GOHOSTARCH)

# Every build tag of the tests. .golangci.yml lists them too.
TAGS := console,interop
# go test would vet each package and all that it imports, which make lint does.
GO_TEST := go test -count=1 -vet=off -timeout $(TEST_TIMEOUT)
PACKAGES = $$(go list ./... | grep -v '/integration$$')
# integration/suites_test.go puts each test in one suite. These are the suites that need more than a database.
OTHER_SUITES := console,interop,hbase

.PHONY: build dist test test-quick test-packages test-slow test-mysql test-console test-race test-interop test-hbase \
	test-race-packages test-race-chaos \
	test-dist test-deploy test-matrix test-huge test-compare test-cutover \
	chaos differential fuzz bench lint linter demo screenshot help

build: ## Build bin/freedoor
	CGO_ENABLED=0 go build -o bin/freedoor ./cmd/freedoor

dist: ## Build an archive for each of PLATFORMS in dist/, with checksums
	rm -rf dist && mkdir -p dist/common/completions dist/common/deploy
	cp -R README.md README.zh-CN.md CHANGELOG.md schema.sql docs dist/common
	cd deploy && cp -R freedoor.yaml freedoor.service ku*.yaml prometheus grafana ../dist/common/deploy
	CGO_ENABLED=0 go build -trimpath -o dist/freedoor ./cmd/freedoor
	for shell in bash zsh fish; do dist/freedoor completion $$shell >dist/common/completions/freedoor.$$shell || exit; done
	set -e; for platform in $(PLATFORMS); do \
		name=freedoor_$(VERSION)_$$platform; \
		cp -R dist/common dist/$$name; \
		CGO_ENABLED=0 GOOS=$${platform%_*} GOARCH=$${platform#*_} \
			go build -trimpath -ldflags '-s -w -X main.release=$(VERSION)' -o dist/$$name/freedoor ./cmd/freedoor; \
		tar -C dist --owner=0 --group=0 -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	rm -r dist/common dist/freedoor
	cd dist && $(SHA256) *.tar.gz >SHA256SUMS

# Without the first step, the two that follow would each compile the same packages.
test: ## Run the unit tests and most integration tests, on real servers (see docs/testing.md)
	go build ./...
	$(MAKE) --no-print-directory --jobs 2 --keep-going test-quick test-packages

test-quick:
	$(GO_TEST) -run '$(RUN)' ./integration -workers $(WORKERS) -suites quick

test-packages:
	$(GO_TEST) -run '$(RUN)' $(PACKAGES)

test-slow: ## Run the integration tests that take longest
	$(GO_TEST) -run '$(RUN)' ./integration -workers $(WORKERS) -suites slow

# It has every build tag and names only what it leaves out, so that no test can be missed by all targets.
test-mysql: ## Run the quick, the slow and the MySQL-only integration tests on MySQL 8.4; needs a conda
	FREEDOOR_TEST_VERSION=8.4 $(GO_TEST) -tags $(TAGS) -run '$(RUN)' ./integration -workers $(WORKERS) -skip-suites $(OTHER_SUITES)

test-console: ## Run the console's tests; needs Chromium
	$(GO_TEST) -tags $(TAGS) -run '$(RUN)' ./integration -suites console

test-interop: ## Run the tests against Kafka, RocketMQ, ZooKeeper, OpenSearch and Canal; needs a JDK, Maven and a conda
	$(GO_TEST) -tags $(TAGS) -run '$(RUN)' ./integration -suites interop

test-hbase: ## Run the tests against HBase; needs a JDK and Maven
	$(GO_TEST) -tags $(TAGS) -run '/$(RUN)' ./integration -suites hbase

test-race: test-race-packages test-race-chaos ## Run the unit tests and a short chaos run under the race detector; needs a C compiler

test-race-packages:
	$(GO_TEST) -race $(PACKAGES)

test-race-chaos:
	go build -race -o bin/freedoor-race ./cmd/freedoor
	FREEDOOR_TEST_PROGRAM="$(CURDIR)/bin/freedoor-race" $(GO_TEST) -run '^TestChaos$$' ./integration -chaos.slowdown 4

# The clone is gone before either program runs.
test-dist: dist ## Run the main job with the archive's program, and with one installed from a fresh clone
	cd dist && $(SHA256) -c SHA256SUMS
	set -e; far=$$(mktemp -d); trap 'rm -rf "$$far"' EXIT; \
	tar -C "$$far" --strip-components=1 -xzf dist/freedoor_$(VERSION)_$(HOST).tar.gz; \
	"$$far/freedoor" version | grep -F 'freedoor $(VERSION) '; \
	git clone --quiet . "$$far/clone"; \
	(cd "$$far/clone" && GOBIN="$$far/bin" go install ./cmd/freedoor); \
	rm -rf "$$far/clone"; \
	go test -count=1 -v -run '^TestTheShippedSettingsRunTheMainJob$$' ./integration -programs "$$far/freedoor,$$far/bin/freedoor"

test-deploy: ## Check deploy/ with promtool, Compose and kubectl, which must be on the PATH
	promtool check rules deploy/prometheus/rules.yml
	promtool test rules deploy/prometheus/rules_test.yml
	PASSWORD=any FREEDOOR_TOKEN=any $(COMPOSE) -f deploy/compose.yaml config --quiet
	kubectl kustomize deploy >/dev/null

# Each version in turn as source and target, then from 5.7 to 8.4. 5.5 is only a source, with 8.4 as its target.
test-matrix: ## Run the integration tests on MySQL 5.7, 8.0, 8.4 and 9, on MariaDB, and from 5.5 and 5.7 to 8.4
	for version in $(VERSIONS); do \
		FREEDOOR_TEST_VERSION=$$version $(GO_TEST) -run '$(RUN)' ./integration -workers $(WORKERS) \
			$$(test $$version != 5.5 || echo -from55) || exit; \
	done
	FREEDOOR_TEST_VERSION=5.7 FREEDOOR_TEST_TARGET_VERSION=8.4 $(GO_TEST) -run '$(RUN)' ./integration -workers $(WORKERS)

test-huge: ## Pass huge transactions and rows to a slow target; needs 35 GB of disk
	go test -count=1 -timeout 4h -v -run '^TestHuge.*$(RUN)' ./integration -huge.percent $(PERCENT)

chaos: ## Deal 500 faults to a pipeline under a random workload
	go test -count=1 -timeout 0 -v -run '^TestChaos$$' ./integration -chaos.faults $(FAULTS) -chaos.seed $(SEED)

differential: ## Follow 20,000 random statements, and compare the copy with its source
	go test -count=1 -timeout 0 -v -run '^TestDifferential$$' ./integration \
		-differential.statements $(STATEMENTS) -differential.seed $(SEED)

test-compare: ## Compare fifty times beside a replica that is 5 s behind under sysbench
	go test -count=1 -timeout 0 -v -run '^TestCompareUnderSysbench' ./integration -compare.runs 50

test-cutover: ## Cut over twenty times there and back beside sysbench, with random kills
	go test -count=1 -timeout 0 -v -run '^TestCutoversUnderKills' ./integration -cutover.rounds 20 -cutover.sysbench

# go test fuzzes one target at a time.
fuzz: ## Run each fuzz target for FUZZTIME
	grep -rHo --include '*_test.go' '^func Fuzz[[:alnum:]_]*' . | grep -e '$(or $(RUN),.)' | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) "$${file%/*}" || exit; \
	done

bench: ## Measure freedoor beside its peers; takes over an hour, or pick with RUN; BASELINE adds another freedoor
	go test -count=1 -timeout 0 -tags interop -v -run '^$$' -bench '$(or $(RUN),.)' -benchtime 1x ./integration \
		-bench.runs $(RUNS) -bench.rows $(ROWS) -bench.peers=$(PEERS) -bench.baseline '$(abspath $(BASELINE))'

lint: linter ## Run go vet and golangci-lint on all code, tests too
	go vet -tags $(TAGS) ./...
	GOLANGCI_LINT_CACHE="$(GOLANGCI_CACHE)" "$(GOLANGCI)" run ./...

# conda-forge's build arrives in seconds; compiling takes minutes.
linter:
	@test -x "$(GOLANGCI)" || { \
		echo "installing golangci-lint $(GOLANGCI_VERSION) into $(GOLANGCI_DIR)"; \
		command -v micromamba >/dev/null && \
		micromamba create --yes --quiet --prefix "$(GOLANGCI_DIR)" --override-channels --channel conda-forge golangci-lint=$(GOLANGCI_VERSION) || \
		GOBIN="$(GOLANGCI_DIR)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_VERSION); }

demo: build ## Show freedoor at work on throwaway servers
	go build -o bin/demo ./demo
	bin/demo bin/freedoor

screenshot: ## Retake docs/console.png; needs Chromium
	go test -count=1 -tags console -run '^TestConsole$$' ./integration -console.picture "$(CURDIR)/docs/console.png"

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' Makefile
