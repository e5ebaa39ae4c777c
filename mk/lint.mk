# FILES="a.c b.h" narrows `lint` and `format`. C files that are kernels to tune are only formatted.
# A file that passes a check leaves a stamp in $(STAMPS), and is checked again only after a change.
LINT_PACKAGES += clang-format clang-tidy shellcheck
HASH := \#
STAMPS := $(BUILD)/lint
LINT_VENV ?= build/venv/lint
FILES ?= $(shell find $(wildcard src agent-payload python tests kernels scripts .ci) -type f)
LINTED := $(filter-out tests/fixtures/%,$(FILES))
starting_with = $(shell grep -lE '^$(HASH)!$(1)$$' $(LINTED) /dev/null)
FORMATTED := $(filter %.c %.h %.cu %.cuh,$(LINTED))
ANALYSED := $(filter src/% agent-payload/% tests/unit/% tests/fuzz/% tests/bench/tools/%,$(filter %.c,$(LINTED)))
SHELL_SCRIPTS = $(filter %.bats %.bash,$(LINTED)) $(call starting_with,/(bin/sh|usr/bin/env bash))
PYTHON_FILES = $(sort $(filter %.py,$(LINTED)) $(call starting_with,/usr/bin/env python3))
TYPED_PYTHON = $(filter python/% scripts/%,$(PYTHON_FILES))
stamp = mkdir -p $(@D) && touch $@

.PHONY: lint lint-structure lint-python lint-packages lint-venv format

# The quick checks come first.
lint: lint-structure lint-python $(FORMATTED:%=$(STAMPS)/%.format) \
    $(SHELL_SCRIPTS:%=$(STAMPS)/%.shell) $(ANALYSED:%=$(STAMPS)/%.tidy)

lint-packages: test-packages
	@scripts/need-packages $(LINT_PACKAGES)

lint-structure: $(BUILD)/tunectl | lint-packages
	@scripts/check-structure $(BUILD)/obj

lint-venv: lint-packages
	@$(if $(PYTHON_FILES),scripts/need-venv $(LINT_VENV) ruff==0.17.8 mypy==2.5.0)

# ruff and mypy keep caches of their own.
lint-python: lint-venv
	@$(if $(PYTHON_FILES),$(LINT_VENV)/bin/ruff check --quiet $(PYTHON_FILES))
	@$(if $(PYTHON_FILES),$(LINT_VENV)/bin/ruff format --quiet --check $(PYTHON_FILES))
	@$(if $(TYPED_PYTHON),$(LINT_VENV)/bin/mypy --strict --ignore-missing-imports \
	    --no-error-summary --cache-dir build/mypy $(TYPED_PYTHON))

$(STAMPS)/%.format: % .clang-format | lint-packages
	@clang-format --dry-run --Werror $< && $(stamp)

$(STAMPS)/%.shell: % $(filter %.bash,$(LINTED)) | lint-packages
	@shellcheck --external-sources --source-path=SCRIPTDIR $< && $(stamp)

$(STAMPS)/%.tidy: % .clang-tidy | $(BUILD)/commands.inc $(BUILD)/shim_files.inc lint-packages
	@echo "  lint    $<"
	@mkdir -p $(@D) && $(COMPILE) -Werror -Wjump-misses-init -fsyntax-only -MMD -MP -MT $@ -MF $@.d $<
	@found=$$(clang-tidy --quiet $< -- $(LANGUAGE) $(CPPFLAGS) 2>&1) || { echo "$$found"; exit 1; }
	@$(stamp)

format: lint-venv
	@$(if $(FORMATTED),clang-format -i $(FORMATTED))
	@$(if $(PYTHON_FILES),$(LINT_VENV)/bin/ruff format --quiet $(PYTHON_FILES))

-include $(wildcard $(ANALYSED:%=$(STAMPS)/%.tidy.d))
