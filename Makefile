.PHONY: run test lint soak bench fuzz static image bundle vendor test-release test-install audit schema clean

# The webhook on loopback with a sample policy, until Ctrl-C. PORT=... picks another port.
run:
	cargo build --locked
	@hack/demo

# The build that reads no YAML, and then unit, vector, property, fault and end-to-end tests.
test:
	cargo test --locked --no-default-features --lib --test json_only
	cargo test --locked

lint:
	cargo fmt --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	cargo clippy --locked --all-targets --all-features -- -D warnings
	cargo clippy --locked --all-targets --no-default-features -- -D warnings
	cargo check --locked
	cargo check --locked --no-default-features
	shellcheck -x .ci/run hack/*
	hack/dependencies

# A million reviews with faults mixed in, and 5,000 pods through restarts.
soak:
	cargo test --locked --release --test suite -- --ignored --nocapture --test-threads 1 soak::

bench:
	cargo bench --locked --features internals --bench compare

# FUZZ_SECONDS for each parser.
fuzz:
	hack/fuzz

static:
	hack/static

image: static
	hack/image

bundle: image
	hack/bundle

vendor:
	hack/vendor

# The image, and the static binary under the shipped manifests. Needs root, skopeo and umoci.
test-release: bundle
	cargo test --locked --test suite -- --ignored release::

# Builds from other folders: the same hash, the vendored archive, and cargo install.
test-install: static vendor
	hack/test-install

audit:
	hack/audit

schema:
	cargo run --locked --quiet -- check --schema >manifests/policy.schema.json

clean:
	cargo clean
	rm -rf dist
