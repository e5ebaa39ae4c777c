# What is packaged has payloads for x86-64 and aarch64 that need only glibc 2.28.
# zig is the cross compiler because it can link against an old glibc. ZIG=PATH uses your own.
DIST = build/dist
DIST_GLIBC = 2.28
DIST_MACHINES = x86_64 aarch64
DIST_PAYLOADS = $(DIST_MACHINES:%=$(DIST)/%/tunectl-payload)
ZIG ?= $(abspath $(DIST)/tools/zig)
FOREIGN_TOOLS = $(if $(filter aarch64,$(shell uname -m)), \
    gcc-x86-64-linux-gnu libc6-dev-amd64-cross,gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
VERSION := $(shell sed -n 's/.*define TUNECTL_VERSION "\(.*\)"/\1/p' src/base/base.h)
DEB = $(DIST)/tunectl_$(VERSION)_$(shell dpkg --print-architecture 2>/dev/null).deb
TARBALL = $(DIST)/tunectl-$(VERSION)-linux-$(shell uname -m).tar.gz

.PHONY: dist test-dist dist-packages

dist: $(DEB) $(TARBALL)

$(DEB) $(TARBALL): $(DIST)/tunectl FORCE | dist-packages
	@echo "  pack    $@"
	@scripts/package $< $@

dist-packages: build-packages
	@scripts/need-packages dpkg-dev

test-dist: $(DIST)/tunectl | test-packages
	@scripts/need-packages qemu-user $(FOREIGN_TOOLS)
	@TUNECTL_BIN=$(abspath $<) TEST_LOGS=$(DIST)/test-logs tests/run tests/dist/payloads.bats

# Only the table of payloads differs from the usual build; it comes first, so it is the one linked.
$(DIST)/tunectl: $(DIST)/payload.o $(call objects,src/main.c) $(call archives,controller common)
	$(call link,-s $(CONTROLLER_LIBS))

$(DIST)/payload.o: src/fleet/link/payload.c src/fleet/link/payload.h $(DIST_PAYLOADS:%=%.sha256)
	@$(COMPILE) -DDIST_PAYLOADS='"$(DIST)"' -c -o $@ $<

# The inner make builds a payload by the usual rules, so it must not see these.
# -fPIC: zig does not know that environ and __environ are one variable, so neither may be copied.
ifndef DIST_MACHINE
$(DIST_PAYLOADS): $(DIST)/%/tunectl-payload: $(DIST)/tools/ready FORCE
	@ZIG_GLOBAL_CACHE_DIR=$(abspath $(DIST)/zig-cache) $(MAKE) $@ DIST_MACHINE=$* BUILD=$(@D) SANITIZE= \
	    CC='$(ZIG) cc -target $*-linux-gnu.$(DIST_GLIBC)' AR='$(ZIG) ar' CFLAGS='-O2 -g0 -fPIC' LDFLAGS='-s -pie' \
	    CPPFLAGS='-UNDEBUG -isystem $(DIST)/tools/$*/include' \
	    PAYLOAD_LIBS='$(DIST)/tools/$*/libjansson.a $(DIST)/tools/$*/libzstd.a -lm -ldl -pthread'
	@scripts/check-glibc $(DIST_GLIBC) $@
endif

$(DIST)/tools/ready: scripts/dist-tools | dist-packages
	@scripts/dist-tools $(@D) $(ZIG)
	@touch $@
