# make bench-search SPACES=DIR   the search on the recorded spaces in DIR, as in docs/search.md.
#                                SEEDS=N changes the 20 seeds.
# make bench-space               how fast large spaces are counted and searched
SEEDS ?= 20
SEARCH_BENCHES = $(addprefix $(BUILD)/tests/bench/tools/,search_table space_speed)

.PHONY: bench-search bench-space

bench-search: $(BUILD)/tests/bench/tools/search_table
	@test -d "$(SPACES)" || { echo "give a folder of recorded spaces: make $@ SPACES=DIR" >&2; exit 2; }
	@$< "$(SPACES)" $(SEEDS)

bench-space: $(BUILD)/tests/bench/tools/space_speed
	@$<

$(SEARCH_BENCHES): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/libpayload.a $(BUILD)/libcommon.a
	@echo "  link    $@"
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(PAYLOAD_LIBS)
