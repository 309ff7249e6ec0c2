.PHONY: run test test-quick lint soak bench fuzz static image bundle vendor test-release test-install test-platforms test-oldest audit schema chart clean

# The webhook on loopback with a sample policy, until Ctrl-C. PORT=... picks another port.
run:
	cargo build --locked
	@hack/demo

# The build that reads no YAML, and then unit, vector, property, fault and end-to-end tests.
# The last mostly wait for a control plane, so one more runs at once than there are cores.
test:
	hack/test --no-default-features --features commands --lib --test json_only
	RUST_TEST_THREADS=$${RUST_TEST_THREADS:-$$(($$(nproc) + 1))} hack/test

# All but the end-to-end, fault and property tests, and a few others that take ten seconds each.
test-quick:
	hack/test --lib --test suite -- $(addprefix --skip ,cluster:: _faults damage:: properties:: receipt_rules:: quadratic a_large_list)

lint:
	cargo fmt --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	cargo clippy --locked --all-targets --all-features -- -D warnings
	cargo clippy --locked --all-targets --no-default-features -- -D warnings
	cargo check --locked
	cargo check --locked --no-default-features
	hack/reading-order
	shellcheck -x .ci/run $$(find hack -type f)
	hack/dependencies

# Ten million reviews among faults, 5,000 pods through restarts, 2,000 plans, and long runs of splits and fallbacks.
soak: test-oldest static
	PODBERTH_BINARY=dist/podberth hack/test --release --test suite -- --ignored --nocapture --test-threads 1 soak::

# The end-to-end tests on old releases of Kubernetes. Those that need a later one say so, and are skipped.
test-oldest:
	PODBERTH_KUBERNETES=1.29.4 hack/test --test suite -- cluster::
	PODBERTH_KUBERNETES=1.30.3 hack/test --test suite -- cluster::split cluster::fallback cluster::neighbours \
		cluster::monitoring cluster::upgrades

# Of the static binaries, which are the ones that users run.
bench:
	COMMANDS=no hack/static
	mv dist/podberth dist/podberth-webhook
	hack/static
	PODBERTH_BINARY=dist/podberth PODBERTH_WEBHOOK=dist/podberth-webhook cargo bench --locked --features internals --bench compare

# FUZZ_SECONDS for each parser.
fuzz:
	hack/fuzz

# Here and in the image and the bundle, ARCHITECTURES="amd64 arm64" gives both, and COMMANDS=no gives the webhook alone.
static:
	hack/static

image: static
	hack/licenses
	hack/image

bundle: image vendor
	hack/krew
	hack/sources
	hack/bundle

vendor:
	hack/vendor

# The bundle, and its image under a real kubelet: whole, and then with the webhook alone. Needs root, skopeo and umoci.
test-release: bundle
	hack/test --test suite -- --ignored release::
	cp dist/podberth dist/podberth-whole
	hack/test-node dist/podberth-whole
	$(MAKE) bundle COMMANDS=no
	hack/test-node dist/podberth-whole

# Builds from other folders: the same hash, the bundle's source with no network, and cargo install.
test-install: bundle
	hack/test-install

# arm64 under emulation, and a check for macOS. Needs gcc-aarch64-linux-gnu and qemu-user.
test-platforms:
	hack/test-platforms

audit:
	hack/audit

schema:
	cargo run --locked --quiet -- check --schema >manifests/policy.schema.json

chart:
	hack/chart

clean:
	cargo clean
	rm -rf dist
