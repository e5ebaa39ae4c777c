# BENCH="small --quick" passes arguments; BENCH=--help lists them. BENCH_PYTHON is a Python that
# already has kernel-tuner and cuda-bindings; without it, they are installed under build/.
BENCH_PYTHON ?= $(abspath build/venv/bench-gpu/bin/python)

.PHONY: bench-gpu

bench-gpu: $(BUILD)/tunectl $(filter $(abspath build)/%,$(BENCH_PYTHON)) | test-packages
	@TUNECTL_BIN=$(abspath $<) tests/bench/gpu/run $(BENCH_PYTHON) main.py $(BENCH)

$(abspath build/venv/bench-gpu/bin/python):
	@scripts/need-venv build/venv/bench-gpu kernel-tuner cuda-bindings

.PHONY: bench-memory
bench-memory: $(BUILD)/tunectl | test-packages
	@TUNECTL_BIN=$(abspath $<) tests/bench/memory
