# The tests that `make test` leaves out, because they are long or need large programs.
.PHONY: test-gpu test-python test-formats test-remote test-clusters test-faults test-faults-long
.PHONY: test-toolkits test-libssh2

TOOLKITS = $(abspath build/venv/cuda)
FILL_CACHE = $(BUILD)/tests/fill_cache

# One file at a time: the tests time kernels on the same GPU.
test-gpu: $(BUILD)/tunectl | test-packages
	@TEST_JOBS=1 $(RUN_TESTS) $(call selected,$(wildcard tests/gpu/*.bats))

# The oldest and the newest frameworks that are supported, of 5 GB each. TEST_PYTHON is a Python
# that already has some, to use instead; tests that need what it lacks are skipped.
FRAMEWORKS_oldest = torch==2.11.0 triton==3.6.0 helion==1.4.0
FRAMEWORKS_newest = torch==2.16.0 triton==3.9.0 helion==1.6.1
TEST_PYTHON ?= $(foreach set,oldest newest,$(abspath build/venv/$(set)/bin/python))
test-python: $(BUILD)/tunectl $(filter $(abspath build)/%,$(TEST_PYTHON)) | test-packages
	@for python in $(TEST_PYTHON); do echo "With $$python:"; \
	    TEST_PYTHON=$$python $(RUN_TESTS) $(call selected,$(wildcard tests/python/*.bats)) || exit; done

$(abspath build/venv/oldest/bin/python): FORCE
	@scripts/need-venv build/venv/oldest $(FRAMEWORKS_oldest) packaging

# Helion 1.6 needs Python 3.12.
$(abspath build/venv/newest/bin/python): FORCE
	@python=$$(scripts/need-conda build/python-3.12 python=3.12) && \
	    PATH=$$python:$$PATH scripts/need-venv build/venv/newest $(FRAMEWORKS_newest) packaging

FORMATS_VENV ?= build/venv/formats
test-formats: $(BUILD)/tunectl $(FILL_CACHE) | test-packages
	@scripts/need-packages chromium fonts-dejavu-core
	@scripts/need-venv $(FORMATS_VENV) kernel_tuner==1.5.0 jsonschema==4.26.0 playwright==1.66.1 \
	    pytest==9.2.0
	@TUNECTL_BIN=$(abspath $<) FILL_CACHE=$(abspath $(FILL_CACHE)) \
	    $(FORMATS_VENV)/bin/pytest -qs -p no:cacheprovider $(if $(TESTS),-k $(TESTS)) tests/formats

# The oldest NVRTCs that are supported, and the headers of the newest CUDA 13. Needs no GPU.
test-toolkits: $(BUILD)/tunectl | test-packages
	@scripts/need-venv $(TOOLKITS)/11.7 $(foreach part,nvrtc runtime nvcc,nvidia-cuda-$(part)-cu11==11.7.99)
	@scripts/need-venv $(TOOLKITS)/12.0 nvidia-cuda-nvrtc-cu12==12.0.76 nvidia-cuda-nvcc-cu12==12.0.76 \
	    nvidia-cuda-runtime-cu12==12.0.107 nvidia-cuda-cccl-cu12==12.0.90
	@scripts/need-venv $(TOOLKITS)/headers 'nvidia-cuda-runtime==13.*' 'nvidia-nvml-dev==13.*'
	@TOOLKITS=$(TOOLKITS) CUDA_HOME=$$(echo $(TOOLKITS)/headers/lib/python3*/site-packages/nvidia/cu13) \
	    $(RUN_TESTS) $(call selected,$(wildcard tests/toolkits/*.bats) tests/e2e/declarations.bats)

# Only libssh2 itself is taken from each environment, and none of the libraries beside it.
test-libssh2: $(BUILD)/tunectl $(BUILD)/tests/pipe | test-packages
	@for version in 1.11.0 1.11.1; do dir=$(abspath build)/libssh2/$$version; \
	    scripts/need-conda $$dir libssh2=$$version >/dev/null && mkdir -p $$dir/alone && \
	    cp $$dir/lib/libssh2.so.1 $$dir/alone/ && \
	    LD_LIBRARY_PATH=$$dir/alone $(RUN_TESTS) $(wildcard tests/e2e/transport_*.bats) || exit; done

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
