.PHONY: test lint bench

test:
	cargo test --locked
	tests/cluster/run
	tests/node/run
	tests/package

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cp Cargo.lock fuzz/ && cd fuzz && cargo fmt --check && cargo clippy --target-dir ../target -- -D warnings
	git grep -l '^#!/usr/bin/env bash' | xargs shellcheck
	PATH="$$PATH:$$(tests/cluster/programs newest)" helm lint --strict deploy/helm/gpuveil
	PATH="$$PATH:$$(tests/cluster/programs actionlint)" actionlint
	PATH="$$PATH:$$(tests/cluster/programs cargo-deny)" cargo deny --locked check bans licenses sources

bench:
	deploy/build-static target/bench
	programs=$$(tests/cluster/programs newest) && \
	PATH="$$programs:$$PATH:$$(tests/cluster/programs kyverno)" GPUVEIL_TEST_KUBERNETES="$$programs" \
	GPUVEIL_TEST_BINARY="$(CURDIR)/target/bench/gpuveil" cargo bench --locked --profile dist --bench speed -- $(ONLY)
