# make test-toolkits   compiles with the oldest NVRTCs that are supported, and holds the payload's
#                      declarations against NVIDIA's headers. Takes all of them from PyPI; no GPU.
TOOLKITS := $(abspath build/venv/cuda)

.PHONY: test-toolkits
test-toolkits: $(BUILD)/tunectl | test-packages
	@scripts/need-venv $(TOOLKITS)/11.7 $(foreach part,nvrtc runtime nvcc,nvidia-cuda-$(part)-cu11==11.7.99)
	@scripts/need-venv $(TOOLKITS)/12.0 nvidia-cuda-nvrtc-cu12==12.0.76 nvidia-cuda-nvcc-cu12==12.0.76 \
	    nvidia-cuda-runtime-cu12==12.0.107 nvidia-cuda-cccl-cu12==12.0.90
	@scripts/need-venv $(TOOLKITS)/headers 'nvidia-cuda-runtime==13.*' 'nvidia-nvml-dev==13.*'
	@TOOLKITS=$(TOOLKITS) CUDA_HOME=$$(echo $(TOOLKITS)/headers/lib/python3*/site-packages/nvidia/cu13) \
	    $(RUN_TESTS) $(call selected,$(wildcard tests/toolkits/*.bats) tests/e2e/declarations.bats)
