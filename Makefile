.PHONY: run test lint soak bench fuzz static image bundle vendor test-release test-install audit schema chart clean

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
	shellcheck -x .ci/run $$(find hack -type f)
	hack/dependencies

# Ten million reviews among faults, 5,000 pods through restarts, 2,000 plans and 1,000 steps of splits.
soak:
	cargo test --locked --release --test suite -- --ignored --nocapture --test-threads 1 soak::

# Of the static binary, which is the one that users run.
bench: static
	PODBERTH_BINARY=dist/podberth cargo bench --locked --features internals --bench compare

# FUZZ_SECONDS for each parser.
fuzz:
	hack/fuzz

static:
	hack/static

image: static
	hack/licenses
	hack/image

bundle: image
	hack/bundle

vendor:
	hack/vendor

# The bundle, and its image under a real kubelet. Needs root, skopeo and umoci.
test-release: bundle
	cargo test --locked --test suite -- --ignored release::
	hack/test-node

# Builds from other folders: the same hash, the vendored archive, and cargo install.
test-install: static vendor
	hack/test-install

audit:
	hack/audit

schema:
	cargo run --locked --quiet -- check --schema >manifests/policy.schema.json

chart:
	hack/chart

clean:
	cargo clean
	rm -rf dist
