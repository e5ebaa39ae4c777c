$(call objects,src/common/shim.c): $(shell find agent-payload/backend/python -name '*.py')

# What needs no GPU, against the real Triton. TEST_PYTHON is a Python that already has it; the tests
# of verification and of Helion run only if it also has PyTorch and Helion.
TEST_PYTHON ?= $(abspath build/venv/triton/bin/python)

.PHONY: test-python
test-python: $(BUILD)/tunectl $(filter $(abspath build)/%,$(TEST_PYTHON)) | test-packages
	@TEST_PYTHON=$(TEST_PYTHON) $(RUN_TESTS) $(call selected,$(wildcard tests/python/*.bats))

$(abspath build/venv/triton/bin/python):
	@scripts/need-venv build/venv/triton triton==3.6.0
