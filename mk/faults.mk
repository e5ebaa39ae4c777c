# make test-faults        20 seeded rounds of kills, freezes, cuts and full disks (docs/jobs.md)
# make test-faults-long   200 of them
# SEED is the first round's; `make test-faults SEED=57 ROUNDS=1` replays a round.
SEED ?= 1

.PHONY: test-faults test-faults-long

test-faults: ROUNDS ?= 20
test-faults-long: ROUNDS ?= 200
test-faults test-faults-long: $(BUILD)/tunectl | test-packages
	@scripts/need-packages python3
	@python3 -B tests/faults/main.py $(abspath $<) --seed $(SEED) --rounds $(ROUNDS) \
	    $(if $(TEST_JOBS),--jobs $(TEST_JOBS))
