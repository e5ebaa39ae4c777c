# make bench-search SPACES=DIR   the search on the recorded spaces in DIR, as in docs/search.md.
#                                SEEDS=N changes the 20 seeds.
# make bench-space               how fast large spaces are counted and searched
SEEDS ?= 20

.PHONY: bench-search bench-space

bench-search: $(BUILD)/tests/search_table
	@test -d "$(SPACES)" || { echo "give a folder of recorded spaces: make $@ SPACES=DIR" >&2; exit 2; }
	@$< "$(SPACES)" $(SEEDS)

bench-space: $(BUILD)/tests/space_speed
	@$<
