# The files that EMBED_FILE puts into the programs, which the compiler does not list as dependencies.
$(call objects,src/fleet/link/payload.c): $(addprefix $(BUILD)/tunectl-payload,.stripped .stripped.sha256)
$(call objects,src/cli/flags/manual.c): src/cli/flags/manual.man
$(call objects,src/export/header/header.c): $(wildcard src/export/header/text/*)
$(call objects,src/export/report/report.c): $(wildcard src/export/report/page/*)
SHIM_FILES := $(sort $(shell find python -name '*.py'))
$(call objects,src/model/python/shim.c): $(SHIM_FILES) $(BUILD)/shim_files.inc
$(call objects,src/fleet/link/bootstrap.c): src/fleet/link/bootstrap.sh
$(call objects,agent-payload/platform/cuda/utility_kernel.c): agent-payload/platform/cuda/inspect.cu
$(call objects,agent-payload/platform/cuda/monitor.c): agent-payload/platform/cuda/gap.ptx
$(call objects,agent-payload/platform/cuda/gpu.c): agent-payload/platform/cuda/race.ptx
$(call objects,agent-payload/compile/toolchain/std_headers.c): agent-payload/compile/toolchain/std_headers.txt

$(BUILD)/shim_files.inc: FORCE
	@$(call write_if_changed,for file in $(SHIM_FILES); \
	    do echo "SHIM_FILE($$(echo $$file | tr /. __), \"$${file#python/}\")"; done)

%.sha256: %
	@sha256sum <$< | head -c 64 >$@
