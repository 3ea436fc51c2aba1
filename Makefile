.PHONY: help dev build console test chaos lint licences lint-deploy dist setup setup-test

PYTHON_FILES = $(shell git ls-files '*.py')
SHELL_FILES = $(shell git grep -l '^\#!/usr/bin/env bash')
export PATH := $(CURDIR)/.venv/bin:$(PATH)

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' Makefile | expand -t 12

dev: console ## Start a local Kafka, a node and a demo; pass flags as ARGS="--workers 3"
	cargo run --locked -p millrace -- dev $(ARGS)

build: console ## Build target/release/millrace
	cargo build --locked --release -p millrace

console: console/node_modules/.package-lock.json ## Build the web console, which the binary serves
	npm --prefix console run --silent build -- --logLevel warn

console/node_modules/.package-lock.json: console/package-lock.json | setup
	npm --prefix console ci

test: lint console ## Run every linter and test
	cargo test --locked --workspace --no-fail-fast
	npm --prefix console run generate -- --check
	npm --prefix console test

chaos: setup-test ## Run 5,000 simulated seeds, then 200 faults against real nodes and brokers; vary them with CHAOS_SEED
	SEEDS=5000 cargo test --locked -p millrace-coordinator simulation
	CHAOS_FAULTS=200 cargo test --locked -p millrace --test integration -- --nocapture chaos::

lint: setup-test console/node_modules/.package-lock.json ## Run the linters alone
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	npm --prefix console run check
	shellcheck $(SHELL_FILES)
	$(if $(PYTHON_FILES),ruff check $(PYTHON_FILES) && ruff format --check $(PYTHON_FILES) && mypy --strict $(PYTHON_FILES))

licences: ## Check the licences of the Rust dependencies
	scripts/conda-tool cargo-deny cargo-deny --locked check licenses sources

lint-deploy: setup-test ## Check the Dockerfile and deploy/, without a container engine (needs promtool)
	npx --yes dockerfile-utils lint Dockerfile
	MILLRACE_TOKEN=lint scripts/conda-tool docker-compose docker-compose -f deploy/compose.yaml config --quiet
	kubernetes-validate --strict deploy/kubernetes.yaml
	promtool check rules deploy/alerts.yaml

dist: build ## Pack a self-contained archive into dist/ (Linux)
	@scripts/setup --dist
	scripts/dist

setup:
	@scripts/setup

setup-test:
	@scripts/setup --test

.PHONY: bench
bench: setup-test ## Time Millrace beside Kafka Streams and Flink; pass flags as ARGS="--workloads enrich"
	cargo build --locked --release --workspace --bins --examples
	bash -o pipefail -c 'bench/yardstick/yardstick.py $(ARGS) | tee target/yardstick.jsonl'
	bench/yardstick/report.py < target/yardstick.jsonl

.PHONY: functions
functions: examples/functions/mask-email.wasm ## Build the example custom function

WASM = wasm32-unknown-unknown

# The empty RUSTFLAGS keeps the node's linker flags away from the module.
examples/functions/%.wasm: examples/functions/%/src/lib.rs examples/functions/%/Cargo.toml $(wildcard functions/guest/src/*)
	test -d "$$(rustc --print target-libdir --target $(WASM))" || rustup target add $(WASM)
	RUSTFLAGS= cargo build --release --target $(WASM) --manifest-path $(word 2,$^) --target-dir target/functions
	cp target/functions/$(WASM)/release/$(subst -,_,$*).wasm $@

examples/functions/%.wasm: examples/functions/%/index.ts
	cd $(<D) && npx --yes --package assemblyscript@0.28.20 -- asc index.ts --outFile ../slug.wasm --optimize --use abort=index/abort
