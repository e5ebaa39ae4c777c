# BENCH="small --quick" passes arguments; BENCH=--help lists them. BENCH_PYTHON is a Python that
# already has kernel-tuner and cuda-bindings; without it, they are installed under build/.
BENCH_PYTHON ?= $(abspath build/venv/bench-gpu/bin/python)

.PHONY: bench-gpu

bench-gpu: $(BUILD)/tunectl $(filter $(abspath build)/%,$(BENCH_PYTHON)) | test-packages
	@TUNECTL_BIN=$(abspath $<) tests/bench/gpu/run $(BENCH_PYTHON) main.py $(BENCH)
	@$(if $(BENCH),,$(MAKE) bench-python)

# TORCH_PYTHON has PyTorch, Triton and Helion. FRAMEWORKS=triton or helion runs one.
TORCH_PYTHON ?= python3
.PHONY: bench-python
bench-python: $(BUILD)/tunectl
	@TUNECTL_BIN=$(abspath $<) $(TORCH_PYTHON) tests/bench/gpu/frameworks.py $(FRAMEWORKS)

$(abspath build/venv/bench-gpu/bin/python):
	@scripts/need-venv build/venv/bench-gpu kernel-tuner cuda-bindings

.PHONY: bench-memory
bench-memory: $(BUILD)/tunectl | test-packages
	@TUNECTL_BIN=$(abspath $<) tests/bench/memory
