# make fuzz   libFuzzer on each reader for FUZZ_SECONDS, under ASan and UBSan (docs/limits.md).
#             TARGETS="spec t1" chooses, and KEEP=1 adds what was learnt to the committed corpora.
FUZZ_SECONDS ?= 300
FUZZ_TARGETS = $(patsubst tests/fuzz/target_%.c,%,$(wildcard tests/fuzz/target_*.c))
FUZZ_PARTS = $(call objects,$(filter-out %/replay.c %/mutator.c,$(wildcard tests/fuzz/*.c)))

.PHONY: fuzz

fuzz: | test-packages
	@scripts/need-packages clang-14 libclang-rt-14-dev llvm-14
	@$(MAKE) build/fuzz/fuzzer BUILD=build/fuzz CC=clang-14 SANITIZE=1 CFLAGS='-O1 -g -fsanitize=fuzzer-no-link'
	@tests/fuzz/run build/fuzz/fuzzer $(FUZZ_SECONDS) $(or $(TARGETS),$(FUZZ_TARGETS))

# The readers alone, so that the instrumented build leaves out the fleet and the payload.
FUZZ_READERS = $(filter-out src/cache/remote/%,$(call sources,src/spec src/inventory src/cache)) \
    agent-payload/executor/native/fill_file.c \
    $(addprefix src/transport/ssh/,known_hosts.c keys.c) src/transport/wildcard.c \
    $(addprefix tests/unit/support/,test.c cache_rig.c)
$(BUILD)/libreaders.a: $(call objects,$(FUZZ_READERS))

$(FUZZ_PARTS) $(call objects,tests/fuzz/replay.c): | test-packages

$(BUILD)/fuzzer: $(call objects,tests/fuzz/mutator.c) $(FUZZ_PARTS) $(call archives,readers common)
	$(call link,-fsanitize=fuzzer -lcmocka $(CONTROLLER_LIBS))

$(BUILD)/tests/fuzz-replay: $(call objects,tests/fuzz/replay.c) $(FUZZ_PARTS) $(call archives,readers common)
	$(call link,-lcmocka $(CONTROLLER_LIBS))

test: $(if $(if $(TESTS),$(findstring $(TESTS),tests/e2e/fuzz_corpora.bats),all),$(BUILD)/tests/fuzz-replay)
