# docs/testing.md explains the test targets and the lab.

SHELL := /bin/bash
.SHELLFLAGS := -eu -o pipefail -c

VERSION ?= $(shell packaging/version)
LDFLAGS = -s -w -X github.com/muster/muster/internal/version.Version=$(VERSION)

# Go compiles every package again for each set of flags, so all targets share these. Only -race makes a second set.
# The linker strips debugging information, so the compiler need not make it.
export CGO_ENABLED := 0
BUILD_FLAGS := -trimpath -gcflags=all=-dwarf=false
export GOFLAGS := $(filter-out $(BUILD_FLAGS),$(shell go env GOFLAGS)) $(BUILD_FLAGS)

# More for `go test`. -json shows each test as it ends.
TEST_FLAGS ?=

# `make lint` has all of vet's checks.
GO_TEST = go test -vet=off $(TEST_FLAGS)
RACE_TEST = CGO_ENABLED=1 $(GO_TEST) -race

LAB := test/lab/lab
export MUSTER_LAB_DIR := $(abspath $(shell $(LAB) dir))

GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(MUSTER_LAB_DIR)/bin/golangci-lint

SERF_VERSION := v0.11.0

NFPM_VERSION := v2.48.0
NFPM := $(MUSTER_LAB_DIR)/bin/nfpm
# What `make packages` builds, and so which nodes its coordinator can serve.
ARCHES ?= amd64 arm64

# Debian's, even where another Python comes first in PATH.
FLAKE8 ?= /usr/bin/flake8
MYPY ?= /usr/bin/mypy

# Lists the files that are in git or could be added to it.
SOURCES := git ls-files --cached --others --exclude-standard --deduplicate | while read -r f; do [ ! -f "$$f" ] || echo "$$f"; done
# $(call scripts,SUFFIX,INTERPRETER) lists those with the suffix, or with the interpreter in their shebang.
scripts = $(SOURCES) | xargs -d '\n' awk 'FILENAME ~ /\.$(1)$$/ || /^\043!.*[\/ ]$(2)( |$$)/ { print FILENAME } { nextfile }'

# The slowest go first. Each has address ranges and cloud resources of its own, so that REAL_JOBS of them can run at once.
SLOW_REAL := test/docker coordinator/internal/provider/openstack test/packages test/openstack test/standby
REAL_PACKAGES = $(SLOW_REAL) $(filter-out $(SLOW_REAL),$(shell grep -rl --include='*_test.go' '^func TestReal' * | xargs dirname | sort -u))
REAL_JOBS ?= 3
REAL_RUN ?= TestReal
REAL_FLAGS = -tags real -count=1 -timeout 50m -run '^$(REAL_RUN)'

GUEST_IMAGES := image-guest image-guest-ignition image-guest-selinux
IMAGES := image-node image-node-ignition image-cloud image-kubernetes $(GUEST_IMAGES)

# Starts the cloud, and removes it when the rest of the line ends, however it ends.
WITH_CLOUD := trap '$(LAB) down' EXIT; $(LAB) up

.PHONY: build docs packages nfpm quick test precompile lint lint-go lint-shell lint-python golangci-lint test-real test-long test-guests test-kubernetes chaos soak fuzz vulncheck demo demo-docker demo-kubernetes \
	bench bench-programs bench-agents bench-gossip bench-scale bench-stores bench-templates bench-inventory bench-exec bench-bringup bench-service bench-openstack bench-kubernetes \
	images $(IMAGES) clean

build:
	go build -ldflags '$(LDFLAGS)' -o bin/ ./coordinator/cmd/... ./agent/cmd/muster-agent

packages: nfpm
	VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' ARCHES='$(ARCHES)' NFPM='$(NFPM)' packaging/build

# Rewrites the schema and the generated parts of the reference pages, and adds to the Go API's baseline. `make test` fails while one is stale.
docs: build
	go run ./internal/cmd/docgen bin/muster bin/muster-agent
	MUSTER_WRITE_DOCS=1 $(GO_TEST) -count=1 -run TestTheGoAPIIsKept ./test/reference

quick:
	$(GO_TEST) -short -p 4 ./...

# The end-to-end tests build the programs themselves, so a cached result could be stale. They take longest, so they go first.
# Many tests mostly wait, so several share a core.
ALL_FLAGS = -count=1 -p 4 -parallel 5 -timeout 25m
ifeq ($(RACE),)
test:
	$(GO_TEST) $(ALL_FLAGS) ./test/process ./test/limits ./...
else
test:
	$(MAKE) --no-print-directory --keep-going --jobs 2 test-race/concurrent test-race/others
endif

# RACE=1 runs the same tests, with the race detector for the programs of test/process and each package that has goroutines or locks.
CONCURRENT = ./test/process $(shell grep -rlE --include='*.go' --exclude='*_test.go' '^\s*go \w|\.Go\b|"sync(/atomic)?"|\bchan\b' \
	./agent ./coordinator ./internal ./pkg | grep -v /bench/ | xargs dirname | sort -u)
# These go hundreds of times through code that other tests show to the detector, which makes them five times as dear.
REPETITIVE := TestARolloutsReads|TestEachPlantedFault|TestSimulation/-|TestMishapAtEveryCall|TestDestroyOfHalfBuilt|^TestA.*ThroughAKill$$
REPETITIVE_IN := ./coordinator/internal/daemon ./coordinator/internal/provider/openstack
test-race/concurrent:
	$(RACE_TEST) $(ALL_FLAGS) -skip '$(REPETITIVE)' $(CONCURRENT)
test-race/others:
	$(GO_TEST) $(ALL_FLAGS) -p 1 $(filter-out $(CONCURRENT),$(patsubst $(CURDIR)/%,./%,$(shell go list -f '{{.Dir}}' ./...)))
	$(GO_TEST) $(ALL_FLAGS) -run '$(REPETITIVE)' $(REPETITIVE_IN)

# Compiles all that the tests will build, so that no compiler competes with tests that run on real timers.
precompile: build nfpm
	CGO_ENABLED=1 go list -race -export -test $(CONCURRENT) ./coordinator/cmd/... >/dev/null
	GOARCH=arm64 go build ./coordinator/cmd/... ./agent/cmd/muster-agent

# A recipe that named $(MAKE) itself would start the cloud even under --dry-run.
MAKE_REAL = $(MAKE) --no-print-directory --keep-going --jobs $(REAL_JOBS) --output-sync=target
test-real: build image-node-ignition
	$(WITH_CLOUD); $(MAKE_REAL) $(addprefix real/,$(REAL_PACKAGES))

# real/DIR runs the real tests of one package, on what test-real has made ready.
# Only the providers' tests have the race detector: the others drive programs that are built as they ship.
real/%:
	@$(GO_TEST) $(REAL_FLAGS) ./$*
real/coordinator/internal/provider/%:
	@$(RACE_TEST) $(REAL_FLAGS) ./$(@:real/%=%)

# The real tests that CI has no time for.
LONG_PACKAGES := ./test/openstack ./coordinator/internal/provider/openstack ./test/bench ./test/docker ./test/packages
test-long: bench-programs image-node
	$(WITH_CLOUD); $(LAB) heat; $(GO_TEST) -tags real -count=1 -timeout 30m -p 2 -run '^TestLong' $(LONG_PACKAGES)

# Emulated boots are slow, so CI leaves these out.
test-guests: $(GUEST_IMAGES)
	$(WITH_CLOUD); $(LAB) guests; $(GO_TEST) -tags real -count=1 -timeout 60m -run '^TestGuests' ./test/openstack

# Building Kubernetes alone takes a third of CI's time, so CI leaves these out too.
test-kubernetes: image-kubernetes
	$(WITH_CLOUD); $(LAB) kubernetes; $(GO_TEST) -tags real -count=1 -timeout 90m -v ./test/kubernetes

FIRST ?= 1
SEEDS ?= 10000
chaos:
	$(GO_TEST) -count=1 -timeout 3h -run '^TestSimulation$$' ./coordinator/internal/daemon -sim.first $(FIRST) -sim.seeds $(SEEDS)

SOAK ?= 1h
soak:
	go test -tags bench -count=1 -v -timeout 0 -run '^TestSoak$$' ./test/process -soak $(SOAK)

# For each fuzzer. `make test` runs only their seeds.
FUZZTIME ?= 1m
fuzz:
	grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=: read -r file func; do \
		go test -run '^$$' -fuzz "^$${func#func }$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 5s "$${file%/*}"; done

# A machine that cannot reach the Go vulnerability database names a copy, as in file:///srv/vulndb/data/osv.
VULNDB ?= https://vuln.go.dev
vulncheck:
	go run golang.org/x/vuln/cmd/govulncheck@latest -db '$(VULNDB)' ./...

lint: lint-go lint-shell lint-python

lint-go: golangci-lint
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "gofmt would change:"; echo "$$unformatted"; exit 1; }
	$(GOLANGCI_LINT) run ./...

lint-shell:
	@echo shellcheck
	@$(call scripts,sh,(ba|da)?sh) | xargs -d '\n' shellcheck --external-sources

lint-python:
	@echo flake8, mypy
	@$(call scripts,py,python3?) | xargs -d '\n' $(FLAKE8)
	@$(call scripts,py,python3?) | xargs -d '\n' $(MYPY) --scripts-are-modules

# Installed outside the module, so that go.mod holds only what the product needs.
# Most of its code is linters that are switched off, so only the libraries that do the work are optimised.
golangci-lint:
	@[ "v$$($(GOLANGCI_LINT) version --short 2>/dev/null)" = $(GOLANGCI_LINT_VERSION) ] || \
		GOBIN=$(dir $(GOLANGCI_LINT)) go install -gcflags 'github.com/...=-N -l -dwarf=false' -ldflags '-s -w' \
		github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

nfpm:
	@[[ $$(go version -m $(NFPM) 2>/dev/null) == *nfpm/v2?$(NFPM_VERSION)* ]] || \
		GOBIN=$(dir $(NFPM)) go install -ldflags '-s -w' github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

demo: build
	bin/muster demo

demo-docker: build image-node
	bin/muster demo --docker-image muster-lab-node

demo-kubernetes: build image-kubernetes
	test/kubernetes/demo

BENCHMARKS := agents gossip scale stores templates inventory exec bringup service openstack kubernetes

# One after the other, whatever --jobs says.
bench:
	for name in $(BENCHMARKS); do $(MAKE) bench-$$name; done

bench-agents bench-gossip bench-scale bench-stores bench-templates bench-inventory bench-exec bench-bringup bench-service: bench-%: bench-programs image-node
	test/bench/run $* $(BENCH_FLAGS)

bench-openstack: bench-programs
	$(WITH_CLOUD); test/bench/run openstack $(BENCH_FLAGS)

bench-kubernetes: bench-programs image-kubernetes
	test/bench/run kubernetes $(BENCH_FLAGS)

# Serf is built as the agent is.
bench-programs: build
	go build -tags bench -o bin/bench/ ./test/bench/... ./coordinator/bench/... ./agent/bench/...
	GOBIN=$(CURDIR)/bin/bench go install -ldflags '-s -w' github.com/hashicorp/serf/cmd/serf@$(SERF_VERSION)

images: $(IMAGES)

$(IMAGES): image-%:
	$(LAB) image $*

clean:
	rm -rf bin dist
