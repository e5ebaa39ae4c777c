# The transports by themselves, without a payload at the other end.
PIPE_TOOL = $(BUILD)/tests/pipe
TEST_PACKAGES += bsdutils sshpass zsh tcsh fish

test: $(if $(filter tests/e2e/transport%,$(E2E_TESTS)),$(PIPE_TOOL))
bench-fleet: $(PIPE_TOOL)

$(PIPE_TOOL): $(call objects,tests/bench/tools/pipe.c) $(BUILD)/libcontroller.a $(BUILD)/libcommon.a
	@echo "  link    $@"
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(CONTROLLER_LIBS)
