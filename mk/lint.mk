# FILES="a.c b.h" narrows `lint` and `format`. C files that are kernels to tune are only formatted.
LINT_PACKAGES += clang-format clang-tidy shellcheck
FILES ?= $(shell find $(wildcard src agent-payload python tests kernels scripts .ci) -type f)
FORMATTED = $(filter-out tests/fixtures/%,$(filter %.c %.h %.cu %.cuh,$(FILES)))
ANALYSED = $(filter src/% agent-payload/% tests/unit/% tests/fuzz/% tests/bench/tools/%,$(filter %.c,$(FILES)))
SHELL_SCRIPTS = $(filter %.bats %.bash,$(FILES)) \
    $(shell grep -lE '^$(HASH)!/(bin/sh|usr/bin/env bash)' $(filter-out tests/fixtures/%,$(FILES)) /dev/null)
HASH := \#
PYTHON_FILES = $(filter-out tests/fixtures/%,$(filter %.py,$(FILES)))
TYPED_PYTHON = $(filter python/%,$(PYTHON_FILES))
LINT_VENV ?= build/venv/lint

.PHONY: lint lint-format lint-includes lint-shell lint-python lint-packages lint-venv format

lint: lint-format lint-includes lint-shell lint-python $(addprefix lint-c/,$(ANALYSED))

lint-packages: test-packages
	@scripts/need-packages $(LINT_PACKAGES)

lint-format: lint-packages
	@$(if $(FORMATTED),clang-format --dry-run --Werror $(FORMATTED))

lint-includes:
	@scripts/check-includes

lint-shell: lint-packages
	@$(if $(strip $(SHELL_SCRIPTS)),shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_SCRIPTS))

lint-venv: lint-packages
	@$(if $(PYTHON_FILES),scripts/need-venv $(LINT_VENV) ruff==0.17.8 mypy==2.5.0)

lint-python: lint-venv
	@$(if $(PYTHON_FILES),$(LINT_VENV)/bin/ruff check --quiet $(PYTHON_FILES))
	@$(if $(PYTHON_FILES),$(LINT_VENV)/bin/ruff format --quiet --check $(PYTHON_FILES))
	@$(if $(TYPED_PYTHON),$(LINT_VENV)/bin/mypy --strict --ignore-missing-imports \
	    --no-error-summary --cache-dir build/mypy $(TYPED_PYTHON))

lint-c/%: $(BUILD)/commands.inc $(BUILD)/shim_files.inc lint-packages
	@echo "  lint    $*"
	@$(COMPILE) -Werror -Wjump-misses-init -S -o /dev/null $*
	@found=$$(clang-tidy --quiet $* -- $(LANGUAGE) $(CPPFLAGS) 2>&1) || { echo "$$found"; exit 1; }

format: lint-venv
	@$(if $(FORMATTED),clang-format -i $(FORMATTED))
	@$(if $(PYTHON_FILES),$(LINT_VENV)/bin/ruff format --quiet $(PYTHON_FILES))
