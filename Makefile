.PHONY: test lint bench

test:
	cargo test --locked
	tests/cluster/run

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck .ci/run tests/cluster/run tests/cluster/programs
	PATH="$$PATH:$$(tests/cluster/programs newest)" helm lint --strict deploy/helm/gpuveil

bench:
	programs=$$(tests/cluster/programs newest) && \
	PATH="$$programs:$$PATH" GPUVEIL_TEST_KUBERNETES="$$programs" cargo bench --locked --bench speed
