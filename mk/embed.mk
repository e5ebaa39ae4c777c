# The files that EMBED_FILE puts into the programs, which the compiler does not list as dependencies.
$(call objects,src/fleet/payload.c): $(addprefix $(BUILD)/tunectl-payload,.stripped .stripped.sha256)
$(call objects,src/cli/manual.c): src/cli/manual.man
$(call objects,src/export/header/header.c): $(wildcard src/export/header/text/*)
$(call objects,src/export/report/report.c): $(wildcard src/export/report/page/*)
$(call objects,src/common/shim.c): $(shell find agent-payload/backend/python -name '*.py')
$(call objects,src/fleet/bootstrap.c): src/fleet/bootstrap.sh
$(call objects,agent-payload/backend/cuda/chores.c): agent-payload/backend/cuda/inspect.cu
$(call objects,agent-payload/compile/std_headers.c): agent-payload/compile/std_headers.txt

%.sha256: %
	@sha256sum <$< | head -c 64 >$@
