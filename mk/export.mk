# make test-formats   gives exports to the programs that read them, and opens reports in Chromium

$(call objects,src/export/header/header.c): $(wildcard src/export/header/text/*)
TEST_PACKAGES += g++
