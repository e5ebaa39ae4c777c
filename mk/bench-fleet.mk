# make bench-fleet   runs each tests/bench/fleet-* in turn, on loopback hosts. Use a quiet machine.
#                    BENCH=WORD runs only those whose name holds the word.
BENCH_FLEET_PACKAGES += pdsh ansible-core time

.PHONY: bench-fleet

bench-fleet: $(BUILD)/tunectl $(BUILD)/tests/pipe | test-packages
	@scripts/need-packages $(BENCH_FLEET_PACKAGES)
	@for script in $(sort $(wildcard tests/bench/fleet-$(if $(BENCH),*$(BENCH))*)); do \
	    TUNECTL_BIN=$(abspath $<) $$script || exit; done
