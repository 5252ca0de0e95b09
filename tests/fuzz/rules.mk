FUZZ_TARGETS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))
FUZZ_OPTIONS ?= -max_total_time=60

.PHONY: fuzz fuzz-programs

$(FUZZ_TARGETS): %: %.o $(BUILD)/libcli.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(SANITIZE) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(CLI_LIBS)

fuzz-programs: $(FUZZ_TARGETS)

fuzz: all ## fuzz our parsers under ASan and UBSan (FUZZ_OPTIONS go to libFuzzer; T picks targets)
	$(Q)$(MAKE) --no-print-directory BUILD=$(BUILD)/fuzz CC=$(CLANG) CFLAGS='-O1 -g' \
		SANITIZE='-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all' fuzz-programs
	$(Q)NODE=$(NODE) tests/fuzz/run.sh $(BUILD) '$(T)' $(FUZZ_OPTIONS)
