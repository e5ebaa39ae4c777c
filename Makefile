# make                   build/tunectl, with the payload inside; needs no CUDA
# make demo              tune an example on this machine
# make install           under PREFIX (/usr/local) and DESTDIR; make uninstall takes it away
# make dist              a .deb and a tarball in build/dist, for old and Arm hosts too
# make clean             remove build/
# make help              show this list
#
# make lint              formatting, static analysis and the structure of the tree; FILES= narrows it
# make format            format the same files
# make test              unit and end-to-end tests; TESTS=WORD narrows them, SANITIZE=1 adds ASan and UBSan
# make test-gpu          what only a GPU can show
# make test-python       Python programs, against the oldest and the newest Triton and Helion
# make test-toolkits     the oldest supported NVRTCs, and NVIDIA's headers
# make test-libssh2      the SSH transport with later versions of libssh2
# make test-formats      exports in the programs that read them, and reports in Chromium
# make test-remote       the remote cache against nginx and MinIO
# make test-clusters     the launchers against Slurm and Kubernetes; needs root
# make test-faults       20 rounds of kills, freezes, cuts and full disks; make test-faults-long runs 200
# make test-install      the package, the tarball and a fresh clone, in temporary folders
# make test-dist         both payloads of make dist, the foreign one under qemu-user
# make fuzz              libFuzzer on each reader
#
# make bench-gpu         sweeps on a GPU, beside Kernel Tuner
# make bench-python      Triton and Helion, beside their own autotuners
# make bench-compile     batched compiles beside lone ones; needs CUDA but no GPU
# make bench-search      the search on the recorded spaces in SPACES=DIR
# make bench-space       counting and searching large spaces
# make bench-fleet       inventories, transports and many hosts, on loopback
# make bench-cache       answers from a million trials
# make bench-memory      peak memory
# make bench-verify      how many wrong kernels are crowned, and how many right ones refused
#
# Each installs the Debian packages that it lacks, unless TUNECTL_NO_INSTALL=1. mk/ holds their
# rules and further variables.

SANITIZE ?=
BUILD ?= $(if $(SANITIZE),build/sanitize,build)
CFLAGS ?= $(if $(SANITIZE),-O1,-O2) -g
MAKEFLAGS += --no-print-directory $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))

WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
    -Wno-format-nonliteral -Wno-missing-field-initializers $(if $(WERROR),-Werror)
SANITIZERS = $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
# Fills must round alike on every host, so no multiply and add may be fused.
LANGUAGE = -std=gnu11 -D_GNU_SOURCE -ffp-contract=off -Isrc -Iagent-payload -Itests/unit \
    -I$(BUILD) -DBUILD_DIR='"$(BUILD)"'
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(SANITIZERS) -ffunction-sections -fdata-sections \
    $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(SANITIZERS) $(CFLAGS) -Wl,--gc-sections $(LDFLAGS)

CONTROLLER_LIBS = -lssh2 -lcurl -lcrypto -lyaml -ljansson -lzstd -lpcre2-8 \
    -Wl,-Bstatic -lexpat -Wl,-Bdynamic -lm -ldl -pthread
PAYLOAD_LIBS = -Wl,-Bstatic -ljansson -lzstd -Wl,-Bdynamic -lm -ldl -pthread
BUILD_PACKAGES = gcc libc6-dev libssh2-1-dev libcurl4-openssl-dev libssl-dev libyaml-dev \
    libjansson-dev libzstd-dev libexpat1-dev libpcre2-dev

sources = $(filter-out %main.c,$(sort $(shell find $(1) -name '*.c')))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
archives = $(1:%=$(BUILD)/lib%.a)
COMMON_OBJECTS := $(call objects,$(call sources,src/base src/csource src/model src/protocol))
CONTROLLER_OBJECTS := $(filter-out $(COMMON_OBJECTS),$(call objects,$(call sources,src)))
PAYLOAD_OBJECTS := $(call objects,$(call sources,agent-payload))

# The recipe of a program, given its libraries.
define link
@echo "  link    $@"
@mkdir -p $(@D)
@$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(1)
endef

# The recipe of a file that a shell command prints. Its time changes only with its text.
write_if_changed = mkdir -p $(@D) && { $(1); } >$@.new && if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

.PHONY: all demo help clean build-packages FORCE
.DELETE_ON_ERROR:

all: $(BUILD)/tunectl

$(BUILD)/tunectl: $(call objects,src/main.c) $(call archives,controller common)
	$(call link,$(CONTROLLER_LIBS))

$(BUILD)/tunectl-payload: $(call objects,agent-payload/roles/payload_main.c) $(call archives,payload common)
	$(call link,$(PAYLOAD_LIBS))

$(BUILD)/tunectl-payload.stripped: $(BUILD)/tunectl-payload
	@$(if $(SANITIZE),cp $< $@,strip -o $@ $<)

$(BUILD)/libcommon.a: $(COMMON_OBJECTS)
$(BUILD)/libcontroller.a: $(CONTROLLER_OBJECTS)
$(BUILD)/libpayload.a: $(PAYLOAD_OBJECTS)
$(BUILD)/%.a:
	@rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/obj/%.o: %.c | build-packages
	@echo "  cc      $<"
	@mkdir -p $(@D)
	@$(COMPILE) -MMD -MP -c -o $@ $<

# src/cli/commands/command_NAME.c defines command_NAME. These come first in --help, the rest by name.
LEADING_COMMANDS = run init check best export report exec hosts jobs wait fetch cancel play
COMMANDS := $(sort $(patsubst src/cli/commands/command_%.c,%,$(wildcard src/cli/commands/*.c)))
$(call objects,src/cli/commands.c): $(BUILD)/commands.inc
$(BUILD)/commands.inc: FORCE
	@$(call write_if_changed,for name in $(LEADING_COMMANDS) $(filter-out $(LEADING_COMMANDS),$(COMMANDS)); \
	    do echo "COMMAND($$name)"; done)

build-packages:
	@scripts/need-packages $(BUILD_PACKAGES)

demo: $(BUILD)/tunectl
	@if $< hosts localhost --json 2>/dev/null | grep -q '"kind":"gpu"'; \
	    then example=kernels/sgemm.cu; else example=kernels/matmul.c; fi; \
	echo "$< run $$example"; $< run $$example

help:
	@sed -n '/^$$/q; s/^# \?//p' Makefile

clean:
	rm -rf build

include $(sort $(wildcard mk/*.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
