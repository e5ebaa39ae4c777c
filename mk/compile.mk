# make bench-compile   builds every config alone and as a sweep does, and compares machine code and
#                      time. Needs CUDA, but no GPU. ARCH=sm_120 and KERNELS="a.cu b.cu" choose.

$(call objects,agent-payload/compile/std_headers.c): agent-payload/compile/std_headers.txt

COMPILE_WAYS = $(BUILD)/tests/compile_ways

.PHONY: bench-compile

$(COMPILE_WAYS): $(call objects,tests/bench/tools/compile_ways.c tests/unit/support/pool_rig.c) \
    $(addprefix $(BUILD)/lib,controller.a payload.a common.a)
	@echo "  link    $@"
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(CONTROLLER_LIBS) -ldl

bench-compile: $(COMPILE_WAYS)
	@$< $(or $(ARCH),sm_90) $(or $(KERNELS),$(wildcard kernels/*.cu tests/fixtures/compile/*.cu))
