# TESTS=WORD runs only the test files whose path holds that word.
TEST_PACKAGES += g++ libcmocka-dev bats jq zstd git procps python3 openssh-server openssh-client
# A terminal and passwords for logins, and the shells of hosts.
TEST_PACKAGES += bsdutils sshpass zsh tcsh fish busybox
selected = $(foreach file,$(1),$(if $(TESTS),$(if $(findstring $(TESTS),$(file)),$(file)),$(file)))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(call selected,$(wildcard tests/unit/test_*.c)))
E2E_TESTS := $(call selected,$(wildcard tests/e2e/*.bats))
RUN_TESTS = TUNECTL_BIN=$(abspath $(BUILD)/tunectl) TEST_LOGS=$(BUILD)/test-logs tests/run

.PHONY: test test-packages

test: $(UNIT_TESTS) $(if $(E2E_TESTS),$(BUILD)/tunectl) | test-packages
	@$(RUN_TESTS) $(E2E_TESTS) $(UNIT_TESTS)

test: $(if $(filter tests/e2e/transport%,$(E2E_TESTS)),$(BUILD)/tests/pipe)

test-packages: build-packages
	@scripts/need-packages $(TEST_PACKAGES)

TEST_SUPPORT := $(call objects,$(wildcard tests/unit/support/*.c))
$(TEST_SUPPORT) $(call objects,$(wildcard tests/unit/test_*.c)): | test-packages
$(BUILD)/libsupport.a: $(TEST_SUPPORT)

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(call archives,support payload controller common)
	$(call link,-lcmocka $(CONTROLLER_LIBS))

# tests/bench/tools/NAME.c is the program $(BUILD)/tests/NAME.
TOOLS := $(patsubst tests/bench/tools/%.c,$(BUILD)/tests/%,$(wildcard tests/bench/tools/*.c))
$(TOOLS): $(BUILD)/tests/%: $(BUILD)/obj/tests/bench/tools/%.o $(call archives,controller payload common)
	$(call link,$(CONTROLLER_LIBS))
