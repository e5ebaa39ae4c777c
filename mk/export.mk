# make test-formats   gives exports to the programs that read them, and opens reports in Chromium

$(call objects,src/export/header/header.c): $(wildcard src/export/header/text/*)
$(call objects,src/export/report/report.c): $(wildcard src/export/report/page/*)

TEST_PACKAGES += g++
FORMATS_VENV ?= build/venv/formats

.PHONY: test-formats

test-formats: $(BUILD)/tunectl $(FILL_CACHE) | test-packages
	@scripts/need-packages chromium fonts-dejavu-core
	@scripts/need-venv $(FORMATS_VENV) kernel_tuner==1.5.0 jsonschema==4.26.0 playwright==1.66.1 \
	    pytest==9.2.0
	@TUNECTL_BIN=$(abspath $(BUILD)/tunectl) FILL_CACHE=$(abspath $(FILL_CACHE)) \
	    $(FORMATS_VENV)/bin/pytest -qs -p no:cacheprovider $(if $(TESTS),-k $(TESTS)) tests/formats
