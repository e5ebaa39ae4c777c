# Benchmarks, which want a quiet machine.
.PHONY: bench-gpu bench-python bench-compile bench-search bench-space bench-fleet bench-cache bench-memory
.PHONY: bench-verify

# BENCH="small --quick" passes arguments; BENCH=--help lists them. BENCH_PYTHON is a Python that
# already has kernel-tuner and cuda-bindings; without it, they are installed under build/.
BENCH_PYTHON ?= $(abspath build/venv/bench-gpu/bin/python)
bench-gpu: $(BUILD)/tunectl $(filter $(abspath build)/%,$(BENCH_PYTHON)) | test-packages
	@TUNECTL_BIN=$(abspath $<) tests/bench/gpu/run $(BENCH_PYTHON) main.py $(BENCH)
	@$(if $(BENCH),,$(MAKE) bench-python)

$(abspath build/venv/bench-gpu/bin/python):
	@scripts/need-venv build/venv/bench-gpu kernel-tuner cuda-bindings

# TORCH_PYTHON has PyTorch, Triton and Helion. FRAMEWORKS=triton or helion runs one.
TORCH_PYTHON ?= python3
bench-python: $(BUILD)/tunectl
	@TUNECTL_BIN=$(abspath $<) $(TORCH_PYTHON) tests/bench/gpu/frameworks.py $(FRAMEWORKS)

# Builds every config alone and as a sweep does, and compares machine code and time.
# ARCH=sm_120 and KERNELS="a.cu b.cu" choose.
bench-compile: $(BUILD)/tests/compile_ways
	@$< $(or $(ARCH),sm_90) $(or $(KERNELS),$(wildcard kernels/*.cu tests/fixtures/compile/*.cu))

$(BUILD)/tests/compile_ways: $(call objects,tests/unit/support/pool_rig.c)

SEEDS ?= 20
bench-search: $(BUILD)/tests/search_table
	@test -d "$(SPACES)" || { echo "give a folder of recorded spaces: make $@ SPACES=DIR" >&2; exit 2; }
	@$< "$(SPACES)" $(SEEDS)

bench-space: $(BUILD)/tests/space_speed
	@$<

# BENCH=WORD runs only the scripts whose name holds the word.
bench-fleet: $(BUILD)/tunectl $(BUILD)/tests/pipe | test-packages
	@scripts/need-packages pdsh ansible-core time
	@for script in $(sort $(wildcard tests/bench/fleet-$(if $(BENCH),*$(BENCH))*)); do \
	    TUNECTL_BIN=$(abspath $<) $$script || exit; done

bench-cache: $(BUILD)/tunectl $(BUILD)/tests/fill_cache
	@TUNECTL_BIN=$(abspath $<) tests/bench/cache $(abspath $(BUILD)/tests/fill_cache)

bench-memory: $(BUILD)/tunectl | test-packages
	@TUNECTL_BIN=$(abspath $<) tests/bench/memory

# BENCH="cpu softmax --seed 2" passes arguments; BENCH=--help lists them.
bench-verify: $(BUILD)/tunectl
	@TUNECTL_BIN=$(abspath $<) python3 tests/bench/verify/main.py $(BENCH)
