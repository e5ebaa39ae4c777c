# FILES="a.c b.h" narrows `lint` and `format`. C files that are kernels to tune are only formatted.
LINT_PACKAGES += clang-format clang-tidy shellcheck
FILES ?= $(shell find $(wildcard src agent-payload tests kernels scripts .ci) -type f)
FORMATTED = $(filter-out tests/fixtures/%,$(filter %.c %.h %.cu %.cuh,$(FILES)))
ANALYSED = $(filter src/% agent-payload/% tests/unit/% tests/fuzz/% tests/bench/tools/%,$(filter %.c,$(FILES)))
SHELL_SCRIPTS = $(filter %.bats %.bash,$(FILES)) \
    $(shell grep -lE '^$(HASH)!/(bin/sh|usr/bin/env bash)' $(filter-out tests/fixtures/%,$(FILES)) /dev/null)
HASH := \#

.PHONY: lint lint-format lint-includes lint-shell lint-packages format

lint: lint-format lint-includes lint-shell $(addprefix lint-c/,$(ANALYSED))

lint-packages: test-packages
	@scripts/need-packages $(LINT_PACKAGES)

lint-format: lint-packages
	@$(if $(FORMATTED),clang-format --dry-run --Werror $(FORMATTED))

lint-includes:
	@scripts/check-includes

lint-shell: lint-packages
	@$(if $(strip $(SHELL_SCRIPTS)),shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_SCRIPTS))

lint-c/%: $(BUILD)/commands.inc lint-packages
	@echo "  lint    $*"
	@$(COMPILE) -Werror -Wjump-misses-init -S -o /dev/null $*
	@found=$$(clang-tidy --quiet $* -- $(LANGUAGE) $(CPPFLAGS) 2>&1) || { echo "$$found"; exit 1; }

format: lint-packages
	@$(if $(FORMATTED),clang-format -i $(FORMATTED))
