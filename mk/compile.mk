# make bench-compile   builds every config alone and as a sweep does, and compares machine code and
#                      time. Needs CUDA, but no GPU. ARCH=sm_120 and KERNELS="a.cu b.cu" choose.

.PHONY: bench-compile

$(BUILD)/tests/compile_ways: $(call objects,tests/unit/support/pool_rig.c)

bench-compile: $(BUILD)/tests/compile_ways
	@$< $(or $(ARCH),sm_90) $(or $(KERNELS),$(wildcard kernels/*.cu tests/fixtures/compile/*.cu))
