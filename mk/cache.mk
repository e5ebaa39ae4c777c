# make test-remote   the remote cache against nginx and MinIO on loopback
# make bench-cache   how fast `best` answers from a million trials

FILL_CACHE = $(BUILD)/tests/fill_cache
REMOTE_TEST_PACKAGES = nginx-light libnginx-mod-http-dav-ext openssl curl

.PHONY: test-remote bench-cache

test-remote: $(BUILD)/tunectl $(FILL_CACHE) | test-packages
	@scripts/need-packages $(REMOTE_TEST_PACKAGES)
	@minio=$$(scripts/need-minio build/minio) && MINIO_BIN=$$minio FILL_CACHE=$(abspath $(FILL_CACHE)) \
	    $(RUN_TESTS) $(call selected,$(wildcard tests/remote/*.bats))

bench-cache: $(BUILD)/tunectl $(FILL_CACHE)
	@TUNECTL_BIN=$(abspath $<) tests/bench/cache $(abspath $(FILL_CACHE))
