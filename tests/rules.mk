UNIT_SOURCES := $(wildcard tests/unit/*.c)
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
# Helpers that tests run (NAME.c) or load into Node (NAME.so.c).
SUPPORT_LIBRARIES := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/support/*.so.c))
SUPPORT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(filter-out %.so.c,$(wildcard tests/support/*.c)))

.PHONY: test test-programs unit-programs test-sanitized lint lint-c lint-shell lint-js format

$(BUILD)/libcli.a: $(filter-out $(BUILD)/cli/main.o,$(CLI_SOURCES:%.c=$(BUILD)/%.o))
	$(Q)rm -f $@ && $(AR) rcsT $@ $^

$(UNIT_TESTS): %: %.o $(BUILD)/libcli.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(CLI_LIBS) -lcmocka

$(SUPPORT_PROGRAMS) $(SUPPORT_LIBRARIES): $(BUILD)/%: %.c | compiler
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(COMMON_FLAGS) $(ZEROED_PADDING) $(if $(filter %.so,$@),-shared -fPIC,-rdynamic) -o $@ $< -pthread

unit-programs: $(UNIT_TESTS)
test-programs: all unit-programs $(SUPPORT_PROGRAMS) $(SUPPORT_LIBRARIES)

test: test-programs ## run the tests with the node on PATH (T=PATTERN picks some)
	$(Q)BUILD=$(BUILD) tests/run.sh --node $(NODE) '$(or $(T),.)'

test-sanitized: ## run the unit tests under ASan and UBSan
	$(Q)$(MAKE) --no-print-directory BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g' \
		SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all' unit-programs
	$(Q)BUILD=$(BUILD)/sanitized tests/run.sh --node $(NODE) '^unit/'

C_FILES := $(call find,preload bpf cli tests,*.[ch])
TIDY_STAMPS = $(patsubst %.c,$(BUILD)/tidy/%.ok,$(SHIM_SOURCES) $(CLI_SOURCES) $(call find,bpf tests,*.c))

lint: lint-c lint-shell lint-js ## run the format, lint and type checks

$(BUILD)/tidy/%.ok: %.c .clang-tidy | all
	$(call say,TIDY,$<)
	@mkdir -p $(@D)
	$(Q)$(call llvm_tool,clang-tidy) --quiet $< -- $(CLI_FLAGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

$(BUILD)/tidy/bpf/%.ok: CLI_FLAGS = $(BPF_FLAGS)

.SECONDEXPANSION:
lint-c: $$(TIDY_STAMPS)
	$(Q)$(call llvm_tool,clang-format) --dry-run -Werror $(C_FILES)

lint-shell:
	$(Q)shellcheck -x .ci/run $(call find,cli tests,*.sh) $(call find,cli,*.bash)

lint-js:
	$(Q)tests/tools/lint-js.sh $(BUILD)

format: ## reformat the C sources
	$(Q)$(call llvm_tool,clang-format) -i $(C_FILES)
