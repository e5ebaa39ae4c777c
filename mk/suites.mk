# The tests that `make test` leaves out, because they are long or need large programs.
.PHONY: test-gpu test-python test-formats test-remote test-clusters test-faults test-faults-long

FILL_CACHE = $(BUILD)/tests/fill_cache

# One file at a time: the tests time kernels on the same GPU.
test-gpu: $(BUILD)/tunectl | test-packages
	@TEST_JOBS=1 $(RUN_TESTS) $(call selected,$(wildcard tests/gpu/*.bats))

# TEST_PYTHON is a Python that already has Triton; the tests of verification and of Helion run only
# if it also has PyTorch and Helion.
TEST_PYTHON ?= $(abspath build/venv/triton/bin/python)
test-python: $(BUILD)/tunectl $(filter $(abspath build)/%,$(TEST_PYTHON)) | test-packages
	@TEST_PYTHON=$(TEST_PYTHON) $(RUN_TESTS) $(call selected,$(wildcard tests/python/*.bats))

$(abspath build/venv/triton/bin/python):
	@scripts/need-venv build/venv/triton triton==3.6.0

FORMATS_VENV ?= build/venv/formats
test-formats: $(BUILD)/tunectl $(FILL_CACHE) | test-packages
	@scripts/need-packages chromium fonts-dejavu-core
	@scripts/need-venv $(FORMATS_VENV) kernel_tuner==1.5.0 jsonschema==4.26.0 playwright==1.66.1 \
	    pytest==9.2.0
	@TUNECTL_BIN=$(abspath $<) FILL_CACHE=$(abspath $(FILL_CACHE)) \
	    $(FORMATS_VENV)/bin/pytest -qs -p no:cacheprovider $(if $(TESTS),-k $(TESTS)) tests/formats

test-remote: $(BUILD)/tunectl $(FILL_CACHE) | test-packages
	@scripts/need-packages nginx-light libnginx-mod-http-dav-ext openssl curl
	@minio=$$(scripts/need-minio build/minio) && MINIO_BIN=$$minio FILL_CACHE=$(abspath $(FILL_CACHE)) \
	    $(RUN_TESTS) $(call selected,$(wildcard tests/remote/*.bats))

test-clusters: $(BUILD)/tunectl | test-packages
	@tests/clusters/isolated env $(RUN_TESTS) $(call selected,$(wildcard tests/clusters/*.bats))

# SEED is the first round's; `make test-faults SEED=57 ROUNDS=1` replays a round.
SEED ?= 1
test-faults: ROUNDS ?= 20
test-faults-long: ROUNDS ?= 200
test-faults test-faults-long: $(BUILD)/tunectl | test-packages
	@scripts/need-packages python3
	@python3 -B tests/faults/main.py $(abspath $<) --seed $(SEED) --rounds $(ROUNDS) \
	    $(if $(TEST_JOBS),--jobs $(TEST_JOBS))
