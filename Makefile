# Sources are found by wildcard. A part that needs rules of its own keeps them in a rules.mk beside it.
VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
NODE ?= node

Q := $(if $(V),,@)
say = $(if $(V)$(findstring s,$(firstword -$(MAKEFLAGS))),@:,@printf '  %-6s %s\n' $(1) $(2))
find = $(sort $(shell find $(wildcard $(1)) -name '$(2)' -not -path '*/node_modules/*'))

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

COMMON_FLAGS := -std=gnu23 -D_GNU_SOURCE -DUVTRACE_VERSION='"$(VERSION)"' -I. --embed-dir=. -Wall -Wextra $(if $(WERROR),-Werror)

PACKAGES := glib-2.0 libelf libdw libzstd jansson libcmark
CLI_SOURCES := $(call find,cli,*.c)
# Expanded late, so that `make deps all` sees the packages that `deps` has just installed.
CLI_FLAGS = $(COMMON_FLAGS) -I$(BUILD) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
CLI_LIBS = $(shell pkg-config --libs $(PACKAGES)) -lZydis -lm -pthread

if_accepted = $(shell $(CC) $(1) -E -x c /dev/null >/dev/null 2>&1 && echo $(1))
# Structs are compared, stored and handed to the kernel as bytes. Clang clears their padding and unions unasked.
ZEROED_PADDING := $(call if_accepted,-fzero-init-padding-bits=all)
# GCC clears a span with `rep stos`, whose start-up costs far more than a call to memset.
CLI_TUNING := $(call if_accepted,-mstringop-strategy=libcall)

SHIM_SOURCES := $(call find,preload,*.c)
# No fortified or stack-protected calls: each would tie the shim to the libc that it was built on.
SHIM_FLAGS := $(COMMON_FLAGS) -fPIC -fvisibility=hidden -ftls-model=initial-exec \
	-fno-omit-frame-pointer -fasynchronous-unwind-tables -U_FORTIFY_SOURCE -fno-stack-protector

# `make deps X` installs before it builds X, under -j too.
AFTER_DEPS := $(filter deps,$(MAKECMDGOALS))

# Debian's unnumbered LLVM tools may be too old for C23.
llvm_tool = $(shell command -v $(1)-22 || echo $(1))
CLANG ?= $(call llvm_tool,clang)

include $(call find,preload bpf cli tests,rules.mk)

CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/%.o)
SHIM_OBJECTS := $(SHIM_SOURCES:%.c=$(BUILD)/%.o)

.PHONY: all clean help deps demo compiler
all: $(BUILD)/uvtrace $(BUILD)/libuvtrace.so ## build the command and the shim

$(BUILD)/uvtrace: $(CLI_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -Wl,--as-needed -o $@ $^ $(CLI_LIBS)

$(BUILD)/libuvtrace.so: $(SHIM_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,now,-z,relro,-z,nodelete,-z,noexecstack,--build-id -o $@ $^

$(BUILD)/preload/%.o: preload/%.c | compiler
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) $(SHIM_FLAGS) $(ZEROED_PADDING) -MMD -MP -c -o $@ $<

$(BUILD)/%.o: %.c | compiler
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) $(SANITIZE) $(CLI_FLAGS) $(ZEROED_PADDING) $(CLI_TUNING) -MMD -MP -c -o $@ $<

compiler: | $(AFTER_DEPS)
	$(Q)printf '#if __GNUC__ < 16 && __clang_major__ < 22\n#error\n#endif\n' | $(CC) -E - >/dev/null 2>&1 || \
		{ echo 'uvtrace needs GCC 16 or later, which $(CC) is not. Name one, as in: make CC=gcc-16' >&2; exit 1; }

deps: ## install the missing Debian or Ubuntu packages
	$(Q)tests/tools/install-packages.sh $(if $(filter test check lint bench fuzz soak,$(MAKECMDGOALS)),build test,build)

demo: all ## print the timeline of a small example
	$(Q)$(BUILD)/uvtrace run -- $(NODE) docs/examples/order.js

clean: ## remove what was built
	$(Q)rm -rf $(BUILD)

help: ## list the targets
	@grep -hE '^[a-z-]+:.*## ' $(filter-out %.d,$(MAKEFILE_LIST)) | sed -E 's/:.*## /\t/' | sort | expand -t 14
	@echo 'Variables: V=1 CC CLANG CFLAGS LDFLAGS PREFIX DESTDIR NODE WERROR=1'

-include $(shell find $(BUILD)/cli $(BUILD)/preload $(BUILD)/tests -name '*.d' 2>/dev/null)
