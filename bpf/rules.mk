# The eBPF back end is built where its tools are; BPF=no leaves it out. No kernel BTF or headers are needed.
# Ubuntu's bpftool on PATH is a wrapper that fails unless the running kernel's tools are installed.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/lib/linux-tools-*/bpftool) \
	$(shell PATH="$$PATH:/usr/sbin:/sbin" command -v bpftool))
# `make deps all` is about to install them.
BPF ?= $(if $(AFTER_DEPS),$(if $(filter x86_64,$(shell uname -m)),yes,no),$(shell [ "$$(uname -m)" = x86_64 ] && \
	echo 'constexpr int n = 0;' | $(CLANG) -target bpf -std=gnu23 -fsyntax-only -x c - >/dev/null 2>&1 && $(or $(BPFTOOL),false) version >/dev/null 2>&1 && \
	pkg-config --atleast-version=0.8 libbpf && echo yes || echo no))
BPF := $(BPF)

# Only this file uses libbpf; absent.c stands in for it.
BPF_LOADER := cli/record/bpf/programs.c
ifeq ($(BPF),yes)
CLI_SOURCES := $(filter-out cli/record/bpf/absent.c,$(CLI_SOURCES))
PACKAGES += libbpf
else
CLI_SOURCES := $(filter-out $(BPF_LOADER),$(CLI_SOURCES))
endif

BPF_FLAGS = -target bpf -O2 -g -mcpu=v3 -std=gnu23 -ffreestanding -Wall -Wextra $(if $(WERROR),-Werror) -I. \
	-idirafter /usr/include/x86_64-linux-gnu $(shell pkg-config --cflags libbpf)

$(BUILD)/bpf/probes.debug.o: bpf/probes.bpf.c $(wildcard bpf/*.h bpf/*/*.h preload/*.h) | $(AFTER_DEPS)
	$(call say,BPF,$<)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_FLAGS) -c -o $@ $<

# Linking drops the debug information and keeps the BTF. A shell finds bpftool, which `deps` may just have installed.
$(BUILD)/bpf/probes.skel.h: $(BUILD)/bpf/probes.debug.o
	$(call say,SKEL,$@)
	$(Q)tool=$$(ls $(BPFTOOL) /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool -U 2>/dev/null | head -n 1) && \
		$$tool gen object $(@D)/probes.o $< && $$tool gen skeleton $(@D)/probes.o name probes_bpf >$@

$(BPF_LOADER:%.c=$(BUILD)/%.o): $(BUILD)/bpf/probes.skel.h

# Makes the command link again when the back end comes or goes.
$(BUILD)/cli/record/bpf/absent.o $(BPF_LOADER:%.c=$(BUILD)/%.o): $(BUILD)/bpf/$(BPF).stamp
$(BUILD)/bpf/$(BPF).stamp:
	@mkdir -p $(@D)
	$(Q)rm -f $(@D)/*.stamp && touch $@
	$(if $(filter no,$(BPF)),@echo '  Building without the eBPF back end: it needs clang 22 and bpftool and libbpf (make deps).')
